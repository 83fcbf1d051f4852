"""Rows that are not predictions: summaries, ignored labels, gaps and rows of zeros."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.classes import class_codes, class_key
from prune_cli.core.errors import InputError
from prune_cli.io import cells
from prune_cli.io.importers.options import IGNORED_LABEL, ImportOptions
from prune_cli.io.importers.outputs import Output
from prune_cli.io.importers.parsed_files import ParsedFile, first_role
from prune_cli.io.importers.raw_tables import Column, RawTable
from prune_cli.io.score_kinds import TELLING_ROWS

ZERO_ROWS = "They may never have been predicted. To drop them, import with --drop-zero-rows."

_SUMMARY = re.compile(
    r"All|(?i:(grand )?totals?(:| .*)?|sum|mean|average|avg|overall|std|median|count)"
)
_MOST_SUMMARIES = 4
_MOST_PADDING = 1024


def without_summaries(table: RawTable, options: ImportOptions) -> RawTable:
    """The table less first or last rows such as "Total", which may change its columns' types."""
    end = len(table)
    while end > max(1, len(table) - _MOST_SUMMARIES) and _is_summary(table, end - 1):
        end -= 1
    start = int(end == len(table) and _is_sum(table, 0))
    count, row = start + len(table) - end, 0 if start else end
    if not count:
        return table
    found = f"{table.name}: {count} of its {len(table):,} rows, from row {row},"
    if not options.drop_summary_rows:
        raise InputError(
            f"{found} look like a summary ({_is_summary(table, row)}), not like samples.\n"
            "Drop them with --drop-summary-rows."
        )
    return table.take(np.arange(start, end)).noted(f"{found} are dropped as a summary.")


def _is_summary(table: RawTable, row: int) -> str | None:
    """The evidence: a sum, or a first cell such as "Total" that no other row has."""
    column = next((c for c in table.columns if c.saved[row].as_py() not in (None, "")), None)
    word = column.saved[row].as_py() if column else None
    worded = isinstance(word, str) and _SUMMARY.fullmatch(word)
    if column and worded and word not in Column("", column.saved[:row]).distinct:
        return repr(word)
    return "the sum of the other rows" if _is_sum(table, row) else None


def _is_sum(table: RawTable, row: int) -> bool:
    """Whether in some column the row is the sum of the others, and far beyond each of them."""
    for column in table.columns if len(table) > TELLING_ROWS else ():
        if column.numbers is not None:
            own, others = float(column.numbers[row]), np.delete(column.numbers, row).astype(float)
            beyond = np.inf > abs(own) and not (np.abs(others) >= abs(own) / 2).any()
            unknown = column.first_row is not None  # A block lacks the rows to add up.
            if beyond and (unknown or np.isclose(own, np.nansum(others), rtol=1e-3, atol=0)):
                return True
    return False


def usable_rows(files: Sequence[ParsedFile], options: ImportOptions) -> tuple[Array, list[str]]:
    """The mask of the joined samples to keep, and a note on each kind that is dropped."""
    causes = {
        "with the label of --drop-label": _ignored_labels(files, options),
        "with only zeros": zero_rows(files, options) & options.drop_zero_rows,
        "that copy the first ones": padding_rows(files) & options.average_repeats,
    }
    dropped = np.asarray(np.any(list(causes.values()), axis=0))
    causes["that are not complete in every file"] = _gaps(files, dropped, options)
    kept = ~np.any(list(causes.values()), axis=0)
    if not kept.any():
        raise InputError(f"{files[0].name}: none of its rows is left to import.")
    counts = ((cause, mask.sum()) for cause, mask in causes.items() if mask.any())
    return kept, [f"Dropped {count:,} of {len(kept):,} rows {cause}." for cause, count in counts]


def _ignored_labels(files: Sequence[ParsedFile], options: ImportOptions) -> Array:
    mask, asked = np.zeros(len(files[0]), bool), class_codes(options.drop_label)
    for file in (file for file in files if "label" in file.roles):
        values, index = cells.distinct(file.roles["label"].values)
        keys = np.array(["" if value is None else class_key(value) for value in values], object)
        mask |= np.isin(keys, list(asked))[index]
        listed = options.regression or IGNORED_LABEL in class_codes(options.classes or ())
        if (bad := (keys == IGNORED_LABEL)[index] & ~mask).any() and not listed:
            advice = f"Drop these {bad.sum():,} rows with --drop-label {IGNORED_LABEL}."
            message = f"the label is {IGNORED_LABEL}, which marks rows to ignore.\n{advice}"
            raise file.error(file.roles["label"], bad, message)
    return mask


def _gaps(files: Sequence[ParsedFile], dropped: Array, options: ImportOptions) -> Array:
    gaps = np.zeros(len(dropped), bool)
    for file in files:
        masks: list[tuple[Column | Output, Array, str]] = []
        for output in file.outputs:
            answers = output.scores is None or output.confidence
            if not (answers and options.missing_as_wrong):
                advice = " To count them as wrong answers, use --missing-as-wrong." * answers
                masks.append((output, output.missing(), advice))
        for role, column in file.roles.items():
            if role in ("label", "weight"):
                infinite = column.numbers is not None and np.isinf(column.numbers)
                masks.append((column, cells.missing(column.values) | infinite, ""))
        for what, mask, advice in masks:
            if (bad := mask & ~dropped).any() and not options.intersect:
                raise file.error(
                    what,
                    bad,
                    "a value is missing or not a number, or a list has another length.\nRows count "
                    f"from 0.{advice} To drop such rows from every model, use --intersect.",
                )
            gaps |= bad
    return gaps


def padding_rows(files: Sequence[ParsedFile]) -> Array:
    """Without ids: the last rows, if their scores repeat those of the first and of no others."""
    outputs = [o for file in files for o in file.outputs if o.scores is not None]
    rows = np.arange(len(files[0]))
    same = np.ones(len(rows), bool)
    for scores in (np.asarray(output.scores) for output in outputs):
        same &= (scores == scores[0]).all(axis=1)
    start = int(rows[same][-1]) if same.sum() == 2 else 0
    short = len(rows) - start <= min(_MOST_PADDING, start)
    if not short or any("id" in file.roles for file in files):
        return np.zeros(len(rows), bool)
    varied = any(len(np.unique(np.asarray(o.scores)[:50], axis=0)) > 45 for o in outputs)
    copies = all(o.take(rows[start:]).equals(o.take(rows[:-start])) for o in outputs)
    return (rows >= start) & (varied and copies)


def zero_rows(files: Sequence[ParsedFile], options: ImportOptions) -> Array:
    """The samples whose scores are evidently just the zeros that an array started with.

    A single score may truly be 0, but then those rows' labels are alike, and so are other scores.
    """
    outputs = [o for file in files for o in file.outputs if o.zeros is not None]
    label = first_role(files, "label")
    found, shared = np.zeros(len(files[0]), bool), np.full(len(files[0]), bool(outputs))
    telling = options.drop_zero_rows
    for output in outputs:
        assert output.zeros is not None and output.scores is not None
        others = output.scores[np.flatnonzero(~output.zeros)[:200], 0]
        variety = len(np.unique(others)) / max(1, len(others))
        exclusive = output.width > 1 and not options.multilabel
        if exclusive or (variety > 0.5 and _are_mixed(label, output.zeros)):
            found |= output.zeros
        shared &= output.zeros
        telling |= variety > 0.9 and len(outputs) > 1 and output.zeros.sum() > 2
    # A predicted class of 0 is no prediction either, if no label is 0.
    voters = [o for file in files for o in file.outputs if not o.width]
    if voters and label and label.numbers is not None and 0 not in label.distinct:
        votes = [Column("", output.votes).numbers for output in voters]
        unset = np.all([np.zeros_like(found) if v is None else v == 0 for v in votes], axis=0)
        found |= unset & _are_mixed(label, unset)
    return np.asarray(found | (shared & (telling or _are_mixed(label, shared))))


def _are_mixed(label: Column | None, rows: Array) -> bool:
    """Whether these rows' labels vary at least half as much as all do."""
    if label is None or not rows.any():
        return False
    codes = cells.distinct(label.values)[1]
    others = codes != np.bincount(codes[rows]).argmax()
    return bool(others[rows].sum() >= max(2, others.mean() * rows.sum() / 2))
