"""Cascades of graded answers: what is measured is what is served, and no decision reads a score."""

import json
import zlib

import numpy as np
import pytest

import prune_cli
from prune_cli import apply, cascade, evaluate, export
from prune_cli.core.arithmetic import random_draws
from prune_cli.core.errors import InputError
from tests.graded import graded_answers, long_table, replay, served_score_and_cost

pytestmark = pytest.mark.usefixtures("short_searches")

N = 600
COLUMNS = graded_answers(4, N)
TABLE = long_table(COLUMNS)
ROWS = np.arange(N)


def without(*names):
    return {name: values for name, values in COLUMNS.items() if name not in names}


@pytest.fixture(scope="module")
def mixed():
    chosen = cascade(long_table(without("confidence")), mean_cost=3, folds=2)
    assert len(chosen.branches) == 2
    return chosen


@pytest.fixture(scope="module")
def confident():
    return cascade(TABLE, mean_cost=4, folds=0)


@pytest.mark.parametrize("dropped", [(), ("answer",), ("confidence",), ("answer", "confidence")])
def test_the_exported_file_gives_the_score_and_cost_that_were_measured(dropped):
    columns = without(*dropped)
    chosen = cascade(long_table(columns), mean_cost=4, folds=2)
    exec(export(chosen), served := {})
    score, cost = served_score_and_cost(served["predict"], columns)
    assert cost == pytest.approx(chosen.mean_cost, rel=1e-6)
    assert 3.8 < cost <= 4
    assert score == pytest.approx(evaluate(chosen, long_table(columns)).selection)
    assert (chosen.estimate.full is None) == ("answer" in dropped)
    assert ("blend" in [rule.name for rule in chosen.baselines]) == ("answer" not in dropped)


def test_it_beats_the_best_mix_of_two_models_on_new_questions(confident):
    fresh = graded_answers(4, 4000, seed=1)
    score, cost = served_score_and_cost(confident.predict, fresh)
    # The third model costs 4, and the models' scores are concave in their costs.
    assert cost < 4.3
    assert score > fresh["score"][2].mean() + 0.03


def test_no_decision_reads_a_score(confident):
    reversed_scores = long_table(COLUMNS | {"score": 1 - COLUMNS["score"]})
    assert apply(confident, reversed_scores) == apply(confident, TABLE)


def test_a_row_takes_the_same_path_however_the_rows_are_batched(mixed):
    applied, (models, _) = apply(mixed, TABLE).to_pydict(), replay(COLUMNS)
    assert set(applied["branch"]) == {0, 1}
    shuffled = np.random.default_rng(0).permutation(N)
    for rows in (ROWS, shuffled[:7], shuffled[7:8].tolist()):
        served = mixed.predict(models, rows, details=True)
        for name in ("prediction", "stage", "branch"):
            assert served[name].tolist() == [applied[name][row] for row in rows]


def test_ids_decide_the_draw_whatever_the_rows_are(mixed):
    models = dict.fromkeys(mixed.names, lambda rows: ["x"] * len(rows))
    served = mixed.predict(models, [object()] * N, ids=ROWS, details=True)
    assert served["branch"].tolist() == apply(mixed, TABLE)["branch"].to_pylist()
    with pytest.raises(ValueError, match="ids="):
        mixed.predict(models, [object()] * N)


def test_chat_messages_are_drawn_by_their_content(mixed):
    models = dict.fromkeys(mixed.names, lambda rows: ["x"] * len(rows))
    chats = [[{"role": "user", "content": f"question {row}"}] for row in range(3000)]
    branches = mixed.predict(models, chats, details=True)["branch"]
    assert branches.mean() == pytest.approx(mixed.routes[0].mixed_share, abs=0.04)
    again = mixed.predict(models, json.loads(json.dumps(chats[::-1])), details=True)["branch"]
    assert (again[::-1] == branches).all()


def test_the_draws_are_even_and_follow_the_seed():
    keys = np.array([zlib.crc32(str(row).encode()) for row in range(20_000)], np.uint32)
    first, second = random_draws(keys, 0), random_draws(keys, 1)
    assert np.histogram(first, 10, (0, 1))[0] == pytest.approx([2000] * 10, abs=170)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
    # The first output of SplitMix64 from a state of 0 is a published test vector.
    assert random_draws(np.zeros(1, np.uint32), 0)[0] == (0xE220A8397B1DCDAF >> 11) / 2**53


def test_what_the_decisions_read_must_be_given(confident, mixed):
    with pytest.raises(ValueError, match="reads the confidence"):
        confident.predict(replay(without("confidence"))[0], ROWS)
    with pytest.raises(InputError, match="no column 'confidence'"):
        evaluate(confident, long_table(without("confidence")))
    with pytest.raises(InputError, match="answer"):
        evaluate(mixed, long_table(without("answer")))


def test_the_saving_is_against_the_best_model(mixed):
    saving = mixed.saving
    assert saving.model == "m3"
    assert saving.share == pytest.approx(1 - mixed.mean_cost / COLUMNS["cost"][3].mean(), abs=1e-5)
    assert saving.interval[0] < saving.share < saving.interval[1]
    best_mix = next(rule for rule in mixed.baselines if rule.name == "best-mix")
    assert best_mix.cost == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("limit", [{"max_size": 2}, {"max_cost": 7}, {"keep": ["m1"]}])
def test_the_limits_hold_for_all_branches_together(limit):
    chosen = cascade(TABLE, mean_cost=3.5, folds=0, **limit)
    assert chosen.mean_cost <= 3.5
    assert len(chosen.names) <= limit.get("max_size", 4)
    assert chosen.cost <= limit.get("max_cost", np.inf)
    assert set(limit.get("keep", ())) <= set(chosen.names)


def test_a_tolerance_that_cannot_be_shown_gives_the_best_model():
    few = long_table({name: values[:, :40] for name, values in COLUMNS.items()})
    chosen = cascade(few, tolerance=0.0, folds=0)
    best = COLUMNS["score"][:, :40].mean(axis=1).argmax()
    assert chosen.names == [f"m{best}"]
    assert "this is the best model" in " ".join(chosen.warnings)


def test_a_mixed_baseline_stays(mixed):
    again = cascade(long_table(without("confidence")), baseline=mixed, max_changes=0, folds=0)
    assert again.reselection.kept_baseline
    assert again.serving_spec() == mixed.serving_spec()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d["routes"][0].update(branch=5), "branch that does not exist"),
        (lambda d: d["routes"][0].update(mixed_share=1.5), "share from 0 to 1"),
        (lambda d: d.update(routes=[]), "branches and routes"),
        (lambda d: d.update(confidence_scales={}), "has no scale"),
        (lambda d: d["branches"][-1]["stages"][0]["evidence"][0].pop(), "evidence of stage"),
        (lambda d: d["models"][0].update(name="other"), "of its branches"),
    ],
)
def test_a_document_is_checked_on_reading(confident, tmp_path, edit, message):
    path = tmp_path / "cascade.json"
    prune_cli.save(confident, path)
    assert prune_cli.load(path).serving_spec() == confident.serving_spec()
    document = json.loads(path.read_text())
    edit(document)
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        prune_cli.load(path)


def test_a_document_holds_no_single_confidence(confident):
    knots = [knot for scale in confident.confidence_scales.values() for knot in scale.knots]
    assert knots
    assert not np.isin(np.float32(knots), COLUMNS["confidence"].astype(np.float32)).any()


def test_the_worst_cost_is_that_of_the_dearest_question(mixed):
    columns = without("confidence")
    models, calls = replay(columns)
    mixed.predict(models, ROWS, ids=ROWS)
    assert mixed.worst_cost == pytest.approx((calls * columns["cost"]).sum(axis=0).max())
