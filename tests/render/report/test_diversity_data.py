from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from prune_cli import from_arrays, select
from prune_cli.render.report.diversity_data import diversity_plot_data
from tests.pools import hard_pool, named

VOTES, LABELS = hard_pool(20)
POOL = from_arrays(named(VOTES), LABELS)


def test_kappa_error_points_match_scikit_learn():
    chosen = select(POOL, method="top", size=3, folds=0)
    pairs = diversity_plot_data(chosen, POOL, chosen.parameters).pairs
    for place, (a, b) in enumerate(list(combinations(range(20), 2))[:40]):
        assert pairs.likeness[place] == pytest.approx(cohen_kappa_score(VOTES[a], VOTES[b]))
        assert pairs.error[place] == pytest.approx((VOTES[[a, b]] != LABELS).mean())
    kept = [{f"m{a}", f"m{b}"} <= set(chosen.names) for a, b in combinations(range(20), 2)]
    assert pairs.kept.tolist() == kept


@pytest.mark.parametrize(
    "options", [{}, {"max_size": 3}, {"published": True}, {"threshold": "mean", "seed": 3}]
)
def test_the_origin_is_a_graph_of_the_selection_with_the_kept_models_in_one_color(options):
    chosen = select(POOL, folds=0, **options)
    diversity = diversity_plot_data(chosen, POOL, chosen.parameters)
    drawn, recorded = diversity.graph, chosen.graphs[diversity.origin]
    assert (drawn.models, drawn.threshold) == (recorded.models, recorded.threshold)
    assert (len(drawn.edges), len(drawn.groups)) == (recorded.edges, recorded.colors)
    assert max(drawn.kept[group].sum() for group in drawn.groups) == len(chosen.models)
    assert sorted(np.concatenate(drawn.groups)) == list(range(len(drawn.models)))
    assert not any(np.isin(drawn.edges, group).all(axis=1).any() for group in drawn.groups)


def test_other_predictions_or_another_measure_have_no_origin():
    chosen = select(POOL, folds=0)
    other = from_arrays(named(VOTES[:, :200]), LABELS[:200])
    assert diversity_plot_data(chosen, other, chosen.parameters).origin is None
    assert (
        diversity_plot_data(chosen, POOL, replace(chosen.parameters, measure="kappa")).origin
        is None
    )
