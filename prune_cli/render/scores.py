"""Evaluations and comparisons, on a terminal and in Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from prune_cli.core.errors import printable
from prune_cli.evaluation.compare import Comparison
from prune_cli.evaluation.evaluate import Evaluation, Gates
from prune_cli.render import text

Rows = list[list[str]]


def show_evaluation(result: Evaluation, width: int) -> Iterator[RenderableType]:
    header, *rows = _evaluation_rows(result)
    yield text.table(header, rows)
    yield Text(f"\n{_difference(result)}")
    if verdict := _verdict(result):
        yield Text(verdict, "bold green" if result.passed else "bold red")


def evaluation_markdown(result: Evaluation) -> str:
    paragraphs = [
        f"### prune evaluate{': ' + _escape(_verdict(result)) if _verdict(result) else ''}",
        _markdown_table(_evaluation_rows(result)),
        _difference(result),
        f"Kept: {_escape(text.listing(result.models, 50))}",
        *(f"> Warning: {_escape(warning)}" for warning in result.warnings),
    ]
    return "\n\n".join(paragraphs) + "\n"


def show_comparison(comparison: Comparison, width: int) -> Iterator[RenderableType]:
    yield Text(f"{_title(comparison)}\n", "bold")
    header, *rows = _standing_rows(comparison)
    yield text.table(header, rows)
    yield Text(f"\n{_tests(comparison)}")
    if comparison.wilcoxon:
        header, *rows = _wilcoxon_rows(comparison)
        yield ""
        yield text.table(header, rows)


def comparison_markdown(comparison: Comparison) -> str:
    paragraphs = [
        _title(comparison),
        _markdown_table(_standing_rows(comparison)),
        _tests(comparison),
    ]
    if comparison.wilcoxon:
        paragraphs.append(_markdown_table(_wilcoxon_rows(comparison)))
    return "\n\n".join(paragraphs) + "\n"


def _evaluation_rows(result: Evaluation) -> Rows:
    return [
        ["Ensemble", "Models", result.metric],
        ["Selection", str(len(result.models)), text.score(result.metric, result.selection)],
        ["Full pool", str(result.pool_size), text.score(result.metric, result.full)],
    ]


def _difference(result: Evaluation) -> str:
    gap = text.difference(result.metric, result.difference, result.interval)
    return f"Difference {gap} on {result.source.samples:,} samples"


def _verdict(result: Evaluation) -> str:
    if result.parameters == Gates():
        return ""
    return "Passed" if result.passed else f"Failed: {'; '.join(result.failures)}"


def _title(comparison: Comparison) -> str:
    pools = len(comparison.sources)
    return f"Out-of-fold {comparison.metric}" + (f", mean of {pools} pools" if pools > 1 else "")


def _standing_rows(comparison: Comparison) -> Rows:
    metric, timed = comparison.metric, comparison.methods[0].seconds is not None
    rows = [["Method", "Score", "Less full pool", "Size", "Mean rank", *["Seconds"] * timed]]
    for row in comparison.methods:
        figures = text.score(metric, row.score), text.change(metric, row.difference)
        rows.append([row.method, *figures, f"{row.size:.1f}", f"{row.mean_rank:.2f}"])
        rows[-1] += [f"{row.seconds:.2f}"] if timed else []
    return rows


def _tests(comparison: Comparison) -> str:
    if (test := comparison.friedman) is None:
        return "The Friedman test needs two pools and three methods; Wilcoxon tests, two pools."
    return f"Friedman test: chi-squared {test.statistic:.2f}, p = {test.p:.3g}"


def _wilcoxon_rows(comparison: Comparison) -> Rows:
    """The leader against each of the others. The document holds every pair."""
    leader = comparison.methods[0].method
    rows = [[f"{leader} against", "Wilcoxon p", "Holm-corrected"]]
    for test in comparison.wilcoxon:
        if leader in (test.first, test.second):
            other = test.second if test.first == leader else test.first
            rows.append([other, f"{test.p:.3g}", f"{test.holm_p:.3g}"])
    return rows


def _markdown_table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = ([_escape(cell) for cell in row] for row in rows)
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def _escape(words: str) -> str:
    marked = re.sub(r"[\\`*_\[\]|~$#@!]", r"\\\g<0>", printable(words))
    return marked.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
