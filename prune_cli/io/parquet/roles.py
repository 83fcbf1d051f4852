"""Which columns of a table are models, and which describe the samples."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.core.names import find_name
from prune_cli.core.source import ReadOptions

RESERVED = ("label", "id", "weight", "fold", "base_margin")
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class Roles:
    """The column that plays each part, and the ``others``, which may be models."""

    label: str | None
    id: str | None
    weight: str | None
    fold: str | None
    base_margin: str | None
    others: tuple[str, ...]


def find_roles(
    schema: Any, options: ReadOptions, inherited: ReadOptions, where: str, keys: Sequence[str] = ()
) -> Roles:
    """Assign the columns. ``inherited`` names count only if the table has such a column.

    ``keys`` are the columns that come from ``key=value`` folders; none of them is a model.
    """
    names = [*schema.names, *(key for key in keys if key not in schema.names)]
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{where}: more than one column is called {examples(repeated)}.")
    roles: dict[str, str | None] = {}
    for role in RESERVED:
        asked, earlier = (getattr(o, f"{role}_column", None) for o in (options, inherited))
        wanted = asked or (earlier if earlier in names else role)
        exact = wanted in names and wanted in (asked, earlier)
        roles[role] = wanted if exact else find_name(names, wanted, where)
        if asked and roles[role] is None:
            raise OptionError(
                f"{where}: no column {asked!r} for --{role}-column. It has {examples(names, 8)}."
            )
    index = _pandas_index(schema)
    taken = {*roles.values(), *index, *keys}
    named_index = [n for n in index if n not in roles.values() and not _INDEX.fullmatch(n)]
    if roles["id"] is None and len(named_index) == 1:
        roles["id"] = named_index[0]
    others = (n for n in schema.names if n not in taken and n.strip().lower() not in RESERVED)
    return Roles(**roles, others=tuple(others))


def filter_models(names: Sequence[str], options: ReadOptions, where: str) -> list[str]:
    """The names that pass ``--models`` and ``--exclude``."""

    def matching(globs: Sequence[str], flag: str) -> set[str]:
        matched: set[str] = set()
        for glob in globs:
            found = [glob] if glob in names else [n for n in names if fnmatchcase(n, glob)]
            if not found and "," in glob:
                found = list(matching([piece.strip() for piece in glob.split(",")], flag))
            if not found:
                raise OptionError(
                    f"{where}: {flag} {glob!r} matches nothing. The models are {examples(names)}."
                )
            matched.update(found)
        return matched

    wanted = matching(options.models, "--models") if options.models else set(names)
    wanted -= matching(options.exclude, "--exclude")
    return [name for name in names if name in wanted]


def _pandas_index(schema: Any) -> list[str]:
    listed: list[Any] = []
    with suppress(KeyError, TypeError, ValueError):
        listed = list(json.loads(schema.metadata[b"pandas"])["index_columns"])
    return [name for name in schema.names if name in listed or _INDEX.fullmatch(name)]
