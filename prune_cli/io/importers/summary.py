"""How an import understood its files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from prune_cli.core.classes import Label


@dataclass(frozen=True)
class ImportedModel:
    """``kind`` is what the file held; logits are written as probabilities."""

    name: str
    file: str
    columns: str
    kind: str


@dataclass(frozen=True)
class ImportSummary:
    """``ids``, ``labels``, ``weights``, ``folds``, ``groups`` and ``times`` name their sources."""

    kind: ClassVar[str] = "import"

    samples: int
    dropped: int
    classes: tuple[Label, ...]
    ids: str | None
    labels: str | None
    weights: str | None
    folds: str | None
    models: tuple[ImportedModel, ...]
    ignored: tuple[str, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    task: str = "classification"
    groups: str | None = None
    times: str | None = None
    slices: tuple[str, ...] = ()
