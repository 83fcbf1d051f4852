"""Bring files as people save them into one file of predictions."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from prune_cli.core.errors import OptionError, examples
from prune_cli.diagnostics.findings import check_pool
from prune_cli.io.importers.load_files import load_tables
from prune_cli.io.importers.model_files import parse_files
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.pool_table import build_table
from prune_cli.io.importers.sources import find_files, torch_advice
from prune_cli.io.importers.streaming import import_in_blocks
from prune_cli.io.importers.summary import ImportSummary
from prune_cli.io.output import STDOUT, PathLike, atomic, check_output
from prune_cli.io.parquet.reader import Reader
from prune_cli.io.parquet.wide import row_groups, write_tables

_MARK = b"prune.imported"


def import_predictions(
    sources: PathLike | Sequence[PathLike], output: PathLike, **flags: Any
) -> ImportSummary:
    """Join files, folders and globs into ``output``, which is written only if it reads back.

    The keywords are the flags of `prune import`. Where a guess could be wrong, the import stops
    and names the one that settles it. Columns are matched in any letter case.

    Parameters
    ----------
    sources : path or list of paths
        Files, folders and globs of CSV, TSV, XLSX, Parquet, NPY, NPZ, safetensors or JSON.
    output : path
        The Parquet file to write, in the wide layout.
    task : {"classification", "regression", "multilabel"}, optional
        By default classification, unless the files are evidently of another task.
    labels : path, optional
        A file of the truth, with ids or in the order of the predictions.
    id_column, model_column : str, optional
        The id to join on, and each row's model in a long table. ``"a,b"`` joins two columns.
    label_column, fold_column, weight_column : str, optional
        The truth, your own folds and the sample weights, where their names do not show them.
    group_column, time_column : str, optional
        Columns to keep, so that estimates hold groups together or test on later rows.
    slice_column : str or list of str, optional
        Columns to keep for gates by slice.
    prediction_column, exclude : str or list of str, optional
        Globs of the columns that hold predictions, and of files, columns or models to leave out.
    classes : list, optional
        The class of each position in a list of scores.
    scores : {"probabilities", "logits", "top-k"}, optional
        What doubtful numbers are.
    axes : tuple of str, optional
        An array's axes, such as ``("model", "sample", "class")``.
    fold_files : {"stack", "average", "separate"}, optional
        Whether files that differ by a fold number hold a model's different samples, the same
        samples, or different models. By default their ids or labels must show it.
    intersect : bool, default False
        Keep only the rows that are complete in every file.
    drop_label : label or list of labels, optional
        Drop the rows with these labels, such as -100.
    drop_zero_rows, drop_summary_rows : bool, default False
        Drop rows of zeros that were never predicted, and last rows such as "Total".
    average_repeats : bool, default False
        Average a model's rows that have the same id.
    missing_as_wrong : bool, default False
        Count a missing class as a wrong answer.
    encoding, delimiter, decimal : str, optional
        How text tables were saved. By default they are UTF-8, and their lines show the rest.

    Returns
    -------
    ImportSummary
        The models and where each came from, with ``notes`` and ``warnings`` on every guess.

    Raises
    ------
    PruneError
        If a file is damaged or ambiguous. Nothing is written then.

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
    for path in [*paths, *map(Path, filter(None, [options.labels]))]:
        if output != STDOUT and Path(output).resolve().is_relative_to(path.resolve()):
            raise OptionError(f"{output}: is inside {path}, which is an input. Choose another -o.")
    name = ", ".join(named[:2]) + (", ..." if named[2:] else "")
    if streamed := import_in_blocks(paths, named, options):
        parts, summary, settled = streamed
        pool = Reader().open_spilled(parts, name)
        pieces: Iterator[Any] = (part.load() for part in parts)
    else:
        tables, others = load_tables(paths, named, options)
        skipped += others
        files, settled = parse_files(tables, options)
        del tables
        table, summary = build_table(files, settled)
        del files
        pool, pieces = Reader().open_table(table, name), row_groups(table)
    # The import has more evidence of rows of zeros, and has said so itself.
    findings = [f.message for f in check_pool(pool).findings if f.kind != "zero-rows"]
    marked = (p.replace_schema_metadata({**p.schema.metadata, _MARK: b""}) for p in pieces)
    with atomic(output) as file:
        write_tables(marked, file)
    notes = [*summary.notes, *pool.notices]
    if skipped:
        listed = examples(map(str, skipped))
        notes.insert(
            0,
            f"Skipped for their names, formats or content: {listed}.{torch_advice(skipped)}",
        )
    if settled.task != options.task:
        notes.append(f"The files look like {settled.task}. If they are not, use --task.")
    warnings = (*summary.warnings, *findings)
    return replace(summary, classes=pool.classes, notes=tuple(notes), warnings=warnings)


def _is_earlier_result(path: Path, output: PathLike) -> bool:
    """Whether a folder's file is just what this command wrote the last time."""
    try:
        return path.samefile(output) and _MARK in (pq.read_schema(path).metadata or {})
    except (OSError, pa.ArrowException):
        return False
