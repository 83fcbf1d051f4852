"""How often the 95% interval holds the truth, and how often a tolerance is broken.

    python -m tests.benchmarks.coverage [--runs 100] [--methods coloring,blend] [--only NAME]

Each run draws a pool and selects from it. The truth is the selection's difference from the full
pool on fresh samples of the same models, worked out here with numpy and scikit-learn.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from threadpoolctl import threadpool_limits

from prune_cli import from_arrays, select

MODELS = 30
METRICS = {
    "accuracy": lambda labels, p: np.mean((p > 0.5) == labels),
    "balanced-accuracy": lambda labels, p: balanced_accuracy_score(labels, p > 0.5),
    "auc": roc_auc_score,
}


@dataclass(frozen=True)
class Scenario:
    """Two classes. A model's log odds are its skill, noise that all share, and its own noise."""

    rows: int
    skill: float = 1.5
    spread: float = 0.2
    positives: float = 0.5
    group: int = 1
    by_group: float = 0.0
    drift: float = 0.0
    votes: bool = False
    weight: float = 0.0
    metric: str = "accuracy"
    tolerance: float = 0.01

    def draw(self, rng, skills, rows, times):
        labels = rng.permutation(np.arange(rows) < self.positives * rows).astype(int)
        groups = np.arange(rows) // self.group
        own = rng.standard_normal((MODELS, rows), np.float32)
        skill = skills[:, None] + self.drift * np.linspace(-1, 1, MODELS)[:, None] * (times - 0.5)
        if self.by_group:
            skill = (
                skill
                + self.by_group
                * rng.standard_normal((MODELS, groups[-1] + 1), np.float32)[:, groups]
            )
        odds = skill * (2 * labels - 1) + rng.normal(size=rows) + own
        odds += np.log(self.positives / (1 - self.positives)) / 2
        return ((odds > 0) * 1.0 if self.votes else 1 / (1 + np.exp(-2 * odds))), labels, groups

    def pool(self, rng):
        """The models' skills, and their predictions on the rows to choose from."""
        skills = self.skill + self.spread * rng.normal(size=MODELS)
        times = np.linspace(0, 1, self.rows)
        outputs, labels, groups = self.draw(rng, skills, self.rows, times)
        given = {"groups": groups} if self.by_group else {"times": times} if self.drift else {}
        if self.weight:
            given = {"weights": np.full(self.rows, self.weight), "importance_weights": True}
        return skills, from_arrays(outputs.astype(int) if self.votes else outputs, labels, **given)


SCENARIOS = {
    "independent, 2,000 rows": Scenario(2000),
    "independent, 10,000 rows": Scenario(10_000),
    "equal models, 300 rows": Scenario(300, spread=0),
    "thin, 100 rows of votes": Scenario(100, skill=2.2, votes=True),
    "2% positives, 300 rows": Scenario(300, positives=0.02),
    "2% positives, AUC": Scenario(300, positives=0.02, metric="auc"),
    "60 groups of 100 rows": Scenario(6000, skill=1, spread=0, group=100, by_group=1),
    "importance weights of 10": Scenario(300, weight=10),
    "drift": Scenario(2000, drift=1),
}


def run(job, fresh=60_000):
    """Whether the interval covers, its width, the loss, the models kept, and a drift warning."""
    scenario, method, seed, options = job
    rng = np.random.default_rng(seed)
    skills, pool = scenario.pool(rng)
    with threadpool_limits(1):
        selection = select(pool, method=method, metric=scenario.metric, **options)
        # Each fresh sample is of a new group.
        outputs, labels, _ = replace(scenario, group=1).draw(rng, skills, fresh, 1.2)
        kept = {model.name: model.weight for model in selection.models}
        mixed = np.array([kept.get(name, 0) for name in pool.models]) @ outputs
    score = METRICS[scenario.metric]
    truth = score(labels, mixed - 1e-9) - score(labels, outputs.mean(axis=0) - 1e-9)
    low, high = selection.estimate.interval if selection.estimate else (0, 0)
    drift = any("drift" in warning for warning in selection.warnings)
    return low <= truth <= high, high - low, -truth, len(kept), drift


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--methods", default="coloring,blend")
    parser.add_argument("--only", default="")
    parser.add_argument("--jobs", type=int, default=2)
    flags = parser.parse_args()
    seeds = range(flags.first_seed, flags.first_seed + flags.runs)
    print("| Pool | Method | Covered | Width | Tolerance broken | Kept of 30 | Drift warning |")
    print("|---|---|---:|---:|---:|---:|---:|")
    with ProcessPoolExecutor(flags.jobs) as executor:
        for name, scenario in SCENARIOS.items():
            for method in flags.methods.split(",") if flags.only in name else ():
                plain, tolerant = (
                    np.array(list(executor.map(run, [(scenario, method, s, own) for s in seeds])))
                    for own in ({}, {"tolerance": scenario.tolerance, "folds": 0})
                )
                covered, width, *_, drift = plain.mean(axis=0)
                broken, kept = np.mean(tolerant[:, 2] > scenario.tolerance), tolerant[:, 3].mean()
                figures = f"{covered:.0%} | {100 * width:.1f} | {broken:.0%} | {kept:.1f}"
                warned = f"{drift:.0%}" if scenario.drift else ""
                print(f"| {name} | `{method}` | {figures} | {warned} |", flush=True)


if __name__ == "__main__":
    main()
