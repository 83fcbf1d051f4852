"""Costs are measured on a clock that only the models move."""

import copy

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

from prune_cli import PruneError
from prune_cli.api.measure_costs import describe_fit, measure_costs

X = np.zeros((50, 2))
NOW = [0.0]


class Timed(BaseEstimator):
    """A call takes exactly the stated microseconds, and the first takes a second more."""

    def __init__(self, per_call, per_row, power=1):
        self.per_call, self.per_row, self.power = per_call, per_row, power

    def fit(self, X, y=None):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def transform(self, X):
        NOW[0] += (self.per_call + self.per_row * len(X) ** self.power) / 1e6
        return X

    def predict(self, X):
        NOW[0] += not hasattr(self, "warm_")
        self.warm_ = True
        return self.transform(X)[:, 0]


def measured(models):
    table = measure_costs(models, X, clock=lambda: NOW[0])
    return table, {row["model"]: row for row in table.to_pylist()}


def line(row):
    return pytest.approx((row["per_call"], row["per_row"]), abs=1e-4)


def test_the_line_is_recovered_after_a_warm_up():
    _, rows = measured({"forest": Timed(4000, 2.5), "linear": Timed(60, 0)})
    assert list(rows) == ["forest", "linear", "(pooling)"]
    assert line(rows["forest"]) == (4000, 2.5) and line(rows["linear"]) == (60, 0)
    assert rows["forest"]["fit_error"] < 1e-6 and "CPUs" in rows["forest"]["machine"]


def test_a_step_that_several_pipelines_begin_with_has_its_own_row():
    shared, second = Timed(500, 10), Timed(30, 1)
    _, rows = measured(
        {
            "a": make_pipeline(shared, second, Timed(100, 1)),
            "b": make_pipeline(copy.deepcopy(shared), second, Timed(7, 3), Timed(200, 2)),
            # The same step on other input is other work.
            "c": make_pipeline(second, Timed(300, 3)),
        }
    )
    assert [rows[name]["needs"] for name in "abc"] == ["Timed;Timed_2", "Timed;Timed_2", ""]
    expected = {"Timed": (500, 10), "Timed_2": (30, 1), "a": (100, 1), "b": (207, 5), "c": (330, 4)}
    assert {name: line(rows[name]) for name in expected} == expected


def test_a_cost_that_is_no_line_is_named():
    table, rows = measured({"square": Timed(10, 0.01, power=2), "line": Timed(10, 1)})
    sizes, row = np.array([1, 8, 32, 256, 1000]), rows["square"]
    misses = (row["per_call"] + row["per_row"] * sizes) / (10 + 0.01 * sizes**2) - 1
    assert row["fit_error"] == pytest.approx(np.abs(misses).max(), rel=1e-4)
    assert "fits poorly for 'square'." in describe_fit(table)[-1]


def test_a_line_needs_two_sizes():
    with pytest.raises(PruneError, match="two or more"):
        measure_costs({"a": Timed(1, 1)}, X, batch_sizes=[8, 8])


def test_models_are_timed_in_turns_as_they_are_served():
    """A call costs 100 µs, but only 40 right after another call of the same model."""
    called = []

    class Cached(Timed):
        def predict(self, X):
            self.per_call = 40 if called[-1:] == [id(self)] else 100
            called.append(id(self))
            return super().predict(X)

    _, rows = measured({"a": Cached(100, 1), "b": Cached(100, 2)})
    assert line(rows["a"]) == (100, 1) and line(rows["b"]) == (100, 2)


def test_a_slow_model_is_called_less_often_than_a_quick_one():
    calls = {1e6: 0, 10: 0}

    class Counted(Timed):
        def predict(self, X):
            calls[self.per_call] += 1
            return super().predict(X)

    _, rows = measured({"slow": Counted(1e6, 0), "quick": Counted(10, 0)})
    assert line(rows["slow"]) == (1e6, 0) and line(rows["quick"]) == (10, 0)
    assert calls[1e6] < 15 and calls[10] > 35
