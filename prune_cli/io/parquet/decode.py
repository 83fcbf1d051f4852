"""Turn Arrow columns into checked batches. Every cell is validated here, and only here."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from prune_cli.core.arrays import Array, first_largest, link
from prune_cli.core.batch import Batch, Fault, Request, batch_length
from prune_cli.core.classes import class_key
from prune_cli.core.errors import InputError, examples
from prune_cli.io import cells
from prune_cli.io.parquet.chunks import Chunk
from prune_cli.io.parquet.roles import Roles
from prune_cli.io.score_kinds import SUM_TOLERANCE

_MISSING = "the value is missing (null or NaN)"
_ROUNDING = 1e-6
# Weights and margins beyond this would overflow when squared and summed. A plain float would
# itself overflow when compared with a float32 column.
LARGEST = np.float64(1e100)


def bad_weights(values: Array) -> Array:
    """The mask of sample weights that are negative, missing or too large."""
    return ~((values >= 0) & (values < LARGEST))


@dataclass(frozen=True)
class Plan:
    """How to read a table.

    Attributes
    ----------
    kinds : each model's column and what it holds
    widths : the number of scores per sample in each column that has any
    codes, fold_codes : the position of each class and fold, by `class_key`
    aliases : the class that an integer stands for, when the classes have other names
    order : the list position of each class, if they differ
    precise : hold scores as float64
    rescale : accept probabilities that do not sum to 1
    lenient : record bad cells as faults, and read on
    """

    roles: Roles
    kinds: dict[str, str]
    widths: dict[str, int]
    codes: dict[str, int]
    aliases: dict[str, int]
    order: tuple[int, ...] | None
    fold_codes: dict[str, int]
    precise: bool
    rescale: bool
    lenient: bool

    @cached_property
    def vote_type(self) -> np.dtype[Any]:
        """The smallest type that holds every class and one value more."""
        return np.min_scalar_type(len(self.codes))

    @cached_property
    def lookup(self) -> dict[str, int]:
        return self.aliases | self.codes

    @cached_property
    def integers_are_codes(self) -> bool:
        return all(self.lookup.get(str(code)) == code for code in range(len(self.codes)))


@dataclass(frozen=True)
class TablePart:
    chunk: Chunk
    plan: Plan
    label_counts: dict[int, int]

    @property
    def class_counts(self) -> Array:
        counts = np.zeros(len(self.plan.codes), np.int64)
        counts[list(self.label_counts)] = list(self.label_counts.values())
        return counts

    def batches(self, request: Request) -> Iterator[Batch]:
        plan, roles = self.plan, self.plan.roles
        extras = [
            roles.label,
            roles.weight,
            roles.fold,
            roles.base_margin,
            request.ids and roles.id,
        ]
        columns = list(dict.fromkeys([*plan.kinds, *(name for name in extras if name)]))
        cell = len(plan.codes) * (8 if plan.precise else 4) if plan.widths else 2
        start = 0
        for arrays in self.chunk.read(columns, batch_length(cell * len(plan.kinds))):
            batch = _Decoder(plan, self.chunk, start, arrays).batch(request)
            start += len(batch)
            arrays.clear()
            yield batch


@dataclass
class _Decoder:
    plan: Plan
    chunk: Chunk
    start: int
    arrays: dict[str, Any]
    faults: list[Fault] = field(default_factory=list)

    def batch(self, request: Request) -> Batch:
        plan, roles = self.plan, self.plan.roles
        shape = len(plan.kinds), len(next(iter(self.arrays.values())))
        votes, scores = np.empty(shape, plan.vote_type), None
        base_margin = self.margins(roles.base_margin) if roles.base_margin else None
        if plan.widths:
            width = len(plan.codes) if base_margin is None else base_margin.shape[1]
            scores = np.empty((*shape, width), np.float64 if plan.precise else np.float32)
            self.fill(scores)
            for model, values in enumerate(scores):
                votes[model] = first_largest(values) if width > 1 else values[:, 0] > 0
        else:
            for model, column in enumerate(plan.kinds):
                votes[model] = self.classes(column)
        columns = {"fold": self.coded(roles.fold, plan.fold_codes)} if roles.fold else {}
        if request.ids and roles.id:
            columns["id"] = self.arrays[roles.id]
        return Batch(
            votes,
            scores if request.scores else None,
            labels=self.classes(roles.label).astype(np.intp) if roles.label else None,
            weights=self.weights(roles.weight) if roles.weight else None,
            base_margin=base_margin,
            columns=columns,
            faults=tuple(self.faults),
        )

    def fill(self, scores: Array) -> None:
        """Copy in every model's scores. Flawless probabilities are checked all at once."""
        kinds, flawless = self.plan.kinds, np.zeros(len(scores), bool)
        if self.plan.order is None and "probabilities" in kinds.values():
            with np.errstate(all="ignore"):
                for values, (column, kind) in zip(scores, kinds.items(), strict=True):
                    rows = cells.regular_rows(self.arrays[column], scores.shape[2])
                    values[:] = rows if kind == "probabilities" and rows is not None else 0
                flawless = (np.abs(np.einsum("mnc->mn", scores) - 1) <= _ROUNDING).all(axis=1)
                flawless &= scores.reshape(len(scores), -1).min(axis=1) >= 0
        for model, (column, kind) in enumerate(kinds.items()):
            if kind == "classes":
                scores[model] = 0
                scores[model, np.arange(scores.shape[1]), self.classes(column)] = 1
            elif not flawless[model]:
                scores[model] = (self.margins if kind == "margins" else self.probabilities)(column)

    def report(self, kind: str, column: str, bad: Array, detail: Callable[[int], str]) -> None:
        """Raise, or record, the fault of the rows in the mask ``bad``."""
        if not bad.any():
            return
        first = int(bad.argmax())
        file, row = self.chunk.where(column, self.start + first)
        if not self.plan.lenient:
            what = "model" if column in self.plan.kinds else "column"
            raise InputError(
                f"{file}: {what} {column!r}, row {row}: {detail(first)}.\n"
                "Rows count from 0. `prune check` lists every problem in the file."
            )
        self.faults.append(Fault(kind, column, row, int(bad.sum()), detail(first)))

    def classes(self, column: str) -> Array:
        array = self.arrays[column]
        integers = pa.types.is_integer(array.type)
        if integers and self.plan.integers_are_codes and not array.null_count:
            values = np.from_dlpack(array)
            if values.min() >= 0 and values.max() < len(self.plan.codes):
                return values
        return self.coded(column, self.plan.lookup if integers else self.plan.codes)

    def coded(self, column: str, codes: dict[str, int]) -> Array:
        values, index = cells.distinct(self.arrays[column])
        table = [-1 if value is None else codes.get(class_key(value), -2) for value in values]
        found: Array = np.array(table, np.intp)[index]
        if min(table) < 0:
            self.report("missing", column, found == -1, lambda _: _MISSING)
            self.report(
                "unknown-class",
                column,
                found == -2,
                lambda row: (
                    f"{values[index[row]]!r} is not one of the classes "
                    f"({examples(self.plan.codes)}). List them with --classes, or use --exclude "
                    "if the column is not a model"
                ),
            )
        return np.asarray(np.maximum(found, 0))

    def weights(self, column: str) -> Array:
        values = cells.numbers(self.arrays[column]).astype(np.float64)
        bad = bad_weights(values)
        self.report(
            "weight", column, bad, lambda row: f"{values[row]} is not a weight of 0 or more"
        )
        return np.where(bad, 0.0, values)

    def rows(self, column: str) -> tuple[Array, Array]:
        """The column's scores in class order, and the mask of rows of the wrong length."""
        width = self.plan.widths[column]
        values, lengths = cells.score_rows(self.arrays[column], width)
        ragged = (lengths != width) & ~np.isnan(lengths)
        self.report(
            "ragged", column, ragged, lambda row: f"has {lengths[row]:.0f} scores, not {width}"
        )
        return values.astype(np.float64 if self.plan.precise else np.float32, copy=False), ragged

    def finite(self, column: str, values: Array, bad: Array, ragged: Array, fill: float) -> Array:
        """Report the ``bad`` rows as missing or infinite, and fill them."""
        if not bad.any():
            return values
        self.report(
            "missing",
            column,
            bad & ~ragged,
            lambda row: _MISSING if np.isnan(values[row]).any() else "a value is infinite",
        )
        return np.where(bad[:, None], values.dtype.type(fill), values)

    def margins(self, column: str) -> Array:
        values, ragged = self.rows(column)
        bad = ~(np.abs(values).max(axis=1) < LARGEST)
        values = self.finite(column, values, bad, ragged, 0)
        if self.plan.order is None:
            return values
        return -values if values.shape[1] == 1 else values[:, self.plan.order]

    def probabilities(self, column: str) -> Array:
        values, ragged = self.rows(column)
        with np.errstate(all="ignore"):
            if self.plan.kinds[column] == "probabilities":
                values = self.normalized(column, values, ragged)
            else:
                values = link(values)
                bad = np.isnan(values[:, 0])
                values = self.finite(column, values, bad, ragged, 1 / values.shape[1])
        return values if self.plan.order is None else values[:, self.plan.order]

    def normalized(self, column: str, values: Array, ragged: Array) -> Array:
        single = values.shape[1] == 1
        if single:
            values = np.concatenate([1 - values, values], axis=1)
        even = 1 / values.shape[1]
        sums = np.einsum("nc->n", values)
        off = ~(np.abs(sums - 1) <= _ROUNDING)
        if not off.any() and values.min() >= 0:
            return values
        values = self.finite(column, values, ~np.isfinite(sums), ragged, even)
        sums = np.where(np.isfinite(sums), sums, 1)
        negative = values.min(axis=1) < -_ROUNDING
        self.report(
            "range",
            column,
            negative,
            lambda row: (
                f"{values[row, 1] if single else values[row].min():.4g} is not a "
                "probability. If these are logits, use --scores logits"
            ),
        )
        limit = np.inf if self.plan.rescale else SUM_TOLERANCE + _ROUNDING
        unsummed = ((np.abs(sums - 1) > limit) | (sums <= 0)) & ~negative
        self.report(
            "sum",
            column,
            unsummed,
            lambda row: (
                f"the probabilities sum to {sums[row]:.4g}, not 1. To rescale such rows, "
                "use --scores probabilities"
            ),
        )
        scaled = np.maximum(values, 0) / np.where(off, sums, 1)[:, None]
        return np.where((negative | (sums <= 0))[:, None], values.dtype.type(even), scaled)
