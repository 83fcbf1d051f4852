"""Present a column of (models, classes) tensors as a column per model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from prune_cli.core.arrays import Array
from prune_cli.core.batch import batch_length
from prune_cli.core.errors import InputError
from prune_cli.io import cells
from prune_cli.io.parquet.chunks import Chunk


def is_tensor(kind: Any) -> bool:
    item = cells.item_type(kind)
    if isinstance(kind, pa.FixedShapeTensorType):
        return len(kind.shape) == 2 and cells.is_number(item)
    return cells.is_list(kind) and cells.is_list(item) and cells.is_number(cells.item_type(item))


@dataclass(frozen=True)
class TensorChunk:
    inner: Chunk
    column: str
    models: dict[str, int]
    n_classes: int

    @property
    def n_rows(self) -> int:
        return self.inner.n_rows

    def where(self, column: str, row: int) -> tuple[str, int]:
        return self.inner.where(column, row)

    def read(self, columns: Sequence[str], length: int) -> Iterator[dict[str, Any]]:
        stored = [name for name in columns if name not in self.models]
        if len(stored) == len(columns):
            yield from self.inner.read(columns, length)
            return
        length = min(length, batch_length(8 * len(self.models) * self.n_classes))
        start = 0
        for arrays in self.inner.read([*stored, self.column], length):
            tensor = self._tensor(arrays.pop(self.column), start)
            for name in self.models.keys() & columns:
                values = cells.from_numbers(tensor[:, self.models[name]])
                arrays[name] = pa.FixedSizeListArray.from_arrays(values, self.n_classes)
            start += len(tensor)
            yield arrays

    def _tensor(self, array: Any, start: int) -> Array:
        """(n_samples, n_models, n_classes). Null rows of scores come out as NaN."""
        n_models = len(self.models)
        if isinstance(array.type, pa.FixedShapeTensorType):
            rows, _ = cells.score_rows(array, n_models * self.n_classes)
            shape = array.type.shape
            return rows.reshape(-1, *shape).transpose(0, *(1 + i for i in _axes(array.type)))
        outer = cells.list_lengths(array)
        if len(bad := np.flatnonzero(outer != n_models)):
            file, row = self.where(self.column, start + int(bad[0]))
            raise InputError(
                f"{file}: column {self.column!r}, row {row}: holds "
                f"{np.nan_to_num(outer[bad[0]]):.0f} models, and the first row {n_models}."
            )
        rows, inner = cells.score_rows(array.flatten(), self.n_classes)
        if len(bad := np.flatnonzero(np.nan_to_num(inner, nan=self.n_classes) != self.n_classes)):
            sample, model = divmod(int(bad[0]), n_models)
            file, row = self.where(self.column, start + sample)
            raise InputError(
                f"{file}: model {list(self.models)[model]!r}, row {row}: has "
                f"{inner[bad[0]]:.0f} scores, not {self.n_classes}."
            )
        return rows.reshape(-1, n_models, self.n_classes)


def split_tensor(
    chunks: Sequence[Chunk], column: str, names: Sequence[str] | None
) -> tuple[list[TensorChunk], list[str], Any]:
    """The chunks, the models' names, and the type of a model's column."""
    first = next(chunks[0].read([column], 1))[column]
    file, _ = chunks[0].where(column, 0)
    if isinstance(first.type, pa.FixedShapeTensorType):
        n_models, n_classes = (first.type.shape[axis] for axis in _axes(first.type))
        item = cells.item_type(first.type)
    else:
        lengths = np.nan_to_num(cells.list_lengths(first.flatten()))
        n_models, n_classes = len(lengths), int(lengths[0]) if len(lengths) else 0
        item = cells.item_type(cells.item_type(first.type))
    if not n_models or not n_classes:
        raise InputError(f"{file}: column {column!r}, row 0: the tensor is empty.")
    models = list(names or (f"model_{i}" for i in range(n_models)))
    if not len(set(models)) == len(models) == n_models:
        raise InputError(f"{file}: the metadata does not name each of the {n_models} models once.")
    positions = {name: i for i, name in enumerate(models)}
    split = [TensorChunk(chunk, column, positions, n_classes) for chunk in chunks]
    return split, models, pa.list_(item)


def _axes(kind: Any) -> list[int]:
    return list(kind.permutation or (0, 1))
