"""A cascade for each route, under one budget."""

import numpy as np
import pyarrow as pa
import pytest

import prune_cli
from prune_cli import apply, cascade, evaluate, export
from prune_cli.core.errors import InputError, OptionError
from tests.graded import long_table, replay, served_score_and_cost

pytestmark = pytest.mark.usefixtures("short_searches")

N = 600
RNG = np.random.default_rng(0)
TOPIC = RNG.integers(2, size=N)
SUBJECT = np.array(["law", "math"], object)[TOPIC]
SUBJECT[:2] = "only two rows"
VECTOR = 4 * np.eye(3)[TOPIC] + RNG.normal(size=(N, 3))
# The first model is good at law, the second at math, and the dear third one is fair at both.
CHANCE = np.array([[0.9, 0.4], [0.4, 0.9], [0.75, 0.75]])[:, TOPIC]
RIGHT = RNG.random((3, N)) < CHANCE
COLUMNS = {"score": 1.0 * RIGHT, "cost": np.array([[1.0], [1.2], [8.0]]).repeat(N, axis=1)}
TABLE = long_table(COLUMNS, subject=SUBJECT, vector=VECTOR)


@pytest.fixture(scope="module")
def by_subject():
    return cascade(TABLE, mean_cost=2, route_by="subject", folds=2)


@pytest.fixture(scope="module")
def by_vector():
    return cascade(TABLE, mean_cost=2, route_by="vector", folds=0)


def test_each_subject_gets_its_specialist(by_subject):
    first = {r.category: by_subject.branches[r.branch].models[0] for r in by_subject.routes[1:]}
    assert first == {"law": "m0", "math": "m1"}
    assert by_subject.estimate.selection == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(("name", "route"), [("by_subject", SUBJECT), ("by_vector", VECTOR)])
def test_a_saved_and_exported_cascade_serves_what_was_measured(request, tmp_path, name, route):
    prune_cli.save(request.getfixturevalue(name), tmp_path / "cascade.json")
    chosen = prune_cli.load(tmp_path / "cascade.json")
    exec(export(chosen), served := {})
    score, cost = served_score_and_cost(served["predict"], COLUMNS, route=route.tolist())
    assert score == pytest.approx(evaluate(chosen, TABLE).selection)
    assert score > 0.85
    assert cost == pytest.approx(chosen.mean_cost)
    assert cost <= 2


def test_an_unseen_or_rare_category_takes_the_overall_cascade(by_subject):
    overall = cascade(TABLE, mean_cost=2, folds=0)
    models, rows = replay(COLUMNS)[0], np.arange(N)
    for category in ("new", "only two rows", None):
        routed = by_subject.predict(models, rows, route=[category] * N)
        assert routed.tolist() == overall.predict(models, rows).tolist()
    assert "only two rows" not in export(by_subject)


def test_the_route_must_be_given(by_subject, by_vector):
    models, rows = replay(COLUMNS)[0], np.arange(N)
    with pytest.raises(ValueError, match="routed by 'subject'"):
        by_subject.predict(models, rows)
    with pytest.raises(ValueError, match="vector of 3"):
        by_vector.predict(models, rows, route=VECTOR[:, :2])
    with pytest.raises(InputError, match="subject"):
        evaluate(by_subject, long_table(COLUMNS))


def test_a_routed_baseline_brings_its_column(by_subject):
    again = cascade(TABLE, baseline=by_subject, max_changes=0, folds=0)
    assert again.reselection.kept_baseline
    assert again.serving_spec() == by_subject.serving_spec()
    with pytest.raises(OptionError, match="routed by 'subject'"):
        cascade(TABLE, baseline=by_subject, route_by="vector")


def test_a_tolerance_finds_the_cheap_routed_cascade():
    chosen = cascade(TABLE, tolerance=0.01, route_by="subject", folds=0)
    assert chosen.route_by == "subject"
    assert chosen.saving.share > 0.8


def test_each_branch_pays_for_its_own_calls():
    costs = pa.table({"model": ["m0", "m1", "m2"], "per_call": [8, 8, 80], "per_row": [0, 0, 0]})
    table = long_table({"score": COLUMNS["score"]}, subject=TOPIC)
    chosen = cascade(table, costs=costs, serving_batch=8, mean_cost=3, route_by="subject", folds=0)
    # Nearly every batch of eight holds both subjects, and so makes two calls.
    assert chosen.mean_cost == pytest.approx(2, abs=0.02)


def test_an_outlier_does_not_become_a_center():
    vectors = VECTOR.copy()
    vectors[0] = 1000
    chosen = cascade(long_table(COLUMNS, v=vectors), mean_cost=2, route_by="v", folds=0)
    assert np.max([route.center for route in chosen.routes[1:]]) < 100


def test_routing_that_does_not_win_is_left_out():
    one_best = COLUMNS | {"score": 1.0 * (RNG.random((3, N)) < [[0.9], [0.3], [0.3]])}
    chosen = cascade(long_table(one_best, s=SUBJECT), mean_cost=2, route_by="s", folds=0)
    assert (chosen.names, chosen.route_by) == (["m0"], None)
    assert "Routing by 's' is left out" in " ".join(chosen.warnings)
    assert evaluate(chosen, long_table(one_best)).selection == one_best["score"][0].mean()


@pytest.mark.parametrize("n_routes", [1, 40, 500])
def test_with_random_scores_the_estimate_is_at_chance(n_routes):
    rng, shape = np.random.default_rng(n_routes), (8, 2000)
    columns = {"score": 1.0 * (rng.random(shape) < 0.5), "cost": np.ones(shape)}
    table = long_table(columns, s=rng.integers(n_routes, size=shape[1]))
    chosen = cascade(table, mean_cost=1, route_by="s", folds=2)
    # Choosing each of 40 routes' best model on the rows that score it would give 0.6.
    assert chosen.estimate.selection == pytest.approx(0.5, abs=0.03)


def test_classes_are_routed_too():
    labels = RNG.integers(2, size=N)
    outputs = np.where(labels == RIGHT, 0.8, 0.2) + RNG.uniform(-0.1, 0.1, (3, N))
    named = {f"m{place}": own for place, own in enumerate(outputs)}
    table = pa.table({"label": labels, "subject": SUBJECT, **named})
    costs = {"m0": 1, "m1": 1.2, "m2": 8}
    chosen = cascade(table, costs=costs, mean_cost=1.5, route_by="subject", folds=0)
    assert chosen.route_by == "subject"
    assert not any(route.mixed_share for route in chosen.routes)
    assert chosen.mean_cost <= 1.5
    models = {name: own.take for name, own in named.items()}
    served = chosen.predict(models, np.arange(N), route=SUBJECT, details=True)
    applied = apply(chosen, table).to_pydict()
    assert np.mean(served["prediction"] == labels) > 0.85
    assert served["branch"].tolist() == applied["branch"]
    assert served["probabilities"] == pytest.approx(np.array(applied["probabilities"]), abs=1e-5)
