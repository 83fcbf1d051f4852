"""An evaluation, on a terminal and in Markdown."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from rich.console import RenderableType
from rich.text import Text

from prune_cli.core.metrics import metric_label
from prune_cli.core.score_style import PERCENT, Style
from prune_cli.evaluation.baseline import Changes
from prune_cli.evaluation.evaluation_result import Evaluation, SliceScore
from prune_cli.render import cascades, markdown, text

Rows = list[list[str]]
_MOST_SLICES = 12


def show_evaluation(result: Evaluation, width: int) -> Iterator[RenderableType]:
    """Why a gate failed goes to stderr, so it is not repeated here."""
    if result.metric:
        header, *rows = _score_rows(result)
        yield text.table(header, rows)
        yield ""
    yield from map(text.literal, _sentences(result))
    for header, *rows in slice_tables(result):
        yield ""
        yield text.table(header, rows)
    if result.parameters.asked:
        yield Text(f"\n{_limits(result)}")
        yield Text(_verdict(result), "bold green" if result.passed else "bold red")


def evaluation_markdown(result: Evaluation) -> str:
    paragraphs = [
        f"### prune evaluate: {_verdict(result)}",
        "\n".join(f"- {markdown.escape(failure)}" for failure in result.failures),
        markdown.escape(_limits(result)) if result.parameters.asked else "",
        markdown.table(_score_rows(result)) if result.metric else "",
        *map(markdown.escape, _sentences(result)),
        *map(markdown.table, slice_tables(result)),
        f"Kept: {markdown.escape(text.listing(result.models, 50))}",
        *(f"> Warning: {markdown.escape(warning)}" for warning in result.warnings),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _verdict(result: Evaluation) -> str:
    if not result.parameters.asked:
        return "Nothing was gated"
    return "Passed" if result.passed else "Failed"


def _limits(result: Evaluation) -> str:
    """Each limit as it was typed, and in the unit of the tables."""
    gates, style = result.parameters, _style(result)
    limits: list[tuple[str, float | None, Callable[[float], str]]] = [
        ("--max-drop", gates.max_drop, style.flag_amount),
        ("--min-score", gates.min_score, style.flag_level),
        ("--max-class-drop", gates.max_class_drop, PERCENT.flag_amount),
        ("--max-slice-drop", gates.max_slice_drop, style.flag_amount),
        ("--max-mean-cost", gates.max_mean_cost, "{:g}".format),
        ("--max-changed", gates.max_changed, PERCENT.flag_level),
    ]
    given = [f"{flag} {shown(value)}" for flag, value, shown in limits if value is not None]
    return f"Limits: {', '.join(given)}"


def _reference(result: Evaluation) -> str:
    """The reference's name, as a heading."""
    if result.changes:
        return "Baseline"
    return f"Model {result.reference_model}" if result.reference_model else "Full pool"


def _style(result: Evaluation) -> Style:
    return Style.of(result.metric or "", result.selection or 0, result.interval)


def _score_rows(result: Evaluation) -> Rows:
    style, metric = _style(result), result.metric or ""
    entries = [("Cascade" if result.exits else "Selection", len(result.models), result.selection)]
    if result.changes:
        entries.append(("Baseline", len(result.changes.baseline_models), result.baseline))
    entries.append((_reference(result), 1, result.reference_model_score))
    entries.append(("Full pool", result.pool_size, result.full))

    title = text.metric_title(metric, result.minimize)
    title = title.replace(metric, metric_label(metric, result.positive_class), 1)
    rows = [[name, f"{n:,}", style.score(score)] for name, n, score in entries if score is not None]
    return [["Ensemble", "Models", title], *rows]


def _sentences(result: Evaluation) -> Iterator[str]:
    samples = text.samples(result.source)
    if result.difference is not None:
        gap = _style(result).difference(result.difference, result.interval)
        reference = f"the {_reference(result).lower()}"
        if result.reference_model:
            reference = f"model {result.reference_model}"
        yield f"Difference from {reference}: {gap} on {samples}"
        reason = result.no_interval_reason
        if reason and not any(reason in warning for warning in result.warnings):
            yield reason
    else:
        yield f"{samples}, not scored: that needs labels and every model's predictions"
    if result.mean_cost is not None and (result.exits or not result.changes):
        yield cascades.spending(result.mean_cost, result.p95_cost, result.worst_cost)
    if result.changes:
        yield from _change_sentences(result.changes)
    if result.mean_cost is not None and result.cost_unit:
        yield f"Costs are in {result.cost_unit}."
    unchecked = result.overlap is not None and result.overlap.checked == "fingerprint"
    if unchecked and result.parameters.on_scores:
        yield "Rows were not compared with those that chose the selection. --preds gives those."


def _change_sentences(changes: Changes) -> Iterator[str]:
    if changes.changed is not None:
        yield f"Predictions that change: {changes.changed:.2%}"
    lists = {"Added": changes.added, "Removed": changes.removed, "Reweighted": changes.reweighted}
    for verb, names in lists.items():
        if names:
            yield f"{verb}: {text.listing(names, 12)}"
    if not any(lists.values()):
        yield "The models have the same names and weights."
    if changes.cost is not None and changes.baseline_cost:
        change = changes.cost / changes.baseline_cost - 1
        yield f"Cost: {changes.cost:,.6g}, from {changes.baseline_cost:,.6g} ({change:+z.0%})"


def slice_tables(result: Evaluation) -> Iterator[Rows]:
    """A cascade's exits, and then a table for the classes and for each slice column."""
    if result.exits:
        yield _exit_rows(result)
    for _, slices in groupby(result.slices, lambda each: (each.column, each.metric)):
        yield _slice_rows(result, list(slices))


def _exit_rows(result: Evaluation) -> Rows:
    """The cascade's own table of exits, with the fitted share after the share here."""
    metric = result.metric
    rows = cascades.exit_rows(result.models, result.exits, metric or "")
    fitted = ["Fitted share"]
    for each in result.exits:
        fitted.append("" if each.fitted_share is None else f"{each.fitted_share:.1%}")
    for row, share in zip(rows, fitted, strict=True):
        score = row.pop()
        row += [share, score] if metric else [share]
    return rows


def _slice_rows(result: Evaluation, slices: Sequence[SliceScore]) -> Rows:
    """The slices that failed, and then those that lose the most."""
    metric, style, sign = slices[0].metric, PERCENT, 1
    if metric == result.metric:
        metric, style = metric_label(metric, result.positive_class), _style(result)
        sign = -1 if result.minimize else 1
    ranked = sorted(slices, key=lambda s: (s.passed is not False, sign * (s.difference or 0)))
    rows = [_slice_row(each, style) for each in ranked[:_MOST_SLICES]]
    if rest := len(ranked) - len(rows):
        rows.append([f"and {rest:,} more", *[""] * 5])
    title = f"{metric} by {slices[0].column}"
    difference = "Difference, points" if style.share else "Difference"
    return [[title, "Samples", "Selection", _reference(result), difference, "95% interval"], *rows]


def _slice_row(each: SliceScore, style: Style) -> list[str]:
    name = f"{each.value} (failed)" if each.passed is False else str(each.value)
    if each.selection is None or each.reference is None:
        return [name, f"{each.samples:,}", *[""] * 4]
    return [
        name,
        f"{each.samples:,}",
        style.score(each.selection),
        style.score(each.reference),
        style.change(each.selection - each.reference),
        style.span(each.interval),
    ]
