"""Short forms of the simulations in tests/benchmarks/coverage.py."""

import numpy as np
import pytest

from prune_cli import from_arrays, select
from tests.benchmarks.coverage import SCENARIOS, Scenario, run
from tests.pools import soft_pool


def runs(scenario, count, **options):
    return np.array(
        [run((scenario, "blend", seed, options), fresh=10_000) for seed in range(count)]
    )


@pytest.mark.parametrize("name", ["thin, 100 rows of votes", "2% positives, 300 rows"])
def test_small_samples_are_covered_by_intervals_with_width(name):
    covered, width, *_ = runs(SCENARIOS[name], 15, max_size=3).T
    assert covered.mean() > 0.85
    assert width.min() > 0.01


def test_a_tolerance_holds_on_equal_models():
    losses = runs(SCENARIOS["equal models, 300 rows"], 5, tolerance=0.01, folds=0, max_size=30)[
        :, 2
    ]
    assert np.count_nonzero(losses > 0.01) <= 1


def test_groups_remove_the_gain_that_new_groups_would_not_see():
    scenario = Scenario(2000, skill=0.7, spread=0, group=100, by_group=2)
    outputs, labels, groups = scenario.draw(np.random.default_rng(0), np.full(30, 0.7), 2000, 0)
    by_row, by_group = (
        select(from_arrays(outputs, labels, groups=given), method="blend").estimate
        for given in (None, groups)
    )
    assert by_row.interval[0] > 0 > by_group.difference
    assert by_group.splitter == "grouped"


def test_repeated_ids_are_groups():
    rng = np.random.default_rng(0)
    votes, labels = (
        rng.integers(2, size=(60, 100)).repeat(5, 1),
        rng.integers(2, size=100).repeat(5),
    )
    naive, careful = (
        select(from_arrays(votes, labels, ids=ids), method="greedy", max_size=5).estimate
        for ids in (None, np.arange(500) // 5)
    )
    assert careful.selection < 0.6 < naive.selection


def test_importance_weights_do_not_add_samples():
    scores, labels = soft_pool()
    plain, repeats, importance = (
        np.ptp(select(from_arrays(scores, labels, **given), method="top", size=2).estimate.interval)
        for given in (
            {},
            {"weights": np.full(300, 10)},
            {"weights": np.full(300, 10), "importance_weights": True},
        )
    )
    assert repeats < plain / 2
    assert importance == pytest.approx(plain, rel=0.25)


def test_drift_is_named_and_its_absence_is_not():
    assert runs(SCENARIOS["drift"], 3, max_size=3)[:, 4].all()
    assert runs(Scenario(1000, drift=1e-9), 10, max_size=3)[:, 4].sum() <= 1
