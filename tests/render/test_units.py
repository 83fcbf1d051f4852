"""A screen keeps to one unit and one sign, and gives a flag's value in both units."""

import numpy as np
import pandas as pd
import pytest

from prune_cli import cascade, evaluate, explain, from_arrays, load, report, select
from prune_cli.render.cascades import estimate_rows
from prune_cli.render.wording import cost_unit
from tests.pools import named, soft_pool

# On 1,000 samples, `full` is wrong on 100. `kept` is also wrong on 20 more, all of class 0.
LABELS = np.arange(1000) % 2
FULL = np.where(np.arange(1000) < 100, 1 - LABELS, LABELS)
KEPT = np.where((np.arange(1000) >= 960) & (LABELS == 0), 1, FULL)
VOTES = from_arrays({"kept": KEPT, "full": FULL, "twin": FULL}, LABELS)

SCORES, SOFT_LABELS = soft_pool(3, 200)
POOL = from_arrays(named(SCORES), SOFT_LABELS)


@pytest.fixture
def kept(tmp_path):
    path = tmp_path / "kept.json"
    path.write_text(
        '{"kind": "selection", "combine": "vote", "models": [{"name": "kept", "weight": 1}]}'
    )
    return load(path)


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"max_drop": 0.005}, "is worse by 2.00 points; --max-drop is 0.005 (0.5 points)"),
        ({"max_drop": 0.01999}, "is worse by 2.000 points; --max-drop is 0.01999 (1.999 points)"),
        ({"min_score": 0.9}, "accuracy 88.00% is worse than --min-score 0.9 (90%)"),
        ({"max_class_drop": 0.01}, "recall is worse by 4.00 points where"),
        ({"max_class_drop": 0.01}, "--max-class-drop is 0.01 (1 point)"),
        ({"max_drop": 0.021, "confidence": 0.95}, " points beyond it"),
        ({"max_drop": 0.005, "metric": "mcc"}, "mcc is worse by 0.03939; --max-drop is 0.005"),
    ],
)
def test_a_failed_gate_speaks_in_the_unit_of_the_tables(kept, gate, words):
    (failure,) = evaluate(kept, VOTES, **gate).failures
    assert words in failure


def test_a_gate_that_passes_shows_what_its_limit_means(kept):
    result = evaluate(kept, VOTES, max_drop=0.5)
    assert "Limits: --max-drop 0.5 (50 points)" in result._repr_html_()
    assert result.difference == pytest.approx(-0.02)


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        (pd.DataFrame({"model": ["m0", "m1", "m2"], "ms": [1, 2, 3]}), "Costs are in ms."),
        ({"m0": 1, "m1": 2, "m2": 3}, "Costs are in the unit of --costs."),
        (None, "Each model costs 1"),
    ],
)
def test_a_cascade_names_the_unit_of_its_costs(costs, words):
    assert words in cascade(POOL, costs=costs, mean_cost=2, folds=0)._repr_html_()


def test_the_unit_follows_a_selection_to_other_commands():
    selection = select(POOL, costs=pd.DataFrame({"model": POOL.models, "ms": [1, 2, 3]}), folds=0)
    scores, labels = soft_pool(3, 200, seed=1)
    test = from_arrays(named(scores), labels)
    for result in (selection, evaluate(selection, test), explain(selection, test)):
        assert "Costs are in ms." in result._repr_html_()


def test_a_selection_without_costs_names_no_unit():
    assert cost_unit(select(POOL, folds=0)) == ""


def test_only_the_terminal_breaks_a_heading():
    header = estimate_rows(cascade(POOL, mean_cost=2, folds=2))[0]
    assert header[-1] == "Cascade's difference in points (95% interval)"


def test_the_report_gives_the_selections_lead_over_a_simple_rule():
    selection = select(POOL, method="top", size=3)
    single = next(each for each in selection.baselines if each.name == "best-single")
    lead = 100 * (selection.estimate.selection - single.score)
    assert lead > 0
    assert f"<td>+{lead:.2f} (" in report(POOL, selection=selection).html
