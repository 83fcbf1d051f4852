"""Results to and from JSON files."""

from __future__ import annotations

from typing import Any

from prune_cli.io.documents import Document, read_document, to_json
from prune_cli.io.files import Input
from prune_cli.io.output import PathLike, atomic


def load(path: PathLike) -> Document:
    """A diversity, groups or selection document."""
    return read_document(Input.of(path))


def save(result: Any, path: PathLike) -> None:
    """Write a result as the JSON document that its command writes."""
    with atomic(path) as file:
        file.write(to_json(result, path).encode())
