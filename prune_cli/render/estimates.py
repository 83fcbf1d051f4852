"""A selection's scores out of fold, on a terminal."""

from __future__ import annotations

import math
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from prune_cli.core.metrics import direction, metric_label
from prune_cli.core.score_style import Style
from prune_cli.core.selection import Selection
from prune_cli.render import text, wording
from prune_cli.render.size_limit import sets_no_limit, size_limit_note

_MOST_CURVE_ROWS = 12


def show_estimate(selection: Selection) -> Iterator[RenderableType]:
    estimate = selection.estimate
    if estimate is None:
        usual = "No estimate was made. Use --folds 5, or `prune evaluate` on other samples."
        yield text.literal(selection.no_estimate_reason or usual)
        return
    metric = metric_label(estimate.metric, selection.parameters.positive_class)
    style = Style.of(estimate.metric, estimate.selection, estimate.interval)
    better = "" if direction(estimate.metric, estimate.minimize) > 0 else "; lower is better"
    others = [] if estimate.full is None else [f"full pool {style.score(estimate.full)}"]
    against = ""
    if estimate.reference != "full" and estimate.reference_score is not None:
        name = "the best single model" if estimate.reference == "best" else estimate.reference
        others.append(f"{name} {style.score(estimate.reference_score)}")
        against = f" from {name}"
    yield Text.assemble(
        text.literal(f"Out-of-fold {metric} "),
        (style.score(estimate.selection), "bold"),
        text.literal(f", {', '.join(others)} ({wording.folds(selection, estimate)}{better})"),
        "\n",
        text.literal(f"Difference{against} "),
        f"{style.difference(estimate.difference, estimate.interval)}\n",
    )
    if estimate.no_interval_reason:
        yield text.literal(estimate.no_interval_reason)
        yield ""
    if note := size_limit_note(selection):
        yield text.literal(note)
        yield ""
    yield from _baselines(selection)
    yield from _curve(selection, metric, style)


def _baselines(selection: Selection) -> Iterator[RenderableType]:
    if not selection.baselines:
        return
    header, *rows = wording.baseline_rows(selection)
    yield text.table([*header[:-1], text.two_lines(header[-1], after="difference")], rows)
    if note := wording.best_single_note(selection):
        yield Text(note, "dim")
    yield ""


def _curve(selection: Selection, metric: str, style: Style) -> Iterator[RenderableType]:
    points = selection.curve
    if not (selection.parameters.tolerance or sets_no_limit(selection.parameters)):
        # The last point is the user's own limit, whose score is shown already.
        points = points[:-1]
    if not points:
        return
    # A long curve is thinned from its end, so that the largest limit stays.
    step = math.ceil(len(points) / _MOST_CURVE_ROWS)
    points = points[(len(points) - 1) % step :: step]
    flag = "--max-size" if points[0].cost is None else "--max-cost"
    rows = []
    for point in points:
        limit = f"{point.limit:,.0f}" if point.limit > 999 else f"{point.limit:.4g}"
        rows.append([limit, f"{point.size:.1f}", style.score(point.score)])
    yield text.table([f"With {flag}", "Models kept, mean of folds", metric], rows, names=0)
    yield ""
