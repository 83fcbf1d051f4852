"""Load a file as a table. Nothing here unpickles."""

from __future__ import annotations

import re
import shlex
import tokenize
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prune_cli.core.errors import InputError, missing_extra
from prune_cli.core.names import name_key
from prune_cli.io import cells
from prune_cli.io.delimited import unnamed_columns
from prune_cli.io.importers import name_words as words
from prune_cli.io.importers.excluded_rows import without_summaries
from prune_cli.io.importers.json_shapes import NoTableError, json_entries
from prune_cli.io.importers.options import NUMBERED, ImportOptions
from prune_cli.io.importers.raw_tables import ROW_NAMES, Column, RawTable
from prune_cli.io.importers.row_blocks import RowBlock
from prune_cli.io.importers.sample_columns import has_role, with_compound
from prune_cli.io.importers.sources import ARRAYS, JSON, SAFETENSORS, TEXT, stem_and_format
from prune_cli.io.parquet.metadata import Metadata
from prune_cli.io.score_kinds import list_width
from prune_cli.io.tables import EXCEL, opened, read_cells, read_text
from prune_cli.io.text_cells import matches, typed

_AXIS_NAMES = {
    **dict.fromkeys(["classes", "classes_", "class_names", "label_names"], "classes"),
    **dict.fromkeys(["models", "model_names"], "models"),
}
_LIST = re.compile(r"\[[-+0-9.,eE\snaN]*\]")


def load_table(path: Path, options: ImportOptions, block: RowBlock | None = None) -> RawTable:
    suffix, first_row = stem_and_format(path)[1], block.first_row if block else None
    axes: dict[str, Any] = {}
    if suffix in ARRAYS:
        entries = {"": block.cells[path]} if block else _array_entries(path, options)
    elif suffix in JSON:
        entries = json_entries(read_text(path, options.text.encoding), str(path))
    else:
        keys = partial(has_role, options=options)
        saved = block.cells[path] if block else read_cells(path, options.text, keys)
        entries, axes = _table_entries(path, saved)
    columns, arrays, unread = [], {}, []
    for name, entry in entries.items():
        if options.excludes(name):
            continue
        try:
            with opened(path):
                if name_key(name) in _AXIS_NAMES and suffix in (*ARRAYS, *JSON):
                    axes[_AXIS_NAMES[name_key(name)]] = tuple(typed(_plain(entry)).to_pylist())
                elif isinstance(entry := _plain(entry), np.ndarray):
                    arrays[name] = entry
                elif not pa.types.is_struct(entry.type):
                    columns.append(Column(name or unnamed_columns(1)[0], entry, None, first_row))
        except (ValueError, TypeError, AttributeError) as error:
            if _is_beside_predictions(name, entries):
                unread.append(name)
                continue
            raise InputError(
                f"{path}: {name or 'the array'!r} is not a regular array of classes or scores.\n"
                "If it is not needed, leave it out with --exclude."
            ) from error
    for column in columns:
        if len(column) != len(columns[0]):
            raise InputError(
                f"{path}: {column.name!r} has {len(column):,} rows, and {columns[0].name!r} "
                f"{len(columns[0]):,}.\nIf one is not needed, leave it out with --exclude."
            )
    if axes and suffix in JSON and not (columns or arrays):
        raise NoTableError(f"{path}: holds only names, and no predictions.")
    if not (columns or arrays) or not all([*map(len, columns), *map(np.size, arrays.values())]):
        raise InputError(f"{path}: has no rows.")
    table = RawTable(str(path), tuple(columns), arrays, unread=tuple(unread), **axes)
    if suffix in (*TEXT, EXCEL) and _starts_by_counting(table):
        flag = f"--prediction-column {shlex.quote(NUMBERED[len(columns) > 1])}"
        advice = f"{path} is read with no header. If its first line is pandas' header, use {flag}."
        table = replace(table, header_advice=advice)
        if options.numbered_header or options.label_column == "0":
            table = table.with_header()
    table, kept = without_summaries(table, options), options.named_columns.values()
    return with_compound(with_compound(table, options.id_column, kept), options.model_column)


def _starts_by_counting(table: RawTable) -> bool:
    """Whether a table with no header starts with 0, 1, 2 and so on, as pandas names columns."""
    first = [str(column.saved[0].as_py()) for column in table.columns]
    first = [cell.removesuffix(".0") for cell in first] if first[1:] else first
    nameless = table.names == unnamed_columns(len(first))
    return nameless and first == [str(place) for place in range(len(first))]


def _is_beside_predictions(name: str, entries: Iterable[str]) -> bool:
    """Whether an entry, such as a list of tokens, is plainly no model and no label."""
    marked = words.OUTPUT | words.LABEL | words.TRUE
    return not words.has_word(name, marked) and any(
        words.has_word(n, words.OUTPUT) for n in entries
    )


def _table_entries(path: Path, table: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    metadata = Metadata.of(table.schema, str(path))
    if metadata.model_weights or "base_margin" in map(name_key, table.column_names):
        raise InputError(
            f"{path}: holds a boosted ensemble, whose members cannot join another pool.\n"
            "The other commands read it as it is, in Parquet."
        )
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    # Spark saves a vector as a struct, in which only the values matter.
    vectors = [n.removesuffix("values") for n in table.column_names if n.endswith(".values")]
    extras = {vector + field for vector in vectors for field in ("type", "size", "indices")}
    table = table.drop_columns([name for name in table.column_names if name in extras])
    entries = {
        name or ROW_NAMES: column.combine_chunks()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return entries, {"classes": metadata.classes, "models": metadata.models}


def _array_entries(path: Path, options: ImportOptions) -> dict[str, Any]:
    if path.suffix.lower() == SAFETENSORS:
        return _tensors(path)
    try:
        with opened(path), open(path, "rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                entries = {"": loaded}
            else:
                entries = {name: loaded[name] for name in loaded if not options.excludes(name)}
    except (ValueError, zipfile.BadZipFile, tokenize.TokenError) as error:
        raise InputError(
            f"{path}: is damaged, or holds Python objects, which are never unpickled.\n"
            "Save numbers or text, as with array.astype(float) or array.astype(str)."
        ) from error
    return {name: array for name, array in entries.items() if np.ndim(array)}


def _tensors(path: Path) -> dict[str, Any]:
    try:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file
    except ImportError as error:
        raise missing_extra(f"{path}: this format", "safetensors") from error
    try:
        return dict(sorted(load_file(path).items()))
    except (SafetensorError, OSError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Save it as float32.") from error


def _plain(entry: Any) -> Any:
    """An Arrow array of single values, or a numpy array of numbers with two or more axes."""
    if not isinstance(entry, np.ndarray):
        entry = _from_arrow(entry)
    if not isinstance(entry, np.ndarray):
        return entry
    entry = entry.astype(
        str if entry.dtype.kind == "S" else entry.dtype.newbyteorder("="), copy=False
    )
    if entry.dtype == np.float16:
        entry = entry.astype(np.float32)
    if entry.ndim > 1 and entry.shape[-1] == 1:
        entry = entry[..., 0]
    if entry.ndim > 3 or entry.dtype.kind not in "biufUM":
        raise ValueError(entry.dtype)
    return entry if entry.ndim > 1 else _from_arrow(pa.array(entry))


def _from_arrow(array: Any) -> Any:
    if isinstance(array.type, pa.FixedShapeTensorType):
        return array.to_numpy_ndarray()
    if not cells.is_real(array.type):
        array = cells.plain(array)
    if pa.types.is_struct(array.type):
        return array
    if not cells.is_list(array.type):
        if pa.types.is_decimal(array.type) or pa.types.is_float16(array.type):
            return array.cast(pa.float64())
        if cells.is_number(array.type):
            return array
        array = array.cast(pa.string())
        listed = pc.any(pc.starts_with(array, "[")).as_py()
        if not (listed and pc.all(matches(array.filter(pc.not_equal(array, "")), _LIST)).as_py()):
            return array
        # Lists that were saved as text, such as "[0.1, 0.9]" or numpy's "[0.1 0.9]".
        inner = pc.utf8_trim(array, "[], \n")
        inner = pc.if_else(pc.equal(inner, ""), None, inner)
        array = pc.split_pattern_regex(inner, r"[,\s]+").cast(pa.list_(pa.float64()))
    if cells.is_text(cells.item_type(array.type)) and Column("", array.flatten()).fractional:
        array = array.cast(pa.list_(pa.float64()))
    item = cells.item_type(array.type)
    if cells.is_number(item):
        return cells.score_rows(array, list_width(array))[0]
    return np.array(array.to_pylist(), dtype=str if cells.is_text(item) else float)
