"""Every command that works on right and wrong works on graded answers."""

from collections import Counter

import numpy as np
import pytest

import prune_cli
from prune_cli import PruneError, read_predictions
from tests.graded import graded_answers, long_table

pytestmark = pytest.mark.usefixtures("rough_plots", "short_searches")

COLUMNS = graded_answers(6, 240)
RIGHT = COLUMNS["score"] > 0
VOTING = ["coloring", "blend", "greedy", "drep", "divp", "most-diverse", "top", "random", "auto"]


@pytest.fixture(scope="module")
def pool():
    return read_predictions(long_table(COLUMNS))


@pytest.fixture(scope="module")
def grades_only():
    return read_predictions(long_table({"score": COLUMNS["score"]}))


def vote(weights, columns=COLUMNS):
    """Each question's winning answer and its score, counted one question at a time."""
    answers, scores = [], []
    for given, grades in zip(columns["answer"].T, columns["score"].T, strict=True):
        support = Counter()
        for model, weight in weights.items():
            if given[model] is not None:
                support[given[model]] += weight
        winner = min(support, key=lambda text: (-round(support[text], 9), text), default=None)
        answers.append(winner)
        scores.append(np.mean([grades[model] for model in weights if given[model] == winner]))
    return answers, np.mean(scores)


@pytest.mark.parametrize("method", VOTING)
def test_what_is_measured_is_served(pool, method):
    selection = prune_cli.select(pool, method=method, max_size=3, folds=2)
    assert selection.estimate.full == pytest.approx(vote(dict.fromkeys(range(6), 1))[1])
    answers, score = vote({int(model.name[1:]): model.weight for model in selection.models})
    assert prune_cli.evaluate(selection, pool).selection == pytest.approx(score)
    assert prune_cli.apply(selection, pool)["prediction"].to_pylist() == answers
    models = {f"m{model}": own.__getitem__ for model, own in enumerate(COLUMNS["answer"])}
    exec(prune_cli.export(selection), served := {})
    assert served["predict"](models, np.arange(240)).tolist() == answers


def test_explain_agrees_with_the_vote(pool):
    selection = prune_cli.select(pool, method="top", size=3, folds=0)
    later = graded_answers(6, 200, seed=1)
    table = long_table(later)
    table = table.set_column(0, "id", [table["id"].to_numpy() + 1000])
    kept = {int(name[1:]): 1 for name in selection.names}
    before = vote(kept, later)[1]
    for effect in prune_cli.explain(selection, table).models:
        changed = dict.fromkeys(kept.keys() ^ {int(effect.name[1:])}, 1)
        assert effect.difference == pytest.approx(vote(changed, later)[1] - before)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "information"},
        {"measure": "pv"},
        {"measure": "label-kappa"},
        {"combine": "mean"},
        {"combine": "stack"},
        {"tune_threshold": True},
    ],
)
def test_what_needs_classes_or_probabilities_is_refused(pool, options):
    with pytest.raises(PruneError, match="does not apply to graded"):
        prune_cli.select(pool, **options)


def test_random_scores_give_an_estimate_at_chance():
    gaps = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        answers, true = rng.integers(4, size=(10, 400)), rng.integers(4, size=400)
        table = long_table({"score": 1.0 * (answers == true), "answer": answers.astype(str)})
        gaps.append(prune_cli.select(table, method="blend", max_size=3, folds=3).estimate.selection)
    assert np.mean(gaps) == pytest.approx(0.25, abs=0.025)


@pytest.mark.parametrize("which", ["pool", "grades_only"])
def test_diversity_and_check_need_only_right_and_wrong(which, request):
    found = request.getfixturevalue(which)
    matrix = prune_cli.measure_diversity(found)
    assert matrix.matrix == pytest.approx((1.0 * ~RIGHT) @ ~RIGHT.T / 240)
    assert (matrix.pool_wrong is None) == (which == "grades_only")
    check = prune_cli.check(found)
    assert [model.score for model in check.models] == pytest.approx(RIGHT.mean(axis=1))
    assert not check.findings


def test_check_finds_copies_and_failed_runs():
    columns = {name: COLUMNS[name].copy() for name in ("score", "answer")}
    for values in columns.values():
        values[1] = values[0]
    columns["score"][2] = 0
    columns["answer"][3, :100], columns["score"][3, :100] = None, 0
    found = {each.kind: each.models for each in prune_cli.check(long_table(columns)).findings}
    assert found == {"duplicate": ("m1",), "chance": ("m2",), "unanswered": ("m3",)}


def test_information_is_that_of_right_and_wrong(grades_only):
    def entropy(rows):
        shares = np.unique(rows, axis=-1, return_counts=True)[1] / rows.shape[-1]
        return -(shares * np.log2(shares)).sum()

    found = prune_cli.information(grades_only, estimator="exact", curve=True)
    assert found.relevancy == pytest.approx(sum(1 - entropy(own) for own in RIGHT))
    assert found.conditional_redundancy == pytest.approx(sum(map(entropy, RIGHT)) - entropy(RIGHT))
    assert found.hellman_raviv_upper is None
    assert {point.error for point in found.curve} == {None}


def test_compare_runs_the_methods_that_apply(pool):
    names = {each.method for each in prune_cli.compare([pool], max_size=3, folds=2).methods}
    assert names == {"coloring", "blend", "greedy", "most-diverse", "top", "random"}


def test_without_answers_groups_are_ranked_and_no_vote_is_scored(grades_only):
    with pytest.raises(PruneError, match="prune cascade"):
        prune_cli.select(grades_only)
    ranked = prune_cli.rank(prune_cli.group(grades_only), predictions=grades_only, size=3)
    assert ranked.estimate is None
    assert {group.metric_score for group in ranked.ranking} == {None}
    assert [model.score for model in ranked.pool] == pytest.approx(RIGHT.mean(axis=1))
    for measure in (prune_cli.evaluate, prune_cli.explain):
        with pytest.raises(PruneError, match="cannot be scored"):
            measure(ranked, grades_only)


def test_reports(pool, grades_only):
    pytest.importorskip("matplotlib")
    page = prune_cli.report(pool, max_size=3, folds=2).html
    assert "against the best model" in page
    assert "What each model adds" in page
    page = prune_cli.report(grades_only, size=3).html
    assert "cannot be scored" in page
    assert "Against the" not in page
