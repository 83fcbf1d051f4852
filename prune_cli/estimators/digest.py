"""A short digest of a fitted model, the same in every process and after pickling.

A hash of the pickle would not do: it varies with padding bytes and with which objects are shared.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

LENGTH = 6

# Parameters that people change on a fitted model, and that do not change what it predicts.
_INCIDENTAL = ("n_jobs", "verbose", "warm_start", "memory")


def digest(model: Any) -> str:
    state = hashlib.sha256()
    for piece in _pieces(model, ()):
        state.update(piece)
    return state.hexdigest()[:LENGTH]


def _pieces(value: Any, parents: tuple[int, ...]) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield value.tobytes()
    elif isinstance(value, str | int | float | np.generic):
        yield str(value).encode(errors="replace")
    elif id(value) not in parents:
        for part in _parts(value):
            yield from _pieces(part, (*parents, id(value)))


def _parts(value: Any) -> list[Any]:
    """What was learned, without caches and handles. A wrapper counts as its booster."""
    if isinstance(value, np.ndarray):
        fields = value.dtype.names
        return [value[name] for name in fields] if fields else list(value.ravel().tolist())
    if isinstance(value, list | tuple | dict):
        return list(value.values() if isinstance(value, dict) else value)
    if isinstance(value, type):
        return []
    if hasattr(value, "save_raw"):
        return [json.dumps(json.loads(value.save_raw("json"))["learner"]["gradient_booster"])]
    if hasattr(value, "model_to_string"):
        lines = value.model_to_string().splitlines()
        return [line for line in lines if line.startswith(("leaf_value=", "threshold="))]
    if hasattr(value, "get_leaf_values"):
        return [value.get_leaf_values()]
    if hasattr(value, "node_count"):
        return [value.feature, value.threshold, value.value]
    state = getattr(value, "__dict__", {})
    if "_Booster" in state:
        return [state["_Booster"]]
    if not (hasattr(value, "get_params") or type(value).__module__.startswith("sklearn.")):
        return []
    return [state[name] for name in sorted(state) if name not in _INCIDENTAL]
