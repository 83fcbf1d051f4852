"""Line up the rows of several files, by id where there is one and by position where not."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prune_cli.core.arrays import Array
from prune_cli.core.classes import class_key
from prune_cli.core.errors import InputError, examples
from prune_cli.core.names import describe_spellings, spelled_alike
from prune_cli.core.settings import MAX_FOLDS
from prune_cli.io import cells
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.parsed_files import ParsedFile, first_role
from prune_cli.io.importers.raw_tables import Column
from prune_cli.io.importers.repeated_rows import one_row_each, repeated_positions
from prune_cli.io.score_kinds import TELLING_ROWS


def key_column(file: ParsedFile) -> Column | None:
    return file.roles.get("id") or file.roles.get("index")


def join(files: Sequence[ParsedFile], options: ImportOptions) -> tuple[list[ParsedFile], int]:
    """The files with their rows in the order of the first with ids, and how many ids there were."""
    files = _without_repeats(files, options.average_repeats)
    # pandas' index serves as the id once it is more than a count of the rows.
    if all(file.roles["index"].is_counter for file in files if "index" in file.roles):
        for file in files:
            file.roles.pop("index", None)
    keys = {file: key for file in files if (key := key_column(file))}
    first = next(iter(keys), files[0])
    places = {
        file: cells.numbers(pc.index_in(keys[first].text, key.text).fill_null(-1))
        for file, key in keys.items()
        if key.text != keys[first].text
    }
    kept = np.flatnonzero(
        np.all([np.ones(len(first)), *(at >= 0 for at in places.values())], axis=0)
    )
    n_seen = len(first)
    if len(kept) < n_seen or any(len(file) > n_seen for file in keys if file.outputs):
        n_seen = _count_ids(keys, first, options.intersect)
    if not len(kept):
        raise InputError(f"{first.name}: none of its ids is in every file.")
    for file in (file for file in files if file not in keys):
        _require_same_rows(file, first, {other: at[kept] for other, at in places.items()})
    files = [file.take(places[file][kept] if file in places else kept) for file in files]
    _require_same_samples(files)
    return files, n_seen


def _without_repeats(files: Sequence[ParsedFile], average: bool) -> list[ParsedFile]:
    bare = not any(map(key_column, files)) and len(set(map(len, files))) == 1
    shared = repeated_positions(first_role(files, "label")) if average and bare else None
    return [one_row_each(f, key, average) if (key := shared or key_column(f)) else f for f in files]


def _count_ids(keys: dict[ParsedFile, Column], first: ParsedFile, intersect: bool) -> int:
    """How many ids the models have between them. A file of labels may have more."""
    ids = {file: key.text for file, key in keys.items()}
    everyone = pc.unique(pa.chunked_array(own for f, own in ids.items() if f.outputs or f is first))
    for file, text in ids.items():
        lacking = everyone.filter(pc.invert(pc.is_in(everyone, text)))
        if not len(lacking):
            continue
        other = next(f for f, held in ids.items() if pc.index(held, lacking[0]).as_py() >= 0)
        if not pc.any(pc.is_in(ids[other], text)).as_py():
            raise InputError(
                f"{file.name}: its ids ({keys[file].name}: {text[0].as_py()!r}, ...) have nothing "
                f"in common with those of {other.name} ({keys[other].name}: "
                f"{ids[other][0].as_py()!r}, ...).\nLeave out files of other samples with "
                "--exclude, or name the id with --id-column."
            )
        if not intersect:
            raise InputError(
                f"{file.name}: lacks {len(lacking):,} of the {len(everyone):,} ids, which "
                f"{other.name} or another file has: {examples(lacking.to_pylist(), 3)}.\n"
                "Export every model on the same samples, or keep the common ones with --intersect."
            )
    return len(everyone)


def _require_same_rows(
    file: ParsedFile, first: ParsedFile, places: dict[ParsedFile, Array]
) -> None:
    if len(file) != len(first):
        short, long = sorted((file, first), key=len)
        advice = "Leave out a file that is not a model's with --exclude."
        if long.table.header_advice and len(long) == len(short) + 1:
            advice = long.table.header_advice
        elif short.table.averaged and len(long) == sum(short.table.parts.values()):
            advice = "If the labels are in the order of the folds, use --fold-files stack."
        raise InputError(
            f"{file.name}: has {len(file):,} rows, and {first.name} {len(first):,}.\n"
            f"Without ids, every file needs the same samples in the same order. {advice}"
        )
    for other, rows in places.items():
        if (np.diff(rows) < 0).any():
            raise InputError(
                f"{file.name}: has no ids, and could be in the order of {first.name} or of "
                f"{other.name}, which differ.\nSave it with its ids, or name them with --id-column."
            )
    stacked = file.table.parts and first.table.parts
    if stacked and "fold" in file.roles.keys() & first.roles.keys():
        agreed([first, file], "fold")


def _require_same_samples(files: Sequence[ParsedFile]) -> None:
    """Refuse a join that tears apart a column, such as a file name, that could be the id."""
    seen: dict[str, tuple[ParsedFile, Any]] = {}
    for file in files if files[1:] else ():
        ids = file.roles.get("id")
        for column in file.table.columns:
            # Beside a real id, a row number or a rank proves nothing.
            if ids and not ids.is_counter and (column.numbers is not None or not column.unique):
                continue
            if column.unique or len(column.saved.unique()) >= TELLING_ROWS:
                first, expected = seen.setdefault(column.name, (file, column.text))
                if column.text != expected and column.text.sort() == expected.sort():
                    raise InputError(
                        f"{file.name}: column {column.name!r} has the values that it has in "
                        f"{first.name}, but in other rows.\nTo join on it, use --id-column "
                        f"{shlex.quote(column.name)}. If it is no id, leave it out with --exclude."
                    )


def agreed(files: Sequence[ParsedFile], role: str) -> Column | None:
    """The column that several joined files may each repeat, or None if none has it."""
    holders = [file for file in files if role in file.roles]
    for file in holders[1:]:
        first, ours, theirs = holders[0], file.roles[role], holders[0].roles[role]
        if (differing := _differences(theirs.values, ours.values)).any():
            cause = "The ids do not name the same samples"
            values = [c.values[int(differing.argmax())].as_py() for c in (ours, theirs)]
            if alike := spelled_alike(values):
                cause = f"Spell {describe_spellings(alike)} alike"
            elif not (key_column(file) and key_column(first)):
                cause = "The rows do not line up: save them in one order, or with ids"
            raise file.error(
                ours,
                differing,
                f"{values[0]!r} differs from the {role} in {first.name}, {values[1]!r}.\n{cause}. "
                f"If the column is not the {role}, name the right one with --{role.split()[0]}"
                "-column, or leave it out with --exclude.",
            )
    return holders[0].roles[role] if holders else None


def agreed_folds(files: Sequence[ParsedFile]) -> tuple[Any, list[str]]:
    """Models may be trained on different folds, so folds that are of no use only get a note."""
    try:
        column = agreed(files, "fold")
    except InputError:
        return None, ["The files have different folds, so none are kept."]
    if column and (cells.missing(column.values).any() or len(column.distinct) > MAX_FOLDS):
        return None, [f"The folds have gaps or number more than {MAX_FOLDS}, so none are kept."]
    return column.values if column else None, []


def _differences(first: Any, second: Any) -> Array:
    if first == second:
        return np.zeros(len(first), bool)
    if cells.is_real(first.type) and cells.is_real(second.type):
        # The same targets may be saved in single precision, or rounded to six digits.
        ours, theirs = cells.numbers(first), cells.numbers(second)
        return ~np.isclose(ours, theirs, rtol=0, atol=1e-5 * np.nanstd(ours) + 1e-7 * abs(ours))
    codes: dict[str | None, int] = {}

    def coded(column: Any) -> Any:
        values, index = cells.distinct(column)
        keys = (None if value is None else class_key(value) for value in values)
        return np.array([codes.setdefault(key, len(codes)) for key in keys])[index]

    return np.asarray(coded(first) != coded(second))
