"""How often a cascade's interval holds the truth, and how often its tolerance is broken.

    python -m tests.benchmarks.cascades.coverage classes|graded [--runs 40] [--only TEXT]

The truth comes from serving the cascade on fresh samples. The pools of classes are those of
`tests.benchmarks.coverage`. The graded pools are measured against their best model.
"""

import argparse
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from prune_cli import cascade
from tests.benchmarks.coverage import METRICS, MODELS, SCENARIOS, Scenario
from tests.graded import graded_answers, long_table, served_score_and_cost

MEAN_COST = 4
GRADED_MODELS = 5
GRADED_TOLERANCE = 0.02
# The number of questions, and the columns that the log lacks.
GRADED = {
    "answers and confidence, 1,000 questions": (1000, ()),
    "answers only, 300 questions": (300, ("confidence",)),
    "confidence only, 1,000 questions": (1000, ("answer",)),
}


def covers(chosen, truth):
    """Whether the cascade has an interval, and it holds the truth."""
    interval = chosen.estimate and chosen.estimate.interval
    return bool(interval and interval[0] <= truth <= interval[1])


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
    return covers(chosen, truth), -truth, served["stage"].mean()


def run_graded(n_questions, lacking, seed, fresh=20_000, **options):
    """Whether the score's and the saving's intervals cover, the loss, and the saving."""
    seen, unseen = (
        {name: values for name, values in columns.items() if name not in lacking}
        for columns in (
            graded_answers(GRADED_MODELS, n_questions, seed),
            graded_answers(GRADED_MODELS, fresh, seed + 10**6),
        )
    )
    chosen = cascade(long_table(seen), **options)
    score, cost = served_score_and_cost(chosen.predict, unseen)
    best = int(chosen.saving.model[1:])
    difference = score - unseen["score"][best].mean()
    saving = 1 - cost / unseen["cost"][best].mean()
    least, most = chosen.saving.interval
    return covers(chosen, difference), least <= saving <= most, -difference, saving


def graded_table(only, seeds):
    print("| Pool | Covered | Saving covered | Tolerance broken | Saved |")
    print("|---|---:|---:|---:|---:|")
    for name, pool in GRADED.items():
        if only not in name:
            continue
        with threadpool_limits(1):
            limited = [run_graded(*pool, seed, mean_cost=MEAN_COST) for seed in seeds]
            runs = [run_graded(*pool, seed, tolerance=GRADED_TOLERANCE, folds=0) for seed in seeds]
        covered, saving_covered, _, _ = np.mean(limited, axis=0)
        _, _, losses, savings = np.transpose(runs)
        broken = np.mean(losses > GRADED_TOLERANCE)
        shares = (f"{share:.0%}" for share in (covered, saving_covered, broken, savings.mean()))
        print(f"| {name} | {' | '.join(shares)} |", flush=True)


def class_table(only, seeds):
    print(f"| Pool | Covered | Tolerance broken | Models run of {MODELS} |\n|---|---:|---:|---:|")
    for name, scenario in SCENARIOS.items():
        # A cascade needs classes, and under drift it gives no interval.
        if only not in name or not isinstance(scenario, Scenario) or scenario.drift:
            continue
        with threadpool_limits(1):
            covered = np.mean([run(scenario, seed, mean_cost=MEAN_COST)[0] for seed in seeds])
            runs = [run(scenario, seed, tolerance=scenario.tolerance, folds=0) for seed in seeds]
        _, losses, ran = np.transpose(runs)
        broken = np.mean(losses > scenario.tolerance)
        print(f"| {name} | {covered:.0%} | {broken:.0%} | {ran.mean():.1f} |", flush=True)


def main():
    tables = {"classes": class_table, "graded": graded_table}
    parser = argparse.ArgumentParser()
    parser.add_argument("pools", choices=tables)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", default="")
    flags = parser.parse_args()
    tables[flags.pools](flags.only, range(flags.first_seed, flags.first_seed + flags.runs))


if __name__ == "__main__":
    main()
