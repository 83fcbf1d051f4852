"""One Python file that predicts as a selection or a cascade does, and needs only numpy."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Iterator
from pprint import pformat
from typing import Any

from prune_cli.core import arithmetic
from prune_cli.core.cascade import Cascade
from prune_cli.core.rules import RULES
from prune_cli.core.selection import Selection
from prune_cli.core.serving import (
    answer_cascades,
    answers,
    branches,
    ensembles,
    estimators,
    outputs,
    rows,
    shared_steps,
)
from prune_cli.core.task import get_task

# Each imports only numpy, the standard library and those before it.
_MODULES = (
    arithmetic,
    rows,
    estimators,
    shared_steps,
    outputs,
    ensembles,
    answers,
    answer_cascades,
    branches,
)

# Nothing of the user's enters the file but `spec`, as a literal.
_TEMPLATE = '''\
"""Predict with a {kind} of models. Written by `prune export`; it needs only numpy.

`SPEC` and `predict` are at the end. Above them is the code that measured this {kind}.
"""

{imports}

{code}


SPEC: dict[str, Any] = {{
{spec}
}}

_SERVER = {server}(SPEC, {task}(), {rule})


{predict}'''

_PREDICT_SELECTION = '''\
def predict(models: Any, X: Any, *, details: bool = False) -> Any:
    """The prediction for each row of X.

    `models` maps each name in SPEC["models"] to a fitted estimator, or to a function from rows to
    that model's raw output, of the kind that is recorded there. Boosting rounds also need
    "base_margin". With `details`, the result is a dict of the columns that `prune apply` writes.
    """
    result = _SERVER.predict(models, X)
    return result if details else result["prediction"]
'''

_PREDICT_CASCADE = '''\
def predict(
    models: Any, X: Any, *, route: Any = None, ids: Any = None, details: bool = False
) -> Any:
    """The prediction for each row of X. A model is called only on the rows that reach it.

    `models` maps each name in SPEC["models"] to a fitted estimator, or to a function from rows to
    that model's raw output, of the kind that is recorded there. A model that gives answers returns
    a list of them, or {"answer": [...], "confidence": [...]}.

    A routed cascade needs `route`, each row's value of the column SPEC["route_by"]. Random mixing
    draws a row's branch from its entry in `ids`, or else from the row itself. With `details`, the
    result is a dict of the columns that `prune apply` writes.
    """
    result = _SERVER.predict(models, X, route, ids)
    return result if details else result["prediction"]
'''


def serving_source(selection: Selection) -> str:
    task = type(get_task(selection.task).arithmetic)
    rule = RULES[selection.combine].function
    imports, code = zip(*map(_imports_and_code, _MODULES), strict=True)
    entries = (_entry(key, value) for key, value in selection.serving_spec().items())
    return _TEMPLATE.format(
        kind=selection.kind,
        imports="\n".join(dict.fromkeys(line for lines in imports for line in lines)),
        code="\n\n\n".join([*code, *_defined_elsewhere(*reversed(task.__mro__), rule)]),
        spec="\n".join(entries).encode("ascii", "backslashreplace").decode(),
        server=selection.server.__name__,
        task=task.__name__,
        rule=rule.__name__,
        predict=_PREDICT_CASCADE if isinstance(selection, Cascade) else _PREDICT_SELECTION,
    )


def _imports_and_code(module: Any) -> tuple[list[str], str]:
    """A module's imports of other packages, and all that follows its imports."""
    source = inspect.getsource(module)
    nodes = [n for n in ast.parse(source).body if isinstance(n, ast.Import | ast.ImportFrom)]
    imports = [line for line in map(ast.unparse, nodes) if "prune_cli" not in line]
    code = source.split("\n")[nodes[-1].end_lineno :]
    return imports, "\n".join(code).strip()


def _defined_elsewhere(*definitions: Any) -> Iterator[str]:
    """The source of a task or a rule that was added from outside the package."""
    for definition in definitions:
        if definition.__module__ not in (arithmetic.__name__, "abc", "builtins"):
            yield textwrap.dedent(inspect.getsource(definition)).strip()


def _entry(key: str, value: object) -> str:
    """A list of records has a line or a few for each."""
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return f"    {key!r}: {value!r},"
    records = (pformat(item, width=90, compact=True, sort_dicts=False) + "," for item in value)
    lines = "\n".join(records).replace("\n", "\n        ")
    return f"    {key!r}: [\n        {lines}\n    ],"
