"""An evaluation, on a terminal and in Markdown."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from rich.console import RenderableType
from rich.text import Text

from prune_cli.evaluation.evaluate import Evaluation, SliceScore
from prune_cli.render import cascades, markdown, text

Rows = list[list[str]]
_MOST_SLICES = 12


def show_evaluation(result: Evaluation, width: int) -> Iterator[RenderableType]:
    """Why a gate failed goes to stderr, so it is not repeated here."""
    header, *rows = _score_rows(result)
    yield text.table(header, rows)
    yield ""
    yield from map(text.literal, _sentences(result))
    for header, *rows in slice_tables(result):
        yield ""
        yield text.table(header, rows)
    if outcome := _outcome(result):
        yield Text(f"\n{outcome}", "bold green" if result.passed else "bold red")


def evaluation_markdown(result: Evaluation) -> str:
    paragraphs = [
        f"### prune evaluate{': ' + _outcome(result) if _outcome(result) else ''}",
        "\n".join(f"- {markdown.escape(failure)}" for failure in result.failures),
        markdown.table(_score_rows(result)),
        *map(markdown.escape, _sentences(result)),
        *map(markdown.table, slice_tables(result)),
        f"Kept: {markdown.escape(text.listing(result.models, 50))}",
        *(f"> Warning: {markdown.escape(warning)}" for warning in result.warnings),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _outcome(result: Evaluation) -> str:
    return "" if not result.parameters.asked else "Passed" if result.passed else "Failed"


def _reference(result: Evaluation) -> str:
    return "Baseline" if result.changes else "Full pool"


def _score_rows(result: Evaluation) -> Rows:
    style = text.Style.of(result.metric, result.selection, result.interval)
    earlier = result.changes.baseline_models if result.changes else ()
    entries = (
        ("Cascade" if result.exits else "Selection", len(result.models), result.selection),
        ("Baseline", len(earlier), result.baseline),
        ("Full pool", result.pool_size, result.full),
    )
    rows = ([name, f"{n:,}", style.score(score)] for name, n, score in entries if score is not None)
    return [["Ensemble", "Models", text.metric_title(result.metric, result.minimize)], *rows]


def _sentences(result: Evaluation) -> Iterator[str]:
    style = text.Style.of(result.metric, result.selection, result.interval)
    gap = style.difference(result.difference, result.interval)
    reference, samples = _reference(result).lower(), text.samples(result.source)
    yield f"Difference from the {reference}: {gap} on {samples}"
    if result.mean_cost is not None and (result.exits or not result.changes):
        worst = result.exits[-1].cost if result.exits else None
        yield cascades.spending(result.mean_cost, result.p95_cost, worst)
    if (changes := result.changes) is None:
        return
    lists = {"Added": changes.added, "Removed": changes.removed, "Reweighted": changes.reweighted}
    yield from (f"{verb}: {text.listing(names, 12)}" for verb, names in lists.items() if names)
    if not any(lists.values()):
        yield "The models and their weights are the same."
    if changes.cost is not None and changes.baseline_cost:
        change = changes.cost / changes.baseline_cost - 1
        yield f"Cost: {changes.cost:,.6g}, from {changes.baseline_cost:,.6g} ({change:+z.0%})"


def slice_tables(result: Evaluation) -> Iterator[Rows]:
    """For each column, the values that failed and then those that lose the most."""
    if result.exits:
        yield cascades.exit_rows(result.models, result.exits, result.metric)
    for (column, metric), run in groupby(result.slices, lambda each: (each.column, each.metric)):
        own = metric == result.metric
        style = text.Style.of(metric, result.selection, result.interval) if own else text.PERCENT
        sign = -1 if own and result.minimize else 1
        ranked = sorted(run, key=lambda s: (s.passed is not False, sign * (s.difference or 0)))
        rows = [_slice_row(each, style) for each in ranked[:_MOST_SLICES]]
        if rest := len(ranked) - len(rows):
            rows.append([f"and {rest:,} more", *[""] * 5])
        yield [
            [
                f"{metric} by {column}",
                "Samples",
                "Selection",
                _reference(result),
                "Difference",
                "95% interval",
            ],
            *rows,
        ]


def _slice_row(each: SliceScore, style: text.Style) -> list[str]:
    start = [f"{each.value}{' (failed)' if each.passed is False else ''}", f"{each.samples:,}"]
    if each.selection is None or each.reference is None or each.interval is None:
        return [*start, *[""] * 4]
    scores = map(style.score, (each.selection, each.reference))
    return [*start, *scores, style.change(each.difference or 0), style.span(each.interval)]
