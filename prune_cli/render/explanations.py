"""An explanation on a terminal, and the rows that the report shares with it."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from prune_cli.core.score_style import Style
from prune_cli.evaluation.explanation import Explanation, ModelEffect
from prune_cli.render import text

Rows = list[list[str]]
_MOST_ROWS = 20


def show_explanation(found: Explanation, width: int) -> Iterator[RenderableType]:
    yield text.literal(headline(found), "bold")
    yield text.literal(basis(found))
    yield ""
    for (header, *rows), n_names in tables(found):
        yield text.table(header, rows[:_MOST_ROWS], names=n_names)
        if rest := len(rows[_MOST_ROWS:]):
            yield Text(f"and {rest:,} more; --format json lists them all", "dim")
        yield ""
    yield text.literal(footnote(found), "dim")


def headline(found: Explanation) -> str:
    gains = [model for model in found.models if model.verdict == "gain"]
    if not gains:
        return "No model is shown to improve the selection by joining or leaving it"
    changes = [f"{'dropping' if model.kept else 'adding'} {model.name}" for model in gains]
    return f"The selection is shown to improve by {text.listing(changes, 3)}"


def basis(found: Explanation) -> str:
    metric = text.metric_title(found.metric, found.minimize, found.positive_class)
    where = "on these rows"
    if found.out_of_fold:
        where = "out of fold, since these rows chose it"
    return f"Its {metric} is {_style(found).score(found.score)} {where}."


def footnote(found: Explanation) -> str:
    unit = f"Changes are in{_style(found).unit or ' the units of the metric'}."
    if found.cost_unit:
        unit += f" Costs are in {found.cost_unit}."
    intervals = "The 95% intervals hold for all models at once, and * marks a change beyond chance."
    return f"{unit} {found.no_interval_reason or intervals}"


def tables(found: Explanation) -> list[tuple[Rows, int]]:
    """Each table that has rows, with its header first, and how many of its columns are text."""
    style = _style(found)
    kept = [["Kept model", "If it is dropped", "Cost change"]]
    added = [["Other model", "Left out as", "If it is added", "Cost change"]]
    swapped = [["Other model", "Best in place of", "If they are swapped", "Cost change"]]
    for model in found.models:
        change = _change(found, model), _cost(model.cost_change)
        if model.swap is None:
            kept.append([model.name, *change])
            continue
        added.append([model.name, (model.reason or "").split(":")[0], *change])
        swap = f"{style.change(model.swap.difference)} ({style.span(model.swap.interval)})"
        swapped.append([model.name, model.swap.model, swap, _cost(model.swap.cost_change)])
    candidates = ((kept, 1), (added, 2), (swapped, 2))
    return [(_without_empty_columns(rows), n_names) for rows, n_names in candidates if rows[1:]]


def _style(found: Explanation) -> Style:
    return Style.of(found.metric, found.score)


def _change(found: Explanation, model: ModelEffect) -> str:
    if model.difference is None:
        return "nothing would be left"
    style, mark = _style(found), "*" if model.verdict else ""
    return f"{mark}{style.change(model.difference)} ({style.span(model.interval)})"


def _cost(change: float | None) -> str:
    return "" if change is None else f"{change:+z,.4g}"


def _without_empty_columns(rows: Rows) -> Rows:
    filled = [any(column[1:]) for column in zip(*rows, strict=True)]
    return [[cell for cell, used in zip(row, filled, strict=True) if used] for row in rows]
