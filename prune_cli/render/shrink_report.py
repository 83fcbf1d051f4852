"""A model before and after `prune shrink`, on a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from rich.console import RenderableType
from rich.filesize import decimal
from rich.text import Text

from prune_cli.core.rules import MarginSum
from prune_cli.core.score_style import Style
from prune_cli.core.task import get_task
from prune_cli.estimators.shrink_report import ShrinkReport
from prune_cli.render import text


def show_shrink_report(report: ShrinkReport, width: int) -> Iterator[RenderableType]:
    yield Text.assemble(text.literal(f"Wrote a smaller {report.model} to {report.output}", "bold"))
    yield ""
    what = "Rounds" if report.combine == MarginSum.name else "Members"
    rows = [
        _row(what, report.members_before, report.members_after, "{:,}".format),
        _row("File size", report.bytes_before, report.bytes_after, lambda n: decimal(int(n))),
    ]
    if refit := report.refit:
        rows.insert(1, _row("Leaves", refit.leaves_before, refit.leaves_after, "{:,}".format))
    checked = report.verification
    for timing in checked.latency if checked else ():
        label = f"Latency, {timing.samples:,} sample{'s' * (timing.samples > 1)}"
        rows.append(_row(label, timing.before, timing.after, lambda s: f"{1000 * s:,.2f} ms"))
    yield text.table(["", "Before", "After", "Ratio"], rows)
    yield ""
    if checked is None:
        yield Text("Add --verify TABLE to measure agreement, scores and latency.", "dim")
        return
    if checked.scores:
        header = [f"On {checked.samples:,} samples", "Before", "Selection", "After"]
        scores = []
        for each in checked.scores:
            shown = Style.of(each.metric, each.before).score
            scores.append([each.metric, *map(shown, (each.before, each.selection, each.after))])
        yield text.table(header, scores)
        yield ""
    if checked.monotone:
        held, total = sum(checked.monotone.values()), len(checked.monotone)
        yield Text(f"Monotone constraints that still hold: {held} of {total}")
    if get_task(report.task).has_units and report.refit:
        return
    yield Text(f"Of {checked.samples:,} samples, it predicts the same")
    yield Text(f"  as the selection on {_share(checked.agreement)}")
    yield Text(f"  as the original model on {_share(checked.agreement_with_original)}")


def _row(label: str, before: float, after: float, show: Callable[[float], str]) -> list[str]:
    return [label, show(before), show(after), f"{after / before:.2f}"]


def _share(value: float) -> str:
    """Only full agreement may read as all."""
    return "all" if value == 1 else f"{min(value, 0.9999):.2%}"
