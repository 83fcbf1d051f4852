"""The note on what the default size limit cost."""

import numpy as np
import pytest

from prune_cli import from_arrays, report, save, select
from prune_cli.render.size_limit import size_limit_note

RNG = np.random.default_rng(0)
TARGETS = 3 * RNG.normal(size=400)
# The errors are independent, so every further model helps.
VALUES = TARGETS + RNG.normal(size=(16, 400))
POOL = from_arrays(VALUES, TARGETS, task="regression")


@pytest.mark.parametrize("method", ["blend", "top"])
def test_it_gives_the_score_that_the_flag_gets(method):
    note = size_limit_note(select(POOL, method=method))
    lifted = select(POOL, method=method, max_size=16)
    assert f"--max-size 16 lifts it: rmse {lifted.estimate.selection:.4f} instead of" in note
    assert size_limit_note(lifted) is None


@pytest.mark.parametrize("options", [{"max_size": 5}, {"size": 5}, {"folds": 0}])
def test_it_is_silent_about_the_users_own_limit_and_without_an_estimate(options):
    assert size_limit_note(select(POOL, **options)) is None


def test_it_is_silent_where_more_models_are_worse():
    values = np.vstack([VALUES[:5], 5 * VALUES[5:]])
    assert (
        size_limit_note(select(from_arrays(values, TARGETS, task="regression"), method="top"))
        is None
    )


def test_every_view_gives_it(prune, tmp_path):
    selection = select(POOL)
    save(selection, tmp_path / "s.json")
    views = {
        "terminal": prune("show", tmp_path / "s.json", "--format", "table").stdout,
        "markdown": prune("show", tmp_path / "s.json", "--format", "markdown").stdout,
        "notebook": selection._repr_html_(),
        "report": report(POOL, selection=selection).html,
    }
    assert [name for name, view in views.items() if "The default size limit cost" not in view] == []
