"""Load the files, and skip those whose content shows that they are no model's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from prune_cli.core.errors import PruneError
from prune_cli.io.importers import name_words as words
from prune_cli.io.importers.formats import load_table
from prune_cli.io.importers.json_shapes import NoTableError
from prune_cli.io.importers.options import ImportOptions, is_named
from prune_cli.io.importers.raw_tables import ROW_NAMES, Column, RawTable, is_nameless
from prune_cli.io.importers.row_blocks import RowBlock
from prune_cli.io.importers.sample_columns import id_rank
from prune_cli.io.importers.sources import SAFETENSORS, stem_and_format
from prune_cli.io.score_kinds import TELLING_ROWS
from prune_cli.io.tables import EXCEL


def load_tables(
    paths: Sequence[Path],
    named: Sequence[str],
    options: ImportOptions,
    block: RowBlock | None = None,
) -> tuple[list[RawTable], list[Path]]:
    """The tables, and the files that are skipped, which those ``named`` by the user never are."""
    labels = Path(options.labels).resolve() if options.labels else None
    tables: dict[Path, RawTable] = {}
    first: dict[str, Column] = {}
    errors: dict[Path, PruneError] = {}
    for path in (path for path in paths if path.resolve() != labels):
        try:
            tables[path] = _compact(load_table(path, options, block), first, options)
        except PruneError as error:
            errors[path] = error
    required = {*map(Path, named), *filter(_has_model_name, paths)}
    extras = _beside_models({p: t for p, t in tables.items() if p in required}, tables, errors)
    tables = {p: t for p, t in tables.items() if p in required or p not in extras}
    sure = {p: t for p, t in tables.items() if p in required or _may_predict(t, options)}
    # Programs leave notes and weights in these formats, so they count only if models use them.
    unused = {".txt", EXCEL, SAFETENSORS} - {stem_and_format(path)[1] for path in sure}
    for path, failure in errors.items():
        other = isinstance(failure, NoTableError) or stem_and_format(path)[1] in unused
        if path in required or not (sure and (other or path in extras)):
            raise failure
    sizes = set(map(len, sure.values()))
    kept = {p: t for p, t in tables.items() if p in sure or not sure or _is_comparable(t, sizes)}
    result = list(kept.values())
    if options.labels:
        # What is left out of the models' files may be just what the file of labels is there for.
        everything = replace(options, exclude=(), prediction_column=(), met=set())
        truth = load_table(Path(options.labels), everything, block)
        if truth.header_advice and options.numbered_header and len(truth) not in sizes:
            truth = truth.with_header()
        result.append(replace(truth, holds_labels=True))
    return result, [path for path in paths if path not in kept and path.resolve() != labels]


def _beside_models(
    models: Mapping[Path, RawTable], tables: Mapping[Path, RawTable], broken: Iterable[Path]
) -> set[Path]:
    """If each model's folder has a file such as preds.csv, the unlike files beside it."""
    if len(models) < 2 or len({path.name for path in models}) > 1:
        return set()
    sizes = set(map(len, models.values()))
    shared = {name for table in models.values() for name in table.names if not is_nameless(name)}
    unlike = (
        path
        for path, table in tables.items()
        if not (table.arrays or len(table) in sizes or shared.intersection(table.names))
    )
    folders, marks = {path.parent for path in models}, words.GENERIC | {"fold"}
    return {
        path
        for path in (*unlike, *broken)
        if path.parent in folders and not words.has_word(re.sub(r"\d", " ", path.stem), marks)
    }


def _compact(table: RawTable, first: dict[str, Column], options: ImportOptions) -> RawTable:
    """Keep numbers without their text, and the ids and labels that files repeat only once."""
    columns = []
    for column in table.columns:
        named = is_named(column.name, options.named_columns.values())
        if column.values.type == pa.int64() or (column.fractional and not named):
            column = replace(column, saved=column.values)
        earlier = first.setdefault(column.name, column)
        columns.append(earlier if earlier.saved == column.saved else column)
    return replace(table, columns=tuple(columns))


def _is_comparable(table: RawTable, sizes: set[int]) -> bool:
    """Whether it has about a row a sample. A list of words must have just that, as ids do."""
    if _is_history(table):
        return False
    if _has_metrics(table) or (len(table.columns) == 1 and table.columns[0].unique):
        return len(table) in sizes
    return any(size <= 2 * len(table) <= 4 * size for size in sizes)


def _is_history(table: RawTable) -> bool:
    steps = (c for c in table.columns if words.bare(c.name) in ("epoch", "step", "iteration"))
    return any(column.unique for column in steps)


def _has_metrics(table: RawTable) -> bool:
    return any(words.has_word(name, words.METRICS) for name in table.names)


def _has_model_name(path: Path) -> bool:
    stem, marks = stem_and_format(path)[0], words.PREDICTED | words.PROBABILITY | {"oof"}
    return words.has_word(stem, marks) and not words.has_word(stem, frozenset({"results"}))


def _may_predict(table: RawTable, options: ImportOptions) -> bool:
    """Whether it is unlike a list of settings, of metrics or of words."""
    flagged = [*options.prediction_column, *options.named_columns.values()]
    columns = [column for column in table.columns if column.name != ROW_NAMES]
    if len(table.names) == len(columns) == 1 and is_nameless(columns[0].name):
        return columns[0].numbers is not None or not columns[0].unique
    long = len(table) >= TELLING_ROWS and not _is_history(table)
    metrics = _has_metrics(table)
    return bool(table.arrays) or any(
        words.has_word(column.name, words.PREDICTED | words.PROBABILITY | {"oof"})
        or (words.names_labels(column.name) and (long or not metrics))
        or is_named(column.name, flagged)
        or (long and id_rank(column) > 2)
        or (long and not metrics and column.inside_unit)
        for column in columns
    )
