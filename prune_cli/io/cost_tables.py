"""Read a table of costs into the fields of `Settings` that hold them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from prune_cli.core.errors import OptionError
from prune_cli.core.names import find_name, name_key
from prune_cli.core.settings import CostLimit
from prune_cli.io.tables import model_values


def cost_settings(
    table: Any, where: str, columns: Sequence[str] = (), limits: Sequence[float] = ()
) -> dict[str, Any]:
    """The first of ``columns`` gives ``costs``, and each other one a further limit.

    Without ``columns`` the table must have one column of numbers, or ``per_call`` and ``per_row``.
    A column ``needs`` names each model's shared steps, with semicolons between them.
    """
    if max(len(columns), len(limits)) > 1 and len(columns) != len(limits):
        raise OptionError("For several limits, give one --cost-column for each --max-cost.")
    per_call, per_row, needs = (
        find_name(table.column_names, name, where) for name in ("per_call", "per_row", "needs")
    )
    numbers = table.drop_columns([needs] if needs else [])

    def values(column: str | None) -> dict[str, float]:
        return model_values(numbers, where, column, "--cost-column")

    found: dict[str, Any] = {}
    if per_call and not columns:
        found = {"costs": values("per_row"), "call_costs": values(per_call)}
    else:
        found["costs"] = values(columns[0] if columns else per_row)
        if unit := _unit(numbers.column_names, columns):
            found["cost_unit"] = unit
    if columns[1:]:
        found["limits"] = tuple(map(CostLimit, columns[1:], map(values, columns[1:]), limits[1:]))
    if needs:
        steps = zip(found["costs"], map(_steps, table[needs].to_pylist()), strict=True)
        found["needs"] = {name: own for name, own in steps if own} or None
    return found


def _unit(names: Sequence[str], chosen: Sequence[str]) -> str | None:
    """The name of the column of costs, such as ``latency_ms``, if it says anything."""
    candidates = chosen[:1] or [name for name in names if name_key(name) != "model"]
    if len(candidates) != 1 or name_key(candidates[0]) in ("cost", "costs", "per_row"):
        return None
    return candidates[0]


def _steps(cell: Any) -> tuple[str, ...]:
    """A Parquet file or a frame may hold a list where a CSV file holds text."""
    names = cell if isinstance(cell, list) else str("" if cell is None else cell).split(";")
    return tuple(str(name).strip() for name in names if str(name).strip())
