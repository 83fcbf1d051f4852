import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import cohen_kappa_score

from prune_cli import from_arrays, measure_diversity
from prune_cli.diversity.agreement import count_agreement, leading_classes, pv_sums
from prune_cli.diversity.counts import RequiredStatistics, count_pairs
from prune_cli.diversity.pairwise import MEASURES
from tests.pools import hard_pool, soft_pool, task_pool
from tests.reference import REFERENCE, SIX

seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("measure", SIX["pairwise"])
def test_reference_matrices(measure):
    result = measure_diversity(from_arrays(SIX["votes"], SIX["labels"]), measure=measure)
    assert_allclose(result.matrix, SIX["pairwise"][measure]["matrix"], atol=1e-9)
    assert result.mean == pytest.approx(SIX["pairwise"][measure]["mean"], abs=1e-9)
    assert_allclose(result.accuracy, SIX["accuracy"], atol=1e-9)


@pytest.mark.parametrize("weight", [1, 0.1])
@pytest.mark.parametrize("name", [n for n, c in REFERENCE["degenerate"].items() if c["pairwise"]])
def test_undefined_values_are_filled(name, weight):
    case = REFERENCE["degenerate"][name]
    pool = from_arrays(case["votes"], case["labels"], weights=[weight] * 4)
    for measure, expected in case["pairwise"].items():
        assert measure_diversity(pool, measure=measure).mean == pytest.approx(expected, abs=1e-9)


def test_label_kappa_on_cohens_table_needs_no_labels():
    first, second = np.divmod(np.repeat(np.arange(9), [44, 7, 9, 5, 20, 5, 1, 3, 6]), 3)
    kappa = measure_diversity(from_arrays([first, second]), measure="label-kappa").mean
    assert kappa == pytest.approx(0.491525423729, abs=1e-9)
    assert kappa == pytest.approx(cohen_kappa_score(first, second))


@pytest.mark.parametrize("name", REFERENCE["pv_pairs"])
def test_pv_of_one_sample(name):
    case = REFERENCE["pv_pairs"][name]
    scores = np.array([[case["p"]], [case["q"]]], dtype=float)
    ranking = leading_classes(scores, scores.shape[2])[:, :, 0].T
    assert ranking.tolist() == [case["ranking_p"], case["ranking_q"]]
    value = pv_sums(scores, (32, 8, 4, 2, 1), None)[0, 1] / scores.shape[2]
    assert value == pytest.approx(case["dpv"], abs=1e-9)


def test_pv_matrix_and_other_weights():
    case = REFERENCE["pv_three"]
    result = measure_diversity(from_arrays(np.array(case["probabilities"])), measure="pv")
    assert_allclose(result.matrix, case["matrix"], atol=1e-9)
    paper = REFERENCE["pv_pairs"]["tang_example"]
    pool = from_arrays([[paper["p"]], [paper["q"]]])
    assert measure_diversity(pool, measure="pv", pv_weights=[8, 4, 2, 1, 0]).mean == pytest.approx(
        3.4
    )


@given(seeds, st.integers(2, 40))
def test_argmax_passes_rank_as_a_reversed_stable_sort(seed, n_classes):
    scores = np.random.default_rng(seed).integers(4, size=(3, 20, n_classes)) / 4
    expected = np.argsort(scores, axis=2, kind="stable")[:, :, ::-1][:, :, :5]
    assert_array_equal(leading_classes(scores, min(5, n_classes)), expected.transpose(2, 0, 1))


@given(seeds, st.integers(1, 200), st.sampled_from([1, 2, 7, 1000]))
def test_bit_planes_count_as_plain_comparison(seed, n_samples, n_classes):
    votes = np.random.default_rng(seed).integers(n_classes, size=(5, n_samples)).astype(np.uint16)
    assert_array_equal(count_agreement(votes, None), (votes[:, None] == votes).sum(axis=2))


@pytest.mark.parametrize("measure", [m for m in MEASURES if MEASURES[m].reads != "residuals"])
@settings(max_examples=settings.default.max_examples // 2)
@given(seed=seeds)
def test_measures_are_symmetric_and_take_weights_as_repeats(measure, seed):
    scores, labels = soft_pool(4, 12, 3, seed)
    weights = np.random.default_rng(seed).integers(4, size=12) + (np.arange(12) < 3)
    weighted = measure_diversity(from_arrays(scores, labels, weights=weights), measure=measure)
    repeated = from_arrays(scores.repeat(weights, axis=1), labels.repeat(weights))
    assert_allclose(weighted.matrix, measure_diversity(repeated, measure=measure).matrix, atol=1e-9)
    assert_array_equal(weighted.matrix, weighted.matrix.T)


@pytest.mark.parametrize("rule", ["mean", "vote"])
@given(seed=seeds)
def test_error_products_give_the_brier_score_of_any_weights(rule, seed):
    scores, labels = soft_pool(5, 40, 4, seed)
    counts = count_pairs(
        from_arrays(scores, labels), RequiredStatistics(brier=True), average=rule == "mean"
    )[0][0]
    weights = np.random.default_rng(seed).dirichlet(np.ones(5))
    outputs = scores if rule == "mean" else np.eye(4)[scores.argmax(axis=2)]
    errors = np.tensordot(weights, outputs, 1) - np.eye(4)[labels]
    assert weights @ counts.brier @ weights == pytest.approx((errors**2).sum(axis=1).mean())


def test_clustered_order_keeps_scipys_clusters_together():
    result = measure_diversity(from_arrays(*hard_pool(25, 3001, 4)), measure="label-kappa")
    places = np.argsort(result.clustered_order())
    tree = hierarchy.linkage(squareform(1 - result.matrix, checks=False), "average")
    for node in hierarchy.to_tree(tree, rd=True)[1]:
        assert np.ptp(places[node.pre_order()]) == node.count - 1


def test_the_measures_of_regressors_match_numpy_with_weights():
    outputs, targets = task_pool("regression", 5, 60)
    outputs[4] = targets + 2
    repeats = np.arange(60) % 3
    pool = from_arrays(outputs, targets, weights=repeats, task="regression")
    errors = (outputs - targets).repeat(repeats, axis=1)
    found = measure_diversity(pool).matrix
    np.testing.assert_allclose(found[:4, :4], np.corrcoef(errors[:4]), atol=1e-6)
    assert found[4].tolist() == [0, 0, 0, 0, 1]
    found = measure_diversity(pool, measure="squared-difference").matrix
    np.testing.assert_allclose(found, ((errors[:, None] - errors) ** 2).mean(axis=2), atol=1e-5)
