"""How often a cascade's interval holds the truth, and how often its tolerance is broken.

    python -m tests.benchmarks.cascades.coverage [--runs 40] [--only NAME]

The pools are those of `tests.benchmarks.coverage`. The truth comes from serving the cascade on
fresh samples.
"""

import argparse
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from prune_cli import cascade
from tests.benchmarks.coverage import METRICS, MODELS, SCENARIOS

MEAN_COST = 4


def run(scenario, seed, fresh=40_000, **options):
    """Whether the interval covers, the loss to the full pool, and the mean number of models."""
    rng = np.random.default_rng(seed)
    skills, pool = scenario.pool(rng)
    chosen = cascade(pool, metric=scenario.metric, **options)
    outputs, labels, _ = replace(scenario, group=1).draw(rng, skills, fresh, 1.2)
    models = {name: own.take for name, own in zip(pool.models, outputs, strict=True)}
    served = chosen.predict(models, np.arange(fresh), details=True)
    answers = served["prediction"] if scenario.votes else served["probabilities"][:, 1]
    score = METRICS[scenario.metric]
    truth = score(labels, answers) - score(labels, outputs.mean(axis=0) - 1e-9)
    low, high = chosen.estimate.interval if chosen.estimate else (0, 0)
    return low <= truth <= high, -truth, served["stage"].mean()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", default="")
    flags = parser.parse_args()
    seeds = range(flags.first_seed, flags.first_seed + flags.runs)
    print(f"| Pool | Covered | Tolerance broken | Models run of {MODELS} |\n|---|---:|---:|---:|")
    for name, scenario in SCENARIOS.items():
        if flags.only not in name:
            continue
        with threadpool_limits(1):
            covered = np.mean([run(scenario, seed, mean_cost=MEAN_COST)[0] for seed in seeds])
            runs = [run(scenario, seed, tolerance=scenario.tolerance, folds=0) for seed in seeds]
        _, losses, ran = np.transpose(runs)
        broken = np.mean(losses > scenario.tolerance)
        print(f"| {name} | {covered:.0%} | {broken:.0%} | {ran.mean():.1f} |", flush=True)


if __name__ == "__main__":
    main()
