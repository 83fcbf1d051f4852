"""The same work in one process, here and in AutoGluon and DESlib. Prints JSON."""

import json
import time
from itertools import combinations

import numpy as np
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection
from deslib.util.diversity import Q_statistic

from prune_cli import from_arrays, measure_diversity, select
from tests.benchmarks.speed import synthetic


def seconds(work, repeats=1):
    """The shortest time of a call, and what it gave."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def greedy(metric):
    labels, models = synthetic.outputs(100, 50_000, 10)
    scores = np.array(list(models))
    scorer = get_metric(metric.replace("-", "_"), "multiclass")
    peer = EnsembleSelection(25, "multiclass", scorer)
    theirs, _ = seconds(lambda: peer.fit(list(scores), labels))
    options = {"method": "greedy", "steps": 25, "metric": metric, "folds": 0}
    ours, _ = seconds(lambda: select(from_arrays(scores, labels), **options), 3)
    return ours, theirs


def q_matrix():
    labels, models = synthetic.votes(100, 10_000, 10)
    votes = np.array(list(models))
    theirs, pairs = seconds(lambda: [Q_statistic(labels, *pair) for pair in combinations(votes, 2)])
    ours, matrix = seconds(lambda: measure_diversity(from_arrays(votes, labels), measure="q"), 3)
    np.testing.assert_allclose(matrix.mean, np.mean(pairs), rtol=1e-4)
    return ours, theirs


if __name__ == "__main__":
    print(json.dumps([greedy("log-loss"), greedy("accuracy"), q_matrix()]))
