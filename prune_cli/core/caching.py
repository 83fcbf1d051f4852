"""A cached property that threads do not wait for."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def unlocked_property(function: Callable[[Any], T]) -> functools.cached_property[T]:
    """`functools.cached_property` as from Python 3.12.

    In 3.11 all instances share one lock, so threads would score their batches in turn.
    """
    cached = functools.cached_property(function)
    vars(cached)["lock"] = contextlib.nullcontext()
    return cached
