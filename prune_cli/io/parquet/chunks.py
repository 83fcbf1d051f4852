"""Stretches of a table with a row per sample, on disk or in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from prune_cli.io import cells
from prune_cli.io.files import OTHER_FOOTER, ParquetSource, reading
from prune_cli.io.parquet.spill import SpilledTable

# Row groups are joined until a chunk holds this many values, to spread the cost of opening it.
CHUNK_VALUES = 2**23
# An open column holds page buffers, so a short chunk is read whole, this many columns at a time.
OPEN_COLUMNS = 128


# Stands for the number of each row in a long table, as if that were one of its columns.
ROW = "\n"


def of_model(model: str, column: str) -> str:
    """The name under which a pivoted table gives one model's part of a long table's column."""
    return f"{model}\0{column}"


def model_and_column(name: str) -> tuple[str, str]:
    """The inverse of `of_model`. The column is "" for any other name."""
    model, _, column = name.partition("\0")
    return model, column


class Chunk(Protocol):
    @property
    def n_rows(self) -> int: ...

    def read(self, columns: Sequence[str], length: int) -> Iterator[dict[str, Any]]:
        """The columns as Arrow arrays, at most ``length`` rows at a time."""

    def where(self, column: str, row: int) -> tuple[str, int]:
        """The file, and the row in it, that a cell of this chunk came from."""


@dataclass(frozen=True)
class FileChunk:
    file: ParquetSource
    row_groups: tuple[int, ...]
    first_row: int
    n_rows: int
    n_values: int

    def read(self, columns: Sequence[str], length: int) -> Iterator[dict[str, Any]]:
        pieces = self._read(columns, length)
        return _read_ahead(pieces) if self.n_rows > length else pieces

    def _read(self, columns: Sequence[str], length: int) -> Iterator[dict[str, Any]]:
        keys = self.file.keys
        stored = [name for name in columns if name not in keys]
        n_read = 0
        with reading(self.file.name), self.file.open(stored) as file:
            for batch in self._batches(file, stored, length):
                n_read += batch.num_rows
                if n_read > self.n_rows or len(batch.columns) != len(stored):
                    raise OSError(OTHER_FOOTER)
                arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
                for name in keys.keys() & columns:
                    arrays[name] = pa.repeat(keys[name], batch.num_rows)
                for name in self.file.uuids.intersection(stored):
                    arrays[name] = pa.uuid().wrap_array(cells.storage(arrays[name]))
                yield arrays
            if n_read < self.n_rows:
                raise OSError(OTHER_FOOTER)
        file_rows = self.file.metadata.num_rows
        if self.first_row + self.n_rows == file_rows and file_rows > length:
            # Arrow would keep its page buffers through the work that follows a pass.
            pa.default_memory_pool().release_unused()

    def _batches(self, file: Any, columns: list[str], length: int) -> Any:
        if len(columns) <= OPEN_COLUMNS or self.n_values > 4 * CHUNK_VALUES:
            return file.iter_batches(length, self.row_groups, columns)
        blocks = [file.read_row_groups(self.row_groups, names) for names in in_blocks(columns)]
        arrays = [array for block in blocks for array in block.columns]
        return pa.table(arrays, columns).to_batches(length)

    def where(self, column: str, row: int) -> tuple[str, int]:
        return self.file.name, self.first_row + row


@dataclass(frozen=True)
class TableChunk:
    name: str
    table: Any

    @property
    def n_rows(self) -> int:
        return int(self.table.num_rows)

    def read(self, columns: Sequence[str], length: int) -> Iterator[dict[str, Any]]:
        for batch in self.table.select(list(columns)).to_batches(length):
            if batch.num_rows:
                yield dict(zip(columns, batch.columns, strict=True))

    def where(self, column: str, row: int) -> tuple[str, int]:
        return self.name, row


@dataclass(frozen=True)
class SpilledChunk:
    name: str
    first_row: int
    n_rows: int
    table: SpilledTable

    def read(self, columns: Sequence[str], length: int) -> Iterator[dict[str, Any]]:
        return TableChunk(self.name, self.table.load()).read(columns, length)

    def where(self, column: str, row: int) -> tuple[str, int]:
        return self.name, self.first_row + row


def in_blocks(columns: Sequence[str]) -> list[Sequence[str]]:
    return [columns[start : start + OPEN_COLUMNS] for start in range(0, len(columns), OPEN_COLUMNS)]


def file_chunks(file: ParquetSource) -> Iterator[FileChunk]:
    """The file's non-empty row groups, small ones joined."""
    groups: list[int] = []
    first_row = n_rows = values = 0
    # The footer counts the values too, but asking a damaged one for that aborts the process.
    types = [getattr(kind, "storage_type", kind) for kind in file.schema.types]
    per_row = sum(getattr(kind, "list_size", 1) for kind in types)
    has_lists = any(cells.is_nested(kind) and not hasattr(kind, "list_size") for kind in types)
    for index in range(file.metadata.num_row_groups):
        group = file.metadata.row_group(index)
        if group.num_rows:
            groups.append(index)
            n_rows += group.num_rows
            values += max(group.num_rows * per_row, group.total_byte_size // 4 if has_lists else 0)
        if groups and (values >= CHUNK_VALUES or index == file.metadata.num_row_groups - 1):
            yield FileChunk(file, tuple(groups), first_row, n_rows, values)
            groups, first_row, n_rows, values = [], first_row + n_rows, 0, 0


def _read_ahead(pieces: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The same pieces, each read while the caller works on the one before."""
    reader = ThreadPoolExecutor(1)
    try:
        coming: Future[dict[str, Any]] = reader.submit(next, pieces, {})
        while arrays := coming.result():
            coming = reader.submit(next, pieces, {})
            yield arrays
    finally:
        reader.shutdown(wait=False)
