"""Pivot a table with a row per model and sample. Rows come in any order, so all are read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prune_cli.core.arrays import Array
from prune_cli.core.errors import InputError
from prune_cli.io import cells
from prune_cli.io.files import natural_order, reading
from prune_cli.io.parquet.chunks import Chunk, TableChunk
from prune_cli.io.parquet.roles import Roles


def pivot(
    name: str, chunks: Sequence[Chunk], roles: Roles, model: str, prediction: str
) -> tuple[TableChunk, list[str]]:
    """The wide table and its models. Both are sorted, so the file's row order cannot matter."""
    if roles.id is None:
        raise InputError(
            f"{name}: a long table needs an 'id' column to match samples across models.\n"
            "Name it with --id-column."
        )
    shared = [c for c in (roles.id, roles.label, roles.weight, roles.fold, roles.base_margin) if c]
    shared = list(dict.fromkeys([*shared, *roles.described.values()]))
    columns = list(dict.fromkeys([model, prediction, *shared]))
    with reading(name):
        pieces = [_decoded(arrays) for chunk in chunks for arrays in chunk.read(columns, 2**16)]
        table = pa.concat_tables(pieces, promote_options="permissive")
        for column in (model, roles.id):
            if table[column].null_count:
                row = pc.index(table[column].is_null(), True).as_py()
                raise InputError(f"{name}: column {column!r}, row {row}: the value is missing.")
        model_names = table[model].cast(pa.string())
        models = sorted(model_names.unique().to_pylist(), key=natural_order)
        ids = table[roles.id].unique().sort()
        model_of = cells.numbers(pc.index_in(model_names, pa.array(models)).combine_chunks())
        sample_of = cells.numbers(pc.index_in(table[roles.id], ids).combine_chunks())
    if clash := set(models) & set(shared):
        raise InputError(f"{name}: a model cannot be called {clash.pop()!r}. Rename it.")
    rows = _arrange(name, models, ids, model_of, sample_of)
    for column in shared[1:]:
        _require_shared(name, table[column], column, rows[0][sample_of])
    origins = dict.fromkeys(shared, rows[0]) | dict(zip(models, rows, strict=True))
    wide = {
        column: table[column if column in shared else prediction].take(index).combine_chunks()
        for column, index in origins.items()
    }
    return TableChunk(name, pa.table(wide), origins), models


def _decoded(arrays: dict[str, Any]) -> Any:
    plain = {
        column: array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
        for column, array in arrays.items()
    }
    return pa.table(plain)


def _arrange(name: str, models: list[str], ids: Any, model_of: Array, sample_of: Array) -> Array:
    """The row of each (model, sample), after checking that there is exactly one."""
    cell = model_of.astype(np.int64) * len(ids) + sample_of
    order = np.argsort(cell, kind="stable")
    repeats = order[1:][np.diff(cell[order]) == 0]
    if len(repeats):
        row = int(repeats.min())
        raise InputError(
            f"{name}: model {models[model_of[row]]!r}, row {row}: id "
            f"{ids[sample_of[row]].as_py()!r} appears again. Each model needs one row per id."
        )
    counts = np.bincount(model_of)
    if counts.min() < len(ids):
        short = int(counts.argmin())
        absent = np.setdiff1d(np.arange(len(ids)), sample_of[model_of == short])[0]
        raise InputError(
            f"{name}: model {models[short]!r} has {counts[short]:,} of the {len(ids):,} samples; "
            f"id {ids[absent].as_py()!r} is missing.\nExport every model on the same samples."
        )
    return order.reshape(len(models), len(ids))


def _require_shared(name: str, values: Any, column: str, first_rows: Array) -> None:
    """Every model must give a sample the same label, weight and fold."""
    if not cells.is_scalar(values.type):
        return
    _, codes = cells.distinct(values.combine_chunks())
    if len(differing := np.flatnonzero(codes != codes[first_rows])):
        row, other = int(differing[0]), int(first_rows[differing[0]])
        raise InputError(
            f"{name}: column {column!r}, row {row}: {values[row].as_py()!r}, but row {other} has "
            f"{values[other].as_py()!r} for the same id."
        )
