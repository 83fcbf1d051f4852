from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from prune_cli import Settings, from_arrays, group, measure_diversity
from prune_cli.diversity.pairwise import MEASURES
from prune_cli.grouping.coloring import color_genetic, dsatur
from prune_cli.grouping.graph import conflict_graph
from prune_cli.grouping.groups import color_classes
from prune_cli.grouping.operators import first_fit, pmx, sort_by_color, swap
from tests.pools import SAMPLES, soft_pool
from tests.reference import SIX

seeds = st.integers(0, 10_000)


def random_graph(seed, size, density):
    upper = np.triu(np.random.default_rng(seed).random((size, size)) < density, 1)
    return upper | upper.T


def random_orders(rng, size):
    return rng.permuted(np.tile(np.arange(size), (6, 1)), axis=1)


def colors_used(adjacency, **options):
    return color_genetic(adjacency, Settings(**options), np.random.default_rng(0)).history[-1]


@pytest.mark.parametrize("measure", SIX["pairwise"])
def test_reference_graphs(measure):
    case = SIX["pairwise"][measure]
    graph = conflict_graph(np.array(case["matrix"]), MEASURES[measure].sign, "mean")
    assert_array_equal(graph.adjacency, case["adjacency"])
    assert graph.threshold == pytest.approx(case["mean"])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_percentile_joins_the_least_diverse_pairs(sign):
    values = np.random.default_rng(0).random((21, 21))
    values += values.T
    graph = conflict_graph(values, sign, "q90")
    assert graph.adjacency.sum() == 2 * 21
    assert (sign * values[graph.adjacency] < sign * graph.threshold).all()


def test_a_constant_matrix_has_no_edges():
    assert not conflict_graph(np.full((7, 7), 0.1), -1, "mean").adjacency.any()


def test_reference_operators():
    x, y = np.array([[1, 2, 3, 4, 5, 6], [5, 3, 6, 1, 2, 4]]) - 1
    children = pmx(np.array([x, y]), np.array([y, x]), np.array([2, 2]), np.array([4, 4])) + 1
    assert children.tolist() == [[4, 2, 6, 1, 5, 3], [5, 6, 3, 4, 2, 1]]
    assert swap(np.array([[1, 2, 4, 3, 5, 6]]), [1], [4]).tolist() == [[1, 5, 4, 3, 2, 6]]


@pytest.mark.parametrize("case", SIX["coloring"]["first_fit"])
def test_reference_decoding(case):
    adjacency = np.array(SIX["pairwise"]["q"]["adjacency"], bool)
    colors = first_fit(adjacency, np.array([case["order"]]))[0]
    assert [c.tolist() for c in color_classes(colors)] == case["classes"]


@given(seeds, st.integers(1, 40))
def test_every_child_is_the_permutation_that_plain_pmx_gives(seed, size):
    rng = np.random.default_rng(seed)
    first, second = random_orders(rng, size), random_orders(rng, size)
    starts, stops = np.sort(rng.integers(size + 1, size=(2, 6)), axis=0)
    children = pmx(first, second, starts, stops)
    for child, x, y, start, stop in zip(children, first, second, starts, stops, strict=True):
        mapping, expected = dict(zip(y[start:stop], x[start:stop], strict=True)), []
        for place, gene in enumerate(x):
            while gene in mapping and not start <= place < stop:
                gene = mapping[gene]
            expected.append(y[place] if start <= place < stop else gene)
        assert child.tolist() == expected
    mutated = swap(children, *rng.integers(size, size=(2, 6)))
    assert (np.sort(mutated, axis=1) == np.arange(size)).all()


@given(seeds, st.integers(1, 40), st.floats(0, 1))
def test_decoding_matches_networkx_and_survives_the_rewrite(seed, size, density):
    adjacency = random_graph(seed, size, density)
    orders = random_orders(np.random.default_rng(seed), size)
    colors = first_fit(adjacency, orders, expected_colors=1)
    for order, found in zip(orders.tolist(), colors, strict=True):
        expected = nx.greedy_color(nx.Graph(adjacency), lambda *_, order=order: order)
        assert dict(enumerate(found)) == expected
    assert_array_equal(first_fit(adjacency, sort_by_color(orders, colors)), colors)


@given(seeds, st.integers(1, 40), st.floats(0, 1))
def test_dsatur_matches_networkx(seed, size, density):
    adjacency = random_graph(seed, size, density)
    assert dict(enumerate(dsatur(adjacency))) == nx.greedy_color(nx.Graph(adjacency), "DSATUR")


@given(
    seeds,
    st.sampled_from([m for m in MEASURES if MEASURES[m].reads != "residuals"]),
    st.booleans(),
    st.integers(1, 12),
)
def test_every_group_is_free_of_conflicts(seed, measure, published, n_models):
    matrix = measure_diversity(from_arrays(*soft_pool(n_models, 40, 3, seed)), measure=measure)
    groups = group(matrix, published=published, stall=3)
    assert groups.groups
    for found in groups.groups:
        limit = MEASURES[measure].sign * groups.graphs[found.graph].threshold
        for pair in combinations(map(matrix.models.index, found.models), 2):
            assert matrix.diversity[pair] >= limit - 1e-9


@pytest.mark.parametrize("published", [False, True])
def test_it_beats_dsatur_where_dsatur_is_not_optimal(published):
    # Models whose numbers are equal modulo 3 are never joined, so three colors are enough.
    allowed = np.subtract.outer(np.arange(15), np.arange(15)) % 3 != 0
    graphs = (random_graph(seed, 15, 0.5) & allowed for seed in range(200))
    adjacency = next(graph for graph in graphs if dsatur(graph).max() + 1 == 4)
    assert colors_used(adjacency, published=published) == 3


@pytest.mark.parametrize("name", ["fashion_cnn", "digits_bagging", "cancer_adaboost"])
def test_it_never_needs_more_colors_than_dsatur_on_real_pools(name):
    matrix = measure_diversity(SAMPLES / f"{name}.parquet")
    ours, baseline = (group(matrix, threshold="mean", colorer=c) for c in ("genetic", "dsatur"))
    for graph, other in zip(ours.graphs, baseline.graphs, strict=True):
        assert graph.colors <= other.colors


def test_elitism_and_the_stop_when_it_stalls():
    settings = Settings(published=True, stall=7)
    history = color_genetic(random_graph(0, 50, 0.5), settings, settings.generator()).history
    assert list(history) == sorted(history, reverse=True)
    assert history.count(history[-1]) == 8


def test_complete_and_empty_graphs():
    assert colors_used(~np.eye(6, dtype=bool)) == 6
    assert colors_used(np.zeros((6, 6), bool)) == 1
