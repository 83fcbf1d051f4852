"""Arrow tables set aside in a temporary file, which has no name and so is never left behind."""

from __future__ import annotations

import io
import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from prune_cli.core.errors import PruneError

IN_MEMORY_BYTES = 2**24


class SpillFile:
    def __init__(self, data: bytes | None = None) -> None:
        self.file = io.BytesIO(data) if data else tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self.lock = threading.Lock()
        weakref.finalize(self, self.file.close)

    def put(self, table: Any) -> SpilledTable:
        try:
            start = self.file.seek(0, io.SEEK_END)
            with pa.ipc.new_stream(self.file, table.schema) as writer:
                writer.write(table)
        except OSError as error:
            raise PruneError(
                f"A temporary file cannot be written ({error}).\nSet TMPDIR to a folder with room."
            ) from error
        return SpilledTable(self, start, self.file.tell() - start, table.num_rows)


@dataclass(frozen=True)
class SpilledTable:
    spill: SpillFile
    start: int
    size: int
    n_rows: int

    def load(self) -> Any:
        return pa.ipc.open_stream(self._bytes()).read_all()

    def _bytes(self) -> bytes:
        with self.spill.lock:
            self.spill.file.seek(self.start)
            return self.spill.file.read(self.size)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker cannot see this machine's temporary file, so the bytes travel.
        return _received, (self._bytes(), self.n_rows)


def _received(data: bytes, n_rows: int) -> SpilledTable:
    return SpilledTable(SpillFile(data), 0, len(data), n_rows)
