import numpy as np

from prune_cli import Settings, evaluate, from_arrays, select
from prune_cli.core.budget import Budget
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.evaluation.plan import resolve
from prune_cli.evaluation.select import count_folds
from prune_cli.evaluation.tuning import BestOf
from prune_cli.selectors.base import Choice, Search
from tests.pools import SAMPLES

LABELS, FOLDS = np.arange(400) % 2, np.arange(400) // 100


def wrong_on(rows):
    votes = LABELS.copy()
    votes[rows] ^= 1
    return votes


def always(model, seen=None):
    def search(training, budgets):
        if seen is not None:
            seen.add(training.blocks)
        return [Choice(training.predictor(np.eye(2)[model]))] * len(budgets)

    return Search(search)


def winner(models, blocks, seen=None):
    pool = from_arrays(models, LABELS, folds=FOLDS)
    data = count_folds(pool, resolve(pool, Settings()), RequiredStatistics(depth=1))
    selector = BestOf({"favorite": always(0), "rival": always(1, seen)})
    return selector.fit(data, {blocks: [Budget(1, False, np.zeros(2))]})[blocks][0].method


def test_the_method_is_picked_without_the_held_out_fold():
    models, seen = [wrong_on(slice(300, 400)), LABELS], set()
    assert winner(models, (0, 1, 2, 3)) == "rival"
    assert winner(models, (0, 1, 2), seen) == "favorite"
    assert seen == {(0, 1), (0, 2), (1, 2)}


def test_a_lead_that_chance_explains_does_not_unseat_the_favorite():
    assert winner([wrong_on(slice(0, 30)), wrong_on(slice(200, 220))], (0, 1, 2, 3)) == "favorite"
    assert winner([wrong_on(slice(0, 50)), wrong_on(slice(200, 220))], (0, 1, 2, 3)) == "rival"


def test_with_two_folds_a_tolerance_is_still_tuned_inside_each():
    selection = select(SAMPLES / "digits_bagging.parquet", method="top", tolerance=0.15, folds=2)
    estimate = selection.estimate
    assert sum(selection.frequency.values()) < 20
    assert estimate.interval[0] < estimate.difference < 0
    lost = evaluate(selection, SAMPLES / "digits_bagging_test.parquet").difference
    assert estimate.interval[0] < lost


def test_with_two_folds_auto_still_picks_inside_each():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=3000)
    timid = 0.5 + (labels - 0.5) * 0.02
    bold = [np.where(rng.random(3000) < 0.97, labels, 1 - labels) * 0.9 + 0.05 for _ in range(3)]
    selection = select(from_arrays([timid, *bold], labels), method="auto", max_size=1, folds=2)
    assert selection.estimate.selection == 1


def test_a_tolerance_takes_the_cheapest_and_not_the_fewest():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=4000)
    flips = rng.random((6, 4000)) < np.array([0.01, *[0.1] * 5])[:, None]
    pool = from_arrays(labels ^ flips, labels)
    costs = dict(zip(pool.models, [100.0, *[1.0] * 5], strict=True))
    assert select(pool, method="top", tolerance=0.04, folds=0).names == ["model_0"]
    cheap = select(pool, method="top", tolerance=0.04, costs=costs, max_cost=100, folds=0)
    assert [model.cost for model in cheap.models] == [1, 1, 1]


def test_a_tolerance_that_the_rows_cannot_show_keeps_more_and_says_how_many_would():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=20_000)
    scores = 1 / (
        1 + np.exp(1 - 2 * labels - rng.normal(size=20_000) - rng.normal(size=(12, 20_000)) / 2)
    )
    few = from_arrays(scores[:, :150], labels[:150])
    doubtful = select(few, method="top", tolerance=0.01, folds=0)
    assert len(doubtful.models) == 12
    rows = next(w for w in doubtful.warnings if "90% confidence" in w).split("About ")[1].split()[0]
    assert 300 < int(rows.replace(",", "")) < 20_000
    assert (
        len(select(from_arrays(scores, labels), method="top", tolerance=0.01, folds=0).models) < 12
    )


def test_more_confidence_keeps_no_fewer_models():
    options = {"method": "top", "tolerance": 0.004, "folds": 0}
    pool = SAMPLES / "fashion_cnn.parquet"
    sizes = [len(select(pool, confidence=p, **options).models) for p in (0.5, 0.9, 0.9999)]
    assert sizes == sorted(sizes)
    assert sizes[0] < sizes[2]


def test_a_tolerance_heeds_the_latest_period():
    """One model is as good as the pool on average, but far behind at the end."""
    rng, rows = np.random.default_rng(0), np.arange(6000)
    labels, errors = rng.integers(2, size=6000), np.full((5, 6000), 0.2)
    errors[0] = np.where(rows < 5000, 0.0, 0.15)
    votes = labels ^ (rng.random(errors.shape) < errors)
    options = {"method": "top", "tolerance": 0.02, "folds": 0}
    assert select(from_arrays(votes, labels), **options).names == ["model_0"]
    assert len(select(from_arrays(votes, labels, times=rows), **options).names) > 1
