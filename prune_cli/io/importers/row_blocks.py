"""Read large files a block of rows at a time, all in step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from prune_cli.io.delimited import TextFormat, parse_delimited
from prune_cli.io.importers.sources import TEXT, stem_and_format
from prune_cli.io.tables import PARQUET, checked_cells, open_text, opened

BLOCK_BYTES = 2**23
# A block must be long enough to show what each column is.
FEWEST_ROWS = 5000
_HEAD_LINES = 200


@dataclass(frozen=True)
class RowBlock:
    """``cells`` has an Arrow table or a numpy array for each file."""

    first_row: int
    n_rows: int
    cells: dict[Path, Any]


def row_blocks(paths: Sequence[Path], text: TextFormat) -> Iterator[RowBlock]:
    """No blocks if the files are small, of unequal length, or of a format that is read whole."""
    readers = [_READERS.get(stem_and_format(path)[1]) for path in paths]
    if not all(readers) or not all(path.is_file() for path in paths):
        return
    n_blocks = sum(path.stat().st_size for path in paths) // BLOCK_BYTES
    if n_blocks < 2:
        return
    with opened(paths[0]):
        files = [read(path, text) for read, path in zip(filter(None, readers), paths, strict=True)]
        n_rows, *others = {file.n_rows for file in files}
        if others or n_rows < 2 * FEWEST_ROWS:
            return
        lengths = count(max(FEWEST_ROWS, n_rows // n_blocks))
        length = next(n for n in lengths if not 0 < n_rows % n < n // 2)
        streams = [file.blocks(length) for file in files]
        for start in range(0, n_rows, length):
            cells = dict(zip(paths, map(next, streams), strict=True))
            yield RowBlock(start, min(length, n_rows - start), cells)


class _Text:
    """Each block is read below the file's own title and header."""

    def __init__(self, path: Path, text: TextFormat) -> None:
        self.path, self.text = path, text
        with open_text(path, text.encoding) as file:
            head = list(islice(file, _HEAD_LINES))
            n_lines, end = len(head), "".join(head)
            while more := file.read(2**20):
                n_lines, end = n_lines + more.count("\n"), end[-_HEAD_LINES:] + more
        self.n_above = len(head) - self._parsed(head).num_rows
        self.n_rows = n_lines + 1 - end[len(end.rstrip()) :].count("\n") - self.n_above

    def blocks(self, length: int) -> Iterator[Any]:
        with open_text(self.path, self.text.encoding) as file:
            above = list(islice(file, self.n_above))
            while True:
                yield self._parsed([*above, *islice(file, length)])

    def _parsed(self, lines: list[str]) -> Any:
        text = "".join(lines).removeprefix("\ufeff")
        return checked_cells(parse_delimited(text, str(self.path), self.text), self.path)


class _Parquet:
    def __init__(self, path: Path, _: TextFormat) -> None:
        self.path = path
        self.file = pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16)
        self.n_rows = self.file.metadata.num_rows

    def blocks(self, length: int) -> Iterator[Any]:
        with self.file:
            for batch in self.file.iter_batches(length):
                yield checked_cells(pa.Table.from_batches([batch]), self.path)


class _Array:
    """The samples are taken to lie along the longest axis."""

    def __init__(self, path: Path, _: TextFormat) -> None:
        self.path = path
        try:
            self.shape = np.lib.format.open_memmap(path, "r").shape
        except (ValueError, SyntaxError, TokenError):
            self.shape = ()
        self.n_rows = max(self.shape, default=0)

    def blocks(self, length: int) -> Iterator[Any]:
        before = (slice(None),) * self.shape.index(self.n_rows)
        for start in range(0, self.n_rows, length):
            # Mapped anew each time, so that the pages already read leave memory.
            yield np.array(np.load(self.path, "r")[*before, start : start + length])


_READERS: dict[str, type[_Text | _Parquet | _Array]] = {
    **dict.fromkeys(TEXT, _Text),
    **dict.fromkeys(PARQUET, _Parquet),
    ".npy": _Array,
}
