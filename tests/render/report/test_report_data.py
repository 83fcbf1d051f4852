import pytest

from prune_cli import evaluate, from_arrays, information, select
from prune_cli.core.selection import Selection, WeightedModel
from prune_cli.render.report.report_data import report_data
from tests.pools import hard_pool, named

VOTES, LABELS = hard_pool(6, 500)
VAL = from_arrays(named(VOTES[:, :300]), LABELS[:300])
TEST = from_arrays(named(VOTES[:, 300:]), LABELS[300:])
BY_HAND = Selection(combine="vote", models=(WeightedModel("m0", 1.0), WeightedModel("m1", 2.0)))


def data(selection, pool, test=None):
    return report_data(selection, pool, test, selection.parameters)


def test_held_out_samples_lead_and_give_the_class_changes():
    chosen = select(VAL, max_size=3)
    found = data(chosen, VAL, TEST)
    assert found.headline.score == evaluate(chosen, TEST)
    assert sum(change.samples for change in found.changes.classes) == 200


def test_a_test_file_that_chose_the_models_gives_way_to_the_estimate():
    chosen = select(VAL, max_size=3)
    found = data(chosen, VAL, VAL)
    assert found.headline.score == chosen.estimate
    assert "ignored" in found.warnings[-1]


@pytest.mark.parametrize("test", [None, VAL])
@pytest.mark.parametrize("by_hand", [True, False])
def test_the_samples_that_chose_never_make_the_headline(by_hand, test):
    chosen = BY_HAND if by_hand else select(VAL, max_size=3, folds=0)
    headline = data(chosen, VAL, test).headline
    assert headline.score is None and headline.optimistic == evaluate(chosen, VAL)


def test_a_selection_from_other_predictions_is_flagged():
    chosen = select(VAL, max_size=3, folds=0)
    found = data(chosen, TEST)
    assert found.headline.score is None and "other predictions" in found.warnings[-1]
    assert data(chosen, TEST, TEST).headline.score == evaluate(chosen, TEST)


def test_the_predictions_fill_in_a_selection_written_by_hand():
    found = data(BY_HAND, VAL)
    accuracy = (VOTES == LABELS)[:, :300].mean(axis=1)
    assert [(m.name, m.score) for m in found.members] == [
        ("m1", accuracy[1]),
        ("m0", accuracy[0]),
    ]
    assert found.growth == information(VAL, estimator="ct1", curve=True).curve
