"""What is particular to each method."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score

from prune_cli import from_arrays, measure_diversity, select
from prune_cli.core.budget import Budget
from prune_cli.core.cost import Cost
from prune_cli.selectors import most_diverse
from prune_cli.selectors.blend import regularized
from prune_cli.selectors.search.criteria import metric_criterion, plain_criterion
from prune_cli.selectors.search.quadratic import Quadratic
from tests.pools import hard_pool, soft_pool, training_set


def weights(selection, n_models):
    kept = {member.name: member.weight for member in selection.models}
    return np.array([kept.get(f"model_{i}", 0) for i in range(n_models)])


@pytest.mark.parametrize("metric", ["accuracy", "log-loss"])
def test_greedy_is_caruanas_loop(metric):
    scores, labels = soft_pool(7, 150)

    def loss(picks):
        mean = scores[picks].mean(axis=0)
        if metric == "log-loss":
            return -np.log(mean[np.arange(len(labels)), labels]).mean()
        return np.mean(mean.argmax(axis=1) != labels)

    picks = []
    for _ in range(12):
        picks.append(min(range(7), key=lambda model: loss([*picks, model])))
    best = min((picks[:length] for length in range(1, 13)), key=loss)
    found = select(from_arrays(scores, labels), method="greedy", metric=metric, steps=12, folds=0)
    assert weights(found, 7) == pytest.approx(np.bincount(best, minlength=7) / len(best))


@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        *product(["soft", "tied", "hard"], ["accuracy", "balanced-accuracy"]),
        *product(["soft", "tied", "float32"], ["log-loss", "brier"]),
        ("float32", "accuracy"),
        ("hard", "f1-macro"),
    ],
)
@settings(max_examples=settings.default.max_examples // 2)
@given(seed=st.integers(0, 1000), weighted=st.booleans())
def test_fast_criteria_give_the_plain_merits(kind, metric, seed, weighted):
    scores, labels = soft_pool(6, 80, 4, seed)
    rng = np.random.default_rng(seed)
    outputs = {
        "soft": scores,
        "float32": scores.astype(np.float32),
        "tied": rng.multinomial(2, scores) / 2,
        "hard": scores.argmax(2),
    }[kind]
    says = {f"model_{i}": rng.uniform(0.2, 2) for i in range(6)} if weighted else None
    pool = from_arrays(
        outputs, labels, weights=rng.random(80) if weighted else None, model_weights=says
    )
    training = training_set(pool, method="greedy", metric=metric)
    fast, plain, picks = metric_criterion(training), plain_criterion(training), np.zeros(6)
    for model in rng.integers(6, size=8):
        candidates = np.flatnonzero(rng.permutation(6) < 4)
        assert fast(picks, candidates) == pytest.approx(plain(picks, candidates), rel=1e-5)
        # A search under another budget starts again from fewer picks.
        picks = picks * (rng.random() < 0.8) + np.eye(6)[model]


@pytest.mark.parametrize("seed", range(8))
def test_the_quadratic_search_comes_close_to_exhaustive_search_under_a_cost_limit(seed):
    scores, labels = soft_pool(11, 200, 3, seed)
    errors = (scores - np.eye(3)[labels]).reshape(11, -1)
    loss = Quadratic(errors @ errors.T / 200, np.ones(11))
    costs = np.exp(-8 * np.diag(loss.matrix))
    budget = Budget(11, False, Cost.constant(costs), costs.sum() / 3)
    subsets = (np.arange(1, 2**11)[:, None] >> np.arange(11)) & 1
    best = min(loss.loss(subset) for subset in subsets if budget.allows(subset > 0))
    assert loss.loss(loss.minimize(budget, repeats=False)) <= best * 1.02


def test_blend_wastes_no_room_on_copies_and_takes_the_cheaper_one():
    scores, labels = soft_pool(5)
    alone = select(from_arrays(scores, labels), method="blend", max_size=3, folds=0)
    doubled = from_arrays([*scores, *scores], labels)
    assert select(doubled, method="blend", max_size=3, folds=0).names == alone.names
    costs = dict(zip(doubled.models, [2] * 5 + [1] * 5, strict=True))
    cheap = select(doubled, method="blend", max_size=3, costs=costs, folds=0)
    assert [member.cost for member in cheap.models] == [1, 1, 1]


def test_blend_prefers_a_complement_to_a_better_near_copy():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=4000)
    shared, own = rng.normal(size=(2, 4000))
    noise = [shared, shared + 0.1 * rng.normal(size=4000), 1.2 * own]
    pool = from_arrays([1 / (1 + np.exp(1 - 2 * labels - n)) for n in noise], labels)
    assert select(pool, method="top", size=2, folds=0).names == ["model_0", "model_1"]
    assert "model_2" in select(pool, method="blend", size=2, folds=0).names


@pytest.mark.parametrize("measure", ["pv", "q"])
def test_most_diverse_is_exact_among_the_better_half(measure, monkeypatch):
    pool = from_arrays(*soft_pool(14, 200, 5))
    matrix = measure_diversity(pool, measure=measure)
    strong = sorted(np.argsort(matrix.accuracy)[7:])
    best = max(combinations(strong, 3), key=lambda s: matrix.diversity[np.ix_(s, s)].sum())
    options = {"method": "most-diverse", "measure": measure, "size": 3, "folds": 0}
    assert select(pool, **options).names == [pool.models[i] for i in best]
    monkeypatch.setattr(most_diverse, "EXACT_WORK", 0)
    assert select(pool, **options).names == [pool.models[i] for i in best]


def test_drep_starts_from_the_best_and_adds_only_from_its_shortlist():
    votes, labels = hard_pool(9)
    picks = [int((votes == labels).sum(axis=1).argmax())]
    while len(picks) < 4:
        unused = [model for model in range(9) if model not in picks]
        unused.sort(key=lambda model: (votes[picks] == votes[model]).sum())
        shortlist = sorted(unused[: int(np.ceil(0.3 * len(unused)))])
        tallies = [np.eye(3)[votes[[*picks, model]]].sum(axis=0) for model in shortlist]
        picks.append(shortlist[np.argmax([(t.argmax(axis=1) == labels).sum() for t in tallies])])
    found = select(from_arrays(votes, labels), method="drep", rho=0.3, size=4, folds=0)
    assert np.flatnonzero(weights(found, 9)).tolist() == sorted(picks)


def test_top_ranks_by_the_metric_and_random_by_the_seed():
    scores, labels = soft_pool(20)
    pool = from_arrays(scores, labels)
    best = np.sort(np.argsort([log_loss(labels, model) for model in scores])[:4])
    top = select(pool, method="top", metric="log-loss", size=4, folds=0)
    assert np.flatnonzero(weights(top, 20)).tolist() == best.tolist()
    draws = {tuple(select(pool, method="random", size=4, seed=s, folds=0).names) for s in range(4)}
    assert len(draws) == 4


def test_auto_prefers_blend_until_another_method_clearly_wins():
    assert select(from_arrays(*soft_pool()), method="auto", folds=0).chosen_method == "blend"
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1500)
    timid = 0.5 + (labels - 0.5) * 0.02  # always right, but with a poor Brier score
    bold = [np.where(rng.random(1500) < 0.97, labels, 1 - labels) * 0.9 + 0.05 for _ in range(3)]
    selection = select(from_arrays([timid, *bold], labels), method="auto", max_size=1)
    assert selection.chosen_method != "blend"
    assert (selection.names, selection.estimate.selection) == (["model_0"], 1)


def test_blend_minimizes_the_errors_mixed_with_imitation_plus_a_ridge():
    scores, labels = soft_pool(5, 80)
    errors, apart = (
        x.reshape(5, -1) for x in (scores - np.eye(3)[labels], scores - scores.mean(0))
    )
    right = 1.0 * (scores.argmax(axis=2) == labels)
    noise = (right - right.mean(axis=0)).var(axis=1).mean() / 80
    trust = 0.1 + 0.4 * np.sqrt(noise / right.mean(axis=1).var())
    ridge = np.diag((errors**2).sum(axis=1)) * 100 / 80
    expected = ((1 - trust) * errors @ errors.T + trust * apart @ apart.T + ridge) / 80
    training = training_set(from_arrays(scores, labels), method="blend", metric="brier")
    assert regularized(training) == pytest.approx(expected)
    found = select(
        from_arrays(scores, labels), method="blend", metric="brier", size=3, equal_weights=True
    )
    best = min(combinations(range(5), 3), key=lambda kept: expected[np.ix_(kept, kept)].sum())
    assert found.names == [f"model_{i}" for i in best]


def test_blend_refines_on_the_metric_only_where_that_helps():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1500)
    timid = 0.5 + 0.01 * (3 * labels + rng.normal(size=1500))  # the best order, a poor Brier score
    bold = 1 / (1 + np.exp(1 - 2 * labels - rng.normal(size=(3, 1500))))
    options = {"method": "blend", "max_size": 1, "folds": 0}
    by_auc = select(from_arrays([timid, *bold], labels), metric="auc", **options)
    assert (by_auc.names, by_auc.objective[-8:]) == (["model_0"], "then auc")
    by_loss = select(from_arrays([timid, bold[0]], labels), metric="log-loss", **options)
    assert (by_loss.names, by_loss.objective) == (["model_1"], "a regularized squared error")


@pytest.mark.parametrize("shift", [0, -8, 8])
def test_the_binned_auc_is_close_to_the_exact_one_however_rare_a_class(shift):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    scores = 1 / (1 + np.exp(shift - labels - rng.normal(size=(5, 2000))))
    pool = from_arrays(scores, labels, weights=rng.random(2000))
    picks = np.array([2.0, 0, 1, 0, 0])
    found = metric_criterion(training_set(pool, metric="auc"))(picks, np.arange(5))
    weights = pool.load(scores=False).weights
    exact = [roc_auc_score(labels, picks @ scores + one, sample_weight=weights) for one in scores]
    assert found == pytest.approx(exact, abs=2e-4)
