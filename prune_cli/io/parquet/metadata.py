"""What `prune` keeps in a Parquet schema, as JSON under the key ``prune``.

pandas, polars and DuckDB drop it on a rewrite, so a flag can stand in for every field.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

from prune_cli.core.classes import Label
from prune_cli.core.errors import InputError
from prune_cli.core.rules import RULES
from prune_cli.io.records import VERSION, build, parse_json, require_version

KEY = b"prune"


@dataclass(frozen=True)
class Metadata:
    """``models`` names a tensor's first axis. ``combine`` is the pool's own rule."""

    classes: tuple[Label, ...] | None = None
    model_weights: dict[str, float] | None = None
    combine: str | None = None
    models: tuple[str, ...] | None = None

    @classmethod
    def of(cls, schema: Any, name: str) -> Metadata:
        text = (schema.metadata or {}).get(KEY)
        if text is None:
            return cls()
        where = f"{name}: the schema metadata"
        fields = parse_json(text, where)
        require_version(fields, where)
        metadata = build(cls, fields, where)
        if metadata.combine not in (None, *RULES):
            raise InputError(f"{where} names an unknown combining rule, {metadata.combine!r}.")
        return metadata

    def encode(self) -> dict[bytes, bytes]:
        fields = {key: value for key, value in asdict(self).items() if value is not None}
        return {KEY: json.dumps({"version": VERSION, **fields}).encode()}
