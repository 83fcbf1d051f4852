"""What `select` and `cascade` spend: calls, shared steps, weights, and limits out of fold."""

import numpy as np
import pyarrow as pa
import pytest

import prune_cli
from prune_cli import cascade, from_arrays, select
from prune_cli.render.cascades import cost_notes
from tests.evaluation.test_cascade import COSTS, graded, pool_of, stages
from tests.pools import named, write

pytestmark = pytest.mark.usefixtures("short_searches")

TIMED = pa.table({"model": list(COSTS), "per_call": [40.0] * 5, "per_row": list(COSTS.values())})


def test_the_mean_cost_in_batches_is_what_serving_them_costs():
    scores, labels = graded(1600)
    chosen = cascade(pool_of(scores, labels), costs=TIMED, serving_batch=8, mean_cost=14, folds=0)
    spent = []

    def model(name, own):
        return lambda rows: spent.append(40 + COSTS[name] * len(rows)) or own[rows]

    models = {name: model(name, own) for name, own in named(scores).items()}
    for rows in np.arange(1600).reshape(-1, 8):
        chosen.predict(models, rows)
    assert len(chosen.models) > 1
    assert chosen.mean_cost <= 14
    assert chosen.mean_cost == pytest.approx(sum(spent) / 1600, rel=0.03)


def test_single_rows_get_a_shorter_cascade_than_large_batches():
    pool, found = pool_of(*graded(1000)), {}
    for rows in (1, 1000):
        limit = 16 + 40 / rows
        found[rows] = cascade(pool, costs=TIMED, serving_batch=rows, mean_cost=limit, folds=0)
    assert stages(found[1], pool).mean() < 1.3 < stages(found[1000], pool).mean()


def test_a_shared_step_is_paid_once_and_an_unused_row_is_named(prune, tmp_path):
    scores, labels = graded(300)
    pool = write(tmp_path / "p.parquet", {"label": labels, **named(scores)})
    rows = [f"m{i},1,prepare" for i in range(5)] + ["prepare,10,", "secret,3,"]
    (tmp_path / "c.csv").write_text("\n".join(["model,cost,needs", *rows]))
    flags = "--costs", tmp_path / "c.csv", "--max-cost", 13, "--method", "top", "--folds", 0
    done = prune("select", pool, *flags, "-o", tmp_path / "s.json")
    chosen = prune_cli.load(tmp_path / "s.json")
    assert (len(chosen.models), chosen.cost, chosen.pool_cost) == (3, 13, 15)
    assert "'secret' are not counted" in done.stderr
    assert "secret" not in (tmp_path / "s.json").read_text()


def test_a_serving_batch_without_costs_for_calls_is_refused():
    with pytest.raises(prune_cli.PruneError, match="per_call and per_row"):
        select(pool_of(*graded(50)), costs=COSTS, serving_batch=32)


def test_the_cost_out_of_fold_counts_weights():
    """Hard rows weigh little, so a mean that ignored weights would be far higher."""
    scores, labels = graded(600)
    weights = np.where(scores[0].max(axis=1) > 0.7, 5.0, 0.2)
    folds, spent = np.arange(600) % 2, np.zeros(600)
    limit = {"costs": COSTS, "mean_cost": 30}
    chosen = cascade(pool_of(scores, labels, weights=weights, folds=folds), **limit)
    for test in (folds == 0, folds == 1):
        own = cascade(
            pool_of(scores[:, ~test], labels[~test], weights=weights[~test]), folds=0, **limit
        )
        ran = stages(own, pool_of(scores[:, test], labels[test]))
        spent[test] = np.cumsum([COSTS[name] for name in own.names])[ran - 1]
    weighted = np.average(spent, weights=weights)
    assert abs(chosen.estimate.mean_cost - weighted) < abs(weighted - spent.mean()) / 3


def growing_harder(n_samples=900):
    """The models grow less sure over time, so later rows go further down a cascade."""
    scores, labels = graded(n_samples)
    scores = scores ** np.linspace(2.5, 0.4, n_samples)[:, None]
    return scores / scores.sum(axis=2, keepdims=True), labels


def test_a_cascade_keeps_its_mean_cost_out_of_fold():
    pool = pool_of(*growing_harder(), times=np.arange(900))
    chosen = cascade(pool, mean_cost=1.6, folds=2)
    assert chosen.mean_cost_aim < chosen.mean_cost_limit == 1.6
    assert chosen.estimate.mean_cost <= 1.6
    notes = " ".join(cost_notes(chosen))
    assert "fitted to earlier periods" in notes
    assert f"{chosen.mean_cost:.4g}" in notes and f"{chosen.estimate.mean_cost:.4g}" in notes


def test_a_cascade_follows_the_confidence_of_its_tolerance():
    pool = pool_of(*graded(500))
    bold, careful = (
        cascade(pool, costs=COSTS, tolerance=0.04, confidence=sure, folds=0).mean_cost
        for sure in (0.5, 0.9999)
    )
    assert bold < 0.8 * careful


def test_the_frontier_is_never_below_a_single_model_or_a_subset():
    chosen = cascade(pool_of(*graded(200)), costs=COSTS, mean_cost=4, folds=2)
    assert all(point.score == max(point.baselines.values()) for point in chosen.curve)
    assert set(chosen.curve[0].baselines) == {"cascade", "blend", "best-single-within"}


def test_a_single_model_that_is_as_good_is_recommended():
    labels = np.arange(200) % 2
    votes = {"good": labels, "twin": labels, "poor": 1 - labels}
    costs = dict.fromkeys(votes, 1)
    chosen = select(from_arrays(votes, labels), method="top", size=2, costs=costs, max_cost=2)
    assert any("'good' alone is as good" in warning for warning in chosen.warnings)
