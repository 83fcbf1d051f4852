"""One HTML page about a pool and its selection."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from prune_cli.api.predictions import Pool, open_like, open_pool
from prune_cli.api.select import merge, select
from prune_cli.core.cascade import Cascade
from prune_cli.core.errors import OptionError, missing_extra
from prune_cli.core.predictions import Predictions
from prune_cli.core.selection import Selection
from prune_cli.evaluation.select import rank_unscored
from prune_cli.render.report.report_data import ReportData, report_data

# The options that say how to describe a selection. The others say how to make one.
_DESCRIBING = {
    "costs",
    "cost_unit",
    "metric",
    "minimize",
    "metric_input",
    "positive_class",
    "measure",
    "pv_weights",
}


@dataclass(frozen=True)
class Report:
    """``html`` is a whole page that needs no other file. It shows the ``warnings`` too."""

    html: str = field(repr=False)
    selection: Selection
    warnings: tuple[str, ...]


def report(
    predictions: Pool,
    *,
    selection: Selection | None = None,
    test: Pool | None = None,
    **options: Any,
) -> Report:
    """Say what to keep, what that saves and what it loses, and draw the reasons.

    It needs the ``report`` extra.

    Parameters
    ----------
    predictions : Predictions, path or frame
        The labelled pool that the models are, or were, chosen from.
    selection : Selection, optional
        Describe this one. Without it, one is made.
    test : Predictions, path or frame, optional
        The same models' predictions on samples that played no part in choosing them.
    **options
        Those of `select`. With a ``selection``, only ``costs``, ``metric``, ``minimize``,
        ``metric_input``, ``measure`` and ``pv_weights``.

    Returns
    -------
    Report
        ``html`` is the whole page, ``selection`` what it describes, and ``warnings`` those on it.

    Examples
    --------
    >>> from prune_cli import from_arrays
    >>> pool = from_arrays({"good": [0, 1, 0, 1], "poor": [1, 1, 1, 1]}, [0, 1, 0, 1])
    >>> "Keep 1 of 2 models" in report(pool, max_size=1).html
    True
    """
    renderer()
    if selection is None:
        pool = open_pool(predictions)
        selection, options = select_for_report(pool, options), {}
    else:
        pool = open_like(selection, predictions)
    return describe(selection, pool, None if test is None else open_like(selection, test), options)


def select_for_report(pool: Predictions, options: dict[str, Any]) -> Selection:
    """What `select` keeps. Where no vote can be scored, it is the group that ranks first."""
    if pool.has_answers:
        return select(pool, **options)
    return rank_unscored(pool, merge(None, options))


def describe(
    selection: Selection, pool: Predictions, test: Predictions | None, options: dict[str, Any]
) -> Report:
    """The report on pools that are open with the selection's models and classes."""
    settings = merge(selection.parameters, options)
    if choosing := sorted(options.keys() - _DESCRIBING):
        raise OptionError(
            f"--{choosing[0].replace('_', '-')} is for making a selection, and --selection gives "
            "one.\nDrop one of the two."
        )
    if isinstance(selection, Cascade) and "costs" in options:
        raise OptionError(
            "A cascade is fitted to its costs. For others, run `prune cascade` again."
        )
    data = report_data(selection, pool, test, settings)
    return Report(renderer()(data), selection, data.warnings)


def renderer() -> Callable[[ReportData], str]:
    """Call it before the work too, so that a missing extra fails early."""
    try:
        from prune_cli.render.report.page import render_page
    except ModuleNotFoundError as error:
        raise missing_extra("The report", "report") from error
    return render_page
