"""Properties that every method in the table must have."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prune_cli import PruneError, from_arrays, read_predictions, select
from prune_cli.core import batch
from prune_cli.core.metrics import METRICS
from prune_cli.io.documents import to_json
from prune_cli.io.parquet import chunks
from prune_cli.selectors.registry import METHODS
from tests.pools import hard_pool, named, soft_pool, write

pytestmark = [pytest.mark.parametrize("method", METHODS), pytest.mark.usefixtures("short_searches")]


def weights_of(selection):
    return {member.name: member.weight for member in selection.models}


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 10), st.booleans(), st.data())
def test_budgets_hold(method, seed, n_models, size, exact, data):
    make = data.draw(st.sampled_from([soft_pool, hard_pool]))
    pool = from_arrays(*make(n_models, 60, 3, seed))
    costs = dict(
        zip(pool.models, np.random.default_rng(seed).integers(9, size=9) / 10, strict=False)
    )
    needed = sum(sorted(costs.values())[: size if exact else 1])
    limit = data.draw(st.none() | st.sampled_from([needed, needed + 0.5, needed + 2]))
    options = {"size" if exact else "max_size": size, "costs": costs, "max_cost": limit}
    kept = weights_of(select(pool, method=method, folds=0, **options))
    assert len(kept) == min(size, n_models) if exact else 1 <= len(kept) <= size
    assert limit is None or sum(costs[name] for name in kept) <= limit + 1e-9
    assert sum(kept.values()) == pytest.approx(1)
    assert min(kept.values()) > 0


def test_a_budget_below_the_cheapest_model_is_an_error_about_cost(method):
    pool = from_arrays(*hard_pool(2))
    with pytest.raises(PruneError, match=r"max-cost 1: the cheapest model, 'model_1', costs 2"):
        select(pool, method=method, costs={"model_0": 3, "model_1": 2}, max_cost=1)


@pytest.mark.parametrize("metric", METRICS["classification"])
def test_every_metric_runs_and_folds_do_not_change_the_choice(method, metric):
    pool = from_arrays(*soft_pool(4, 60, 2 if metric == "f1" else 3), folds=np.arange(60) % 3)
    with_folds, without = (
        select(pool, method=method, metric=metric, max_size=2, folds=folds) for folds in (3, 0)
    )
    assert with_folds.estimate.metric == metric
    assert without.estimate is None
    assert weights_of(with_folds) == weights_of(without)


@pytest.mark.parametrize("make", [soft_pool, hard_pool])
def test_a_frequency_weight_of_two_is_the_sample_twice(method, make):
    outputs, labels = make(8, 120)
    repeats, folds = np.random.default_rng(0).integers(3, size=120), np.arange(120) % 2
    weighted = from_arrays(outputs, labels, weights=repeats, folds=folds, frequency_weights=True)
    doubled = from_arrays(
        outputs.repeat(repeats, axis=1), labels.repeat(repeats), folds=folds.repeat(repeats)
    )
    first, second = (select(pool, method=method, max_size=4) for pool in (weighted, doubled))
    assert weights_of(first) == pytest.approx(weights_of(second))
    assert first.estimate.interval == pytest.approx(second.estimate.interval)


def test_threads_and_batches_do_not_change_the_answer(method, tmp_path, monkeypatch):
    scores, labels = soft_pool(8, 200)
    columns = {
        "label": labels,
        **named([*scores.astype(np.float32), *scores[:3].astype(np.float32)]),
    }
    path = write(tmp_path / "p.parquet", columns, row_group_size=64)
    plain = select(path, method=method, max_size=4, folds=2)
    assert to_json(select(path, method=method, max_size=4, folds=2)) == to_json(plain)
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 1)
    monkeypatch.setattr(batch, "MAX_BATCH_SAMPLES", 37)
    with ThreadPoolExecutor(3) as executor:
        cut = select(read_predictions(path, executor=executor), method=method, max_size=4, folds=2)
    assert weights_of(cut) == weights_of(plain)
    assert cut.estimate.selection == pytest.approx(plain.estimate.selection)
    assert cut.source == plain.source


def test_the_scale_of_costs_does_not_matter(method):
    pool, costs = from_arrays(*soft_pool()), np.arange(1, 9)

    def choose(scale):
        priced = dict(zip(pool.models, costs * scale, strict=True))
        return weights_of(select(pool, method=method, costs=priced, max_cost=11 * scale, folds=0))

    assert choose(1e-7) == choose(1.0) == choose(1e9)


@pytest.mark.parametrize(
    "votes",
    [
        [[0, 1, 0, 1, 1, 0]],
        [[0, 1, 0, 1, 0, 1]] * 4,
        [[0] * 6, [1] * 6],
        [[1, 0, 1, 0, 1, 0]] * 3,
        [[0], [1]],
    ],
    ids=["one model", "all perfect", "constant", "all wrong", "one sample"],
)
def test_degenerate_pools_give_finite_answers(method, votes):
    labels = [0, 1, 0, 1, 0, 1][: len(votes[0])]
    selection = select(from_arrays(votes, labels, classes=[0, 1]), method=method)
    assert "NaN" not in to_json(selection)
    assert sum(weights_of(selection).values()) == pytest.approx(1)


def test_vote_weights_carry_into_the_selection(method):
    votes, labels = hard_pool()
    says = dict(zip(named(votes), np.linspace(0.3, 2, 8), strict=True))
    pool = from_arrays(named(votes), labels, model_weights=says)
    selection = select(pool, method=method, size=4, equal_weights=True, folds=2)
    total = sum(says[name] for name in selection.names)
    assert weights_of(selection) == pytest.approx({n: says[n] / total for n in selection.names})
    full = np.tensordot(list(says.values()), np.eye(3)[votes], 1).argmax(axis=1)
    assert selection.estimate.full == pytest.approx(np.mean(full == labels))


def test_guessing_models_are_estimated_near_chance(method):
    rng = np.random.default_rng(0)
    pool = from_arrays(rng.integers(2, size=(200, 600)), rng.integers(2, size=600))
    assert select(pool, method=method, max_size=5, folds=3).estimate.selection < 0.56


def test_a_probability_metric_on_hard_labels_is_refused(method):
    with pytest.raises(PruneError, match="log-loss needs probabilities"):
        select(from_arrays(*hard_pool()), method=method, metric="log-loss")
