"""A checked pool on a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from prune_cli.diagnostics.findings import Check
from prune_cli.render import text

_MOST_CLASSES = 12


def shape(models: int, samples: int, classes: int) -> Text:
    counts = {"model": models, "sample": samples}
    parts = [f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items()]
    return Text(", ".join([*parts, f"{classes:,} class{'' if classes == 1 else 'es'}"]), "bold")


def show_check(check: Check, width: int) -> Iterator[RenderableType]:
    """The findings come last, so that a long pool does not scroll them away."""
    heading = shape(len(check.models), check.samples, len(check.classes))
    yield heading if check.labelled else heading + ", no labels"
    yield text.literal(f"Classes: {text.listing(list(map(str, check.classes)), _MOST_CLASSES)}")
    yield ""
    marks: dict[str, list[str]] = {model.name: [] for model in check.models}
    for finding in check.findings:
        for name in finding.models:
            marks[name].append(finding.kind)
    rows = (
        [
            model.name,
            model.kind,
            ", ".join(
                f"duplicate of {model.duplicate_of}" if mark == "duplicate" else mark
                for mark in marks[model.name]
            ),
            "" if model.accuracy is None else text.score("accuracy", model.accuracy),
        ]
        for model in check.models
    )
    yield text.table(["Model", "Kind", "Findings", "Accuracy"], rows, names=3)
    count = len(check.findings)
    yield Text(f"\n{count or 'No'} finding{'' if count == 1 else 's'}", "bold")
    listed = Table.grid(padding=(0, 2))
    listed.add_column(style="yellow", no_wrap=True)
    listed.add_column(overflow="fold")
    for finding in check.findings:
        listed.add_row(finding.kind, text.literal(finding.message))
    if count:
        yield listed
