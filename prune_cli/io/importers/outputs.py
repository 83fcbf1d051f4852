"""One model's predictions, as a file holds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label
from prune_cli.core.errors import InputError
from prune_cli.io import cells
from prune_cli.io.importers.raw_tables import Column

CONFIDENCE = "confidence"


@dataclass(frozen=True, eq=False)
class Output:
    """``votes`` is an Arrow array of classes, ``scores`` (n_samples, n_scores); one may be None.

    Attributes
    ----------
    model : what the columns call the model; empty if only the file can name it
    origin : the columns or the array that it came from
    classes : the class of each score, if the file names them. For a single score, the class
        that its name may stand for.
    axes : how the array was read, if it holds several models
    kind : what the file held; "confidence" if the only score is that of the vote
    zeros : the mask of the rows that were saved as zeros
    """

    model: str
    origin: tuple[str, ...]
    votes: Any = None
    scores: Array | None = None
    classes: tuple[Label, ...] | None = None
    axes: str = ""
    file: str = ""
    kind: str = "classes"
    zeros: Array | None = None

    @classmethod
    def of(cls, model: str, column: Column, *, as_score: bool = False) -> Output:
        if column.numbers is not None and (column.fractional or as_score):
            return cls(model, (column.name,), scores=column.numbers[:, None])
        return cls(model, (column.name,), votes=column.values)

    @classmethod
    def stack(
        cls, model: str, columns: Sequence[Column], classes: Sequence[Label] | None = None
    ) -> Output:
        scores = np.column_stack([c.numbers for c in columns if c.numbers is not None])
        origin = tuple(column.name for column in columns)
        return cls(model, origin, scores=scores, classes=tuple(classes) if classes else None)

    def __len__(self) -> int:
        return len(self.votes if self.scores is None else self.scores)

    @property
    def width(self) -> int:
        """The number of scores a sample, 0 for classes."""
        return 0 if self.scores is None else int(self.scores.shape[1])

    @property
    def confidence(self) -> bool:
        return self.kind == CONFIDENCE

    @property
    def predicted(self) -> list[Label]:
        """The classes that it names, unless it has a score for each."""
        named = self.scores is None or self.confidence
        return Column("", self.votes).distinct if named else []

    @property
    def described(self) -> str:
        first, *others = self.origin
        if not others:
            return f"{first or 'the array'}{self.axes and ' as '}{self.axes}"
        return f"{first}{', ' if len(others) == 1 else ' .. '}{others[-1]}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self.file}: model {self.model!r}: {message}")

    def take(self, rows: Array) -> Output:
        scores, zeros = (v if v is None else v[rows] for v in (self.scores, self.zeros))
        votes = None if self.votes is None else self.votes.take(rows)
        return replace(self, votes=votes, scores=scores, zeros=zeros)

    def equals(self, other: Output) -> bool:
        same = self.scores is None or np.allclose(self.scores, np.asarray(other.scores), atol=1e-6)
        return bool(same and self.votes == other.votes)

    def missing(self) -> Array:
        if self.scores is None or self.confidence:
            return cells.missing(self.votes)
        return np.asarray(np.isnan(self.scores).any(axis=1))
