"""A comparison of methods, as tables."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from prune_cli.core.score_style import Style
from prune_cli.evaluation.compare import Comparison
from prune_cli.render import text

Rows = list[list[str]]


def show_comparison(comparison: Comparison, width: int) -> Iterator[RenderableType]:
    yield Text(f"{_title(comparison)}\n", "bold")
    header, *rows = _standing_rows(comparison)
    yield text.table(header, rows)
    yield Text(f"\n{_tests(comparison)}")
    if comparison.wilcoxon:
        header, *rows = _wilcoxon_rows(comparison)
        yield ""
        yield text.table(header, rows)


def _title(comparison: Comparison) -> str:
    pools = len(comparison.sources)
    settings = comparison.parameters
    metric = text.metric_title(comparison.metric, settings.minimize, settings.positive_class)
    return f"Out-of-fold {metric}" + (f", mean of {pools} pools" if pools > 1 else "")


def _standing_rows(comparison: Comparison) -> Rows:
    timed = comparison.methods[0].seconds is not None
    style = Style.of(comparison.metric, comparison.methods[0].score)
    rows = [
        [
            "Method",
            "Score",
            "Points above the full pool" if style.share else "Difference from the full pool",
            "Mean size",
            "Mean rank",
            *["Seconds"] * timed,
        ]
    ]
    for row in comparison.methods:
        figures = style.score(row.score), style.change(row.difference)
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
