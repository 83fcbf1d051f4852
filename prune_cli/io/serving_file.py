"""One Python file that predicts as a selection or a cascade does, and needs only numpy."""

from __future__ import annotations

import ast
import inspect
import re
from pprint import pformat

from prune_cli.core import serving
from prune_cli.core.selection import Selection

# Nothing of the user's enters the file but `spec`, as a literal.
_TEMPLATE = '''\
"""Predict with a {kind} of models. Written by `prune export`; it needs only numpy."""

from __future__ import annotations

from typing import Any

import numpy as np

SPEC: dict[str, Any] = {{
{spec}
}}


def predict(models: Any, X: Any, *, details: bool = False) -> Any:
    """The prediction for each row of X.

    `models` maps each name in SPEC["models"] to a function from rows to that model's outputs, of
    the kind recorded there, with a column for each of SPEC["classes"] in that order. Boosting
    rounds also need "base_margin". With `details`, the result is a dict of the columns that
    `prune apply` writes.
    """
    result = run_{kind}(SPEC, models, X)
    return result if details else result["prediction"]


{functions}
'''


def serving_source(selection: Selection) -> str:
    entries = (_entry(key, value) for key, value in selection.serving_spec().items())
    return _TEMPLATE.format(
        kind=selection.kind,
        spec="\n".join(entries).encode("ascii", "backslashreplace").decode(),
        functions="\n\n\n".join(_functions(f"run_{selection.kind}")),
    )


def _entry(key: str, value: object) -> str:
    """A list of records has a line or a few for each."""
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return f"    {key!r}: {value!r},"
    records = (pformat(item, width=90, compact=True, sort_dicts=False) + "," for item in value)
    lines = "\n".join(records).replace("\n", "\n        ")
    return f"    {key!r}: [\n        {lines}\n    ],"


def _functions(entry: str) -> list[str]:
    """The source of one function of `serving`, and of those that it calls."""
    source = inspect.getsource(serving)
    defined = {
        node.name: ast.get_source_segment(source, node) or ""
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef)
    }
    needed = [entry]
    for name in needed:
        needed += sorted({*re.findall(r"(\w+)\(", defined[name])} & defined.keys() - {*needed})
    return [text for name, text in defined.items() if name in needed]
