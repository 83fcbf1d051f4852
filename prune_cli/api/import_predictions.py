"""Bring files as people save them into one file of predictions."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from prune_cli.diagnostics.findings import check_pool
from prune_cli.io.importers.account import ImportSummary
from prune_cli.io.importers.assembly import assemble
from prune_cli.io.importers.gathering import gather
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.sources import find_files
from prune_cli.io.output import PathLike, check_output
from prune_cli.io.parquet.reader import Reader
from prune_cli.io.parquet.wide import write_table

_MARK = b"prune.imported"


def import_predictions(
    sources: PathLike | Sequence[PathLike], output: PathLike, **flags: Any
) -> ImportSummary:
    """Join files, folders and globs into ``output``, which is written only if it reads back.

    The keywords are the flags of `prune import`, such as ``labels="y.npy"``,
    ``prediction_column="target"``, ``axes=("model", "sample", "class")`` or ``intersect=True``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "oof_rf.csv").write_text("target,pred\\n0,0.2\\n1,0.9\\n")
    ...     summary = import_predictions(folder, f"{folder}/preds.parquet")
    >>> [(model.name, model.kind) for model in summary.models]
    [('rf', 'probabilities')]
    """
    options = ImportOptions.of(flags)
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    named = [os.fspath(source) for source in listed]
    check_output(output, *named, options.labels)
    paths, skipped = find_files(named, options)
    paths = [path for path in paths if not _is_earlier_result(path, output)] or paths
    check_output(output, *paths)
    table, summary = assemble(gather(paths, options), options)
    pool = Reader().open_table(table, ", ".join(named[:2]) + (", ..." if named[2:] else ""))
    warnings = tuple(finding.message for finding in check_pool(pool).findings)
    write_table(table.replace_schema_metadata({**table.schema.metadata, _MARK: b""}), output)
    notes = (*skipped, *summary.notes, *pool.notices)
    return replace(summary, classes=pool.classes, notes=notes, warnings=warnings)


def _is_earlier_result(path: Path, output: PathLike) -> bool:
    """Whether a folder's file is just what this command wrote the last time."""
    try:
        return path.samefile(output) and _MARK in (pq.read_schema(path).metadata or {})
    except (OSError, pa.ArrowException):
        return False
