"""Read the columns that describe samples: groups, times, slices, ids and weights."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prune_cli.core.arrays import Array, splitmix64
from prune_cli.core.classes import class_key
from prune_cli.core.errors import InputError
from prune_cli.core.predictions import Predictions
from prune_cli.core.sample_columns import SLICE, SampleColumn, WeightSums
from prune_cli.core.sketch import SKETCH_SIZE, Sketch, sampled_rows
from prune_cli.io import cells
from prune_cli.io.parquet.decode import MISSING, bad_weights
from prune_cli.io.parquet.layouts import WideTable


def describe(pool: Predictions, table: WideTable, *, lenient: bool) -> Predictions:
    """The pool with its sample columns, id hashes and weight sums."""
    roles, notices = table.roles, list(pool.notices)
    columns = {key: _ranked(table, key, name, lenient) for key, name in roles.described.items()}
    hashes = _id_hashes(table, roles.id) if roles.id else None
    if roles.id and hashes is not None and not roles.group:
        distinct = 1 + np.count_nonzero(np.diff(np.sort(hashes)))
        if 1 < distinct < len(hashes):
            columns["group"] = SampleColumn(roles.id, _ranks(hashes))
            notices.append(
                f"Column {roles.id!r} has {distinct:,} distinct ids in {len(hashes):,} rows, so "
                "rows with the same id are treated as one group. If not, use --group-column."
            )
    sums = _weight_sums(table, roles.weight) if roles.weight else None
    if sums and sums.squares >= 2 * sums.total and not pool.options.importance_weights:
        notices.append(
            f"Weights count as repeats, so these {sums.count:,} rows stand for {sums.total:,.0f} "
            "samples. If they only say how much a row matters, use --importance-weights: the "
            f"effective size is then {sums.effective_size:,.0f}."
        )
    if pool.options.importance_weights and not sums:
        notices.append("There is no weight column, so --importance-weights changes nothing.")
    pool = replace(pool, id_hashes=hashes, weight_sums=sums, notices=tuple(notices))
    pool = replace(pool, sketches=dict(_sketches(pool, table)))
    return pool.described_by(columns, (chunk.n_rows for chunk in table.chunks))


def _sketches(pool: Predictions, table: WideTable) -> Iterator[tuple[str, Sketch]]:
    roles = table.roles
    if roles.group and (groups := _id_hashes(table, roles.group)) is not None:
        yield "group", Sketch.of(groups[sampled_rows(groups)])
    if roles.label and pool.id_hashes is not None:
        rows, head = sampled_rows(pool.id_hashes), np.arange(min(table.n_rows, 4 * SKETCH_SIZE))
        labels, first = np.split(_label_bytes(table, roles.label, np.r_[rows, head]), [len(rows)])
        # Labels that are sorted, or that take turns, repeat after one row for each class.
        lag = max(1, pool.n_classes)
        repeats = float(np.mean(first[lag:] == first[:-lag])) if len(first) > lag else 1.0
        yield "id", Sketch.of(pool.id_hashes[rows], labels, round(repeats, 3))


def _label_bytes(table: WideTable, name: str, rows: Array) -> Array:
    found, start = np.zeros(len(rows), np.uint8), 0
    for array in table.column(name):
        for place in np.flatnonzero((rows >= start) & (rows < start + len(array))).tolist():
            label = array[int(rows[place]) - start].as_py()
            text = class_key(label) if isinstance(label, str | int | float) else repr(label)
            found[place] = zlib.crc32(text.encode()) % 256
        start += len(array)
    return found


def _ranked(table: WideTable, key: str, name: str, lenient: bool) -> SampleColumn:
    pieces = [pa.table({name: cells.plain(array)}) for array in table.column(name)]
    array = pa.concat_tables(pieces, promote_options="permissive")[name].combine_chunks()
    if (absent := cells.missing(array)).any() and not lenient:
        raise table.error(name, int(absent.argmax()), MISSING)
    encoded = array.dictionary_encode(null_encoding="encode")
    values, index = encoded.dictionary, cells.numbers(encoded.indices)
    if key == "time" and cells.is_text(values.type):
        instants = np.array([_instant(text) for text in values.to_pylist()])
        if (unread := np.isnan(instants)[index]).any():
            row = int(unread.argmax())
            detail = f"{array[row].as_py()!r} is no number, date or ISO time such as 2024-01-31"
            raise table.error(name, row, detail)
        return SampleColumn(name, _ranks(instants)[index])
    order = pc.array_sort_indices(values)
    codes = np.argsort(cells.numbers(order)).astype(np.min_scalar_type(len(order)))
    texts = cells.as_bytes(values.take(order)).to_pylist() if key.startswith(SLICE) else []
    names = tuple((text or b"").decode(errors="backslashreplace") for text in texts)
    return SampleColumn(name, codes[index], names)


def _instant(text: str | None) -> float:
    """Seconds since 1970, or NaN. A year or a month is its first day; no time zone means UTC."""
    if text is None:
        return np.inf
    text = text.strip()
    try:
        time = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        return np.nan
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _ranks(values: Array) -> Array:
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks.astype(np.min_scalar_type(len(distinct)))


def _id_hashes(table: WideTable, name: str) -> Array | None:
    """None for ids that have no text, such as structs. A missing id matches no other."""
    try:
        pieces = [(cells.hashes(ids), cells.missing(ids)) for ids in table.column(name)]
    except pa.ArrowNotImplementedError:
        return None
    hashes, absent = map(np.concatenate, zip(*pieces, strict=True))
    hashes[absent] = splitmix64(np.flatnonzero(absent).astype(np.uint64) + hashes.sum())
    return np.asarray(hashes)


def _weight_sums(table: WideTable, name: str) -> WeightSums:
    sums = np.zeros(3)
    for array in table.column(name):
        weights = cells.numbers(array).astype(np.float64)
        weights = weights[~bad_weights(weights)]
        sums += np.count_nonzero(weights), weights.sum(), np.square(weights).sum()
    if not sums[2]:
        raise InputError(f"{table.name}: column {name!r} holds no usable weight above 0.")
    return WeightSums(int(sums[0]), float(sums[1]), float(sums[2]))
