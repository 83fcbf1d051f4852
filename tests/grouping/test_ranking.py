import numpy as np
import pytest
from numpy.testing import assert_allclose

from prune_cli import from_arrays, group, rank, select
from prune_cli.grouping.entropy import entropy_scores
from prune_cli.grouping.ranking import RANKINGS
from tests.pools import hard_pool
from tests.reference import REFERENCE, SIX


@pytest.mark.parametrize("mode", ["default", "absolute"])
@pytest.mark.parametrize("name", REFERENCE["entropy_weights"])
def test_reference_entropy_weights(name, mode):
    case = REFERENCE["entropy_weights"][name]
    table = np.abs(case["table"]) if mode == "absolute" else np.array(case["table"])
    weights, scores = entropy_scores(table, np.array(case["directions"]))
    assert_allclose(weights, case[mode]["weights"], atol=1e-9)
    assert_allclose(scores, case[mode]["scores"], atol=1e-9)


@pytest.mark.parametrize("mode", ["default", "absolute"])
def test_the_published_method_from_end_to_end(mode):
    case, pool = SIX["coloring"], from_arrays(SIX["votes"], SIX["labels"])
    selection = select(pool, published=True, absolute_kappa=mode == "absolute", folds=0)
    names = [tuple(f"model_{i}" for i in members) for members in case["groups"]]
    ranked = {entry.models: entry for entry in selection.ranking}
    assert sorted(ranked) == names
    assert selection.graphs[0].colors == case["chromatic_number"]
    table = [[ranked[n].measures[column] for column in case["columns"]] for n in names]
    assert_allclose(table, case["table"], atol=1e-9)
    assert_allclose([ranked[n].score for n in names], case[mode]["scores"], atol=1e-9)
    assert_allclose(list(selection.entropy_weights.values()), case[mode]["weights"], atol=1e-9)
    assert tuple(selection.names) == names[case[mode]["winner"]]
    assert selection.combine == "vote"


@pytest.mark.parametrize("name", RANKINGS)
def test_rank_by_puts_the_best_first(name):
    pool = from_arrays(*hard_pool(16))
    ranking = rank(
        group(pool, measure="q"), predictions=pool, rank_by=name, guard=False, folds=0
    ).ranking
    values = [
        RANKINGS[name] * (g.measures | {"score": g.score, "accuracy": g.metric_score})[name]
        for g in ranking
    ]
    assert len(set(values)) > 3
    assert (np.diff(values) <= 1e-9).all()


def test_the_guard_keeps_out_the_bad_models_that_diversity_alone_picks():
    votes, labels = hard_pool(12, 2000, 2)
    noise = np.random.default_rng(0).integers(2, size=(3, 2000))
    pool = from_arrays([*votes, *noise, labels * 0, labels * 0 + 1], labels)
    bad = set(pool.models[12:])
    guarded, published = (
        select(pool, max_size=5, folds=2),
        select(pool, max_size=5, folds=2, published=True),
    )
    assert not bad & set(guarded.names)
    assert bad & set(published.names)
    assert guarded.estimate.selection > published.estimate.selection + 0.05
    racing = [entry.score for entry in guarded.ranking if entry.passed_guard]
    assert guarded.ranking[0].score == max(racing)


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize(("threshold", "size"), [("-2", 1), ("2", 6)])
def test_complete_and_empty_graphs(published, threshold, size):
    pool = from_arrays(*hard_pool(6))
    selection = select(pool, threshold=threshold, screen="none", published=published, folds=0)
    assert len(selection.models) == size


@pytest.mark.parametrize("published", [False, True])
def test_a_limit_that_no_group_meets_keeps_a_groups_most_accurate_models(published):
    votes, labels = hard_pool(6)
    options = {"threshold": "2", "screen": "none", "max_size": 2, "published": published}
    best = np.sort(np.argsort(-(votes == labels).mean(axis=1))[:2])
    assert select(from_arrays(votes, labels), **options).names == [f"model_{i}" for i in best]
