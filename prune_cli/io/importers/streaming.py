"""Import large files block by block, where that gives just what reading them whole would."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label
from prune_cli.core.errors import PruneError
from prune_cli.core.settings import MAX_FOLDS
from prune_cli.io import cells
from prune_cli.io.importers.guess_warnings import named_like_group
from prune_cli.io.importers.joining import key_column
from prune_cli.io.importers.load_files import load_tables
from prune_cli.io.importers.model_files import parse_files
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.parsed_files import ParsedFile, first_role
from prune_cli.io.importers.pool_table import build_table
from prune_cli.io.importers.raw_tables import Column
from prune_cli.io.importers.repeated_rows import repeated_positions
from prune_cli.io.importers.row_blocks import row_blocks
from prune_cli.io.importers.summary import ImportSummary
from prune_cli.io.parquet.spill import SpilledTable, SpillFile


def import_in_blocks(
    paths: Sequence[Path], named: Sequence[str], options: ImportOptions
) -> tuple[list[SpilledTable], ImportSummary, ImportOptions] | None:
    """The wide table in parts, its summary, and the options with any evident task.

    Every block must be understood alike, keep all its rows and raise no warning. Otherwise the
    result is None: the files must be read whole, which also gives messages their rows and counts.
    """
    labels = [Path(options.labels)] if options.labels else []
    spill, parts, seen, first = SpillFile(), [], _Samples(), None
    try:
        for block in row_blocks([*dict.fromkeys([*paths, *labels])], options.text):
            tables, skipped = load_tables(paths, named, options, block)
            files, settled = parse_files(tables, options)
            table, summary = build_table(files, settled)
            reading = replace(summary, samples=0), table.schema, table.schema.metadata
            first = first or reading
            complete = table.num_rows == block.n_rows and not (skipped or summary.warnings)
            if not complete or reading != first or _needs_all_rows(files, options):
                return None
            seen.add(files)
            parts.append(spill.put(table))
    except PruneError:
        return None
    if not parts or seen.repeated or len(seen.folds) > MAX_FOLDS:
        return None
    return parts, replace(summary, samples=block.first_row + block.n_rows), settled


def _needs_all_rows(files: Sequence[ParsedFile], options: ImportOptions) -> bool:
    """Whether a block has what it cannot judge alone: spare columns, only zeros, or one label."""
    label = first_role(files, "label")
    return (
        options.missing_as_wrong
        or any(file.table.names for file in files if file.outputs)
        or any(named_like_group(column) for file in files for column in file.table.columns)
        or not all(scores.any() for scores in _scores(files))
        or (label is not None and len(label.saved.unique()) < 2)
    )


def _scores(files: Sequence[ParsedFile]) -> list[Array]:
    return [o.scores for file in files for o in file.outputs if o.scores is not None]


class _Samples:
    """What it takes to see that a block repeats the samples of another."""

    def __init__(self) -> None:
        self.folds: set[Label] = set()
        self.ids: list[Array] = []
        self.labels: list[Any] = []
        self.first_scores: list[Array] = []
        self.padded = False

    def add(self, files: Sequence[ParsedFile]) -> None:
        if fold := first_role(files, "fold"):
            self.folds.update(fold.distinct)
        if key := next(filter(None, map(key_column, files)), None):
            self.ids.append(cells.hashes(key.text))
        elif label := first_role(files, "label"):
            self.labels.append(label.values)
        if not self.first_scores:
            self.first_scores = [scores[0].copy() for scores in _scores(files)]
        elif not first_role(files, "id"):
            pairs = zip(_scores(files), self.first_scores, strict=True)
            self.padded = bool(np.all([(now == then).all(axis=1) for now, then in pairs], 0).any())

    @property
    def repeated(self) -> bool:
        if self.padded or (self.ids and not np.diff(np.sort(np.concatenate(self.ids))).all()):
            return True
        return bool(self.labels and repeated_positions(Column("", pa.concat_arrays(self.labels))))
