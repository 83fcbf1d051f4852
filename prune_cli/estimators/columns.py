"""A table's columns, by name, as the arrays that estimators take. pandas is optional."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa

from prune_cli.core.arrays import Array
from prune_cli.core.errors import InputError
from prune_cli.core.names import match_names as match_names


def has_pandas() -> bool:
    return find_spec("pandas") is not None


def worded(table: Any) -> list[str]:
    """The columns of text or of categories."""
    kinds = pa.types.is_string, pa.types.is_large_string, pa.types.is_dictionary
    return [field.name for field in table.schema if any(kind(field.type) for kind in kinds)]


def column_values(column: Any) -> Array:
    """Numbers, dates or objects, with NaN for what is missing, as pandas would read them."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    gappy = pa.types.is_boolean(kind) and column.null_count
    if gappy or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        column = column.cast(pa.float64())
    values: Array = column.to_numpy()
    return np.where(column.is_null(), np.nan, values) if values.dtype == object else values


def matrix(columns: Collection[Array]) -> Array:
    numeric = all(values.dtype.kind in "biuf" for values in columns)
    return np.column_stack([values if numeric else values.astype(object) for values in columns])


def frame(columns: Mapping[str, Array], categorical: Mapping[str, Any] | None = None) -> Any:
    """A DataFrame, or without pandas a matrix in the same order.

    ``categorical`` columns become categories, in the order given, or else sorted.
    """
    if not has_pandas():
        if categorical:
            raise InputError("the model takes pandas categories.\nRun: pip install pandas")
        return matrix(columns.values())
    import pandas

    types = {name: pandas.CategoricalDtype(order) for name, order in (categorical or {}).items()}
    return pandas.DataFrame(columns).astype(types)


def saved_order(column: Any) -> list[Any] | None:
    """A category column's values in the order in which pandas saved them."""
    if not pa.types.is_dictionary(column.type):
        return None
    return list(column.combine_chunks().dictionary.to_pylist())


def not_a_number(values: Array) -> Array:
    """The mask of the cells that hold something, but no number."""
    if values.dtype != object:
        return np.zeros(len(values), bool)
    return np.array([not _is_number(value) for value in values])


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def cell(name: str, values: Array, mask: Array) -> str:
    """The first cell of a mask, for a message."""
    row = int(mask.argmax())
    value = values[row : row + 1].tolist()[0]
    return f"column {name!r}, row {row} {'is empty' if value != value else f'holds {value!r}'}"
