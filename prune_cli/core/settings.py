"""The parameters of a selection, as flags set them and documents record them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, get_type_hints

import msgspec
import numpy as np

from prune_cli.core.errors import OptionError, examples

DEFAULT_FOLDS = 5
MAX_FOLDS = 100
# Marks a field that documents leave out.
UNSAVED = {"saved": False}

_RANGES = {
    "size": (1, math.inf),
    "max_size": (1, math.inf),
    "max_cost": (0, math.inf),
    "serving_batch": (1, 10**9),
    "max_changes": (0, math.inf),
    "tolerance": (0, math.inf),
    "confidence": (0.5, 0.9999),
    "folds": (0, MAX_FOLDS),
    "seed": (0, math.inf),
    "steps": (1, 100_000),
    "rho": (0, 1),
    "population": (2, 10_000),
    "generations": (0, math.inf),
    "stall": (1, math.inf),
    "crossover_rate": (0, 1),
    "mutation_rate": (0, 1),
    "elite": (1, 10_000),
}


@dataclass(frozen=True)
class CostLimit:
    """A further cost of each model, and the most that the kept models may add up to."""

    name: str
    costs: dict[str, float]
    max_cost: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One field for each flag of ``prune select``, under the flag's name.

    `prune_cli.select` describes them. None means "whatever suits the pool".

    Examples
    --------
    >>> Settings(method="blend", max_size=5).folds
    5
    """

    method: str | None = None
    metric: str | None = None
    minimize: bool = False
    metric_input: str | None = None
    positive_class: str | None = None
    reference: str | None = None
    combine: str | None = None
    tune_threshold: bool = False
    equal_weights: bool = False
    folds: int = DEFAULT_FOLDS
    seed: int = 0

    size: int | None = None
    max_size: int | None = None
    costs: dict[str, float] | None = None
    cost_unit: str | None = None
    call_costs: dict[str, float] | None = None
    needs: dict[str, tuple[str, ...]] | None = None
    serving_batch: int | None = None
    max_cost: float | None = None
    limits: tuple[CostLimit, ...] = ()
    keep: tuple[str, ...] = ()
    max_changes: int | None = None
    tolerance: float | None = None
    confidence: float = 0.9

    measure: str | None = None
    pv_weights: tuple[float, ...] = (32.0, 8.0, 4.0, 2.0, 1.0)
    steps: int | None = None
    rho: float | None = None

    published: bool = False
    threshold: str | None = None
    screen: str | None = None
    guard: bool = True
    rank_by: str = "score"
    absolute_kappa: bool = False

    colorer: str = "genetic"
    population: int = 32
    generations: int = 200
    stall: int | None = None
    crossover_rate: float = 0.8
    mutation_rate: float = 0.5
    elite: int = 2

    metric_function: Callable[..., Any] | None = field(default=None, repr=False, metadata=UNSAVED)
    splitter: Any = field(default=None, repr=False, metadata=UNSAVED)
    given: frozenset[str] = field(default=frozenset(), repr=False, compare=False, metadata=UNSAVED)
    from_document: bool = field(default=False, repr=False, compare=False, metadata=UNSAVED)

    def __post_init__(self) -> None:
        if callable(function := self.metric):
            name = getattr(function, "__name__", None) or repr(function).split(" at 0x")[0]
            object.__setattr__(self, "metric_function", function)
            object.__setattr__(self, "metric", f"{function.__module__}:{name}")
        if hasattr(self.folds, "split") and not isinstance(self.folds, str):
            object.__setattr__(self, "splitter", self.folds)
            object.__setattr__(self, "folds", DEFAULT_FOLDS)
        for entry in _OPTIONS:
            object.__setattr__(self, entry.name, _typed(entry.name, getattr(self, entry.name)))
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (low <= value <= high and value != math.inf):
                bounds = f"{low} or more" if high == math.inf else f"from {low} to {high:,}"
                raise OptionError(f"--{name.replace('_', '-')} must be {bounds}, not {value}.")
        if not all(0 <= limit.max_cost < math.inf for limit in self.limits):
            raise OptionError("--max-cost must be a number of 0 or more.")
        if self.folds == 1:
            raise OptionError("--folds must be 2 or more, or 0 to leave the estimate out.")
        if self.size and self.max_size and self.size > self.max_size:
            raise OptionError(f"--size {self.size} is above --max-size {self.max_size}.")
        if self.size and self.tolerance is not None:
            raise OptionError(
                "--tolerance looks for a size, so use it with --max-size, not --size."
            )
        if not any(self.pv_weights) or not all(0 <= w < 1e100 for w in self.pv_weights):
            raise OptionError("--pv-weights must be numbers of 0 or more, not all zero.")
        if self.published and self.method not in (None, "coloring"):
            raise OptionError("--published belongs to --method coloring.")

    def updated(self, options: Mapping[str, Any]) -> Settings:
        """These settings with some fields replaced, which then count as chosen."""
        if unknown := options.keys() - {entry.name for entry in _OPTIONS}:
            raise OptionError(f"Unknown option {examples(sorted(unknown))}.")
        changes = dict(options)
        if "metric" in options:
            changes["metric_function"] = None
        if "folds" in options:
            changes["splitter"] = None
        chosen = {name for name, value in options.items() if value is not None}
        return replace(self, **changes, given=self.given | chosen)

    def chose(self, name: str) -> bool:
        """Whether the user set this field, even if to its default."""
        return name in self.given or getattr(self, name) != getattr(Settings, name)

    def generator(self, *stream: int) -> np.random.Generator:
        """Random numbers that depend on the seed and on ``stream`` alone."""
        return np.random.default_rng([self.seed, *(number + 1 for number in stream)])


_OPTIONS = [entry for entry in fields(Settings) if entry.metadata.get("saved", True)]


@cache
def _type_hints() -> dict[str, Any]:
    return get_type_hints(Settings)


def _typed(name: str, value: Any) -> Any:
    """The value in the type of its field. numpy's numbers and pandas' series are welcome."""
    if value is getattr(Settings, name):
        return value
    hint = _type_hints()[name]
    try:
        plain = _PREPARE.get(name, _plain)(value)
        if isinstance(plain, float) and plain.is_integer() and hint in (int, int | None):
            plain = int(plain)
        return msgspec.convert(plain, hint)
    except (AttributeError, TypeError, ValueError, msgspec.ValidationError) as error:
        reason = f" {error}." if isinstance(error, msgspec.ValidationError) else ""
        flag = name.replace("_", "-")
        raise OptionError(f"--{flag} must be of another type than {value!r:.60}.{reason}") from None


def _plain(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=lambda other: other.tolist())


def _as_typed(value: Any) -> str | None:
    """Numbers, as in ``threshold=0.5`` and ``screen=[20, 10]``, written as a flag has them."""
    value = _plain(value)
    if value is None or isinstance(value, str | bool):
        return None if value is None else str(value)
    numbers = map(float, value if isinstance(value, list | tuple) else [value])
    return ",".join(str(int(number) if number.is_integer() else number) for number in numbers)


def _by_model(costs: Any) -> Any:
    return None if costs is None else {str(name): _plain(cost) for name, cost in costs.items()}


def _limits(limits: Any) -> list[dict[str, Any]]:
    """They may also come as a mapping from a name to ``(costs, max_cost)``."""
    if isinstance(limits, Mapping):
        limits = [CostLimit(name, *pair) for name, pair in limits.items()]
    return [
        {"name": str(each.name), "costs": _by_model(each.costs), "max_cost": _plain(each.max_cost)}
        for each in limits
    ]


# The fields that take more than one form of a value.
_PREPARE: dict[str, Callable[[Any], Any]] = {
    "threshold": _as_typed,
    "screen": _as_typed,
    "positive_class": _as_typed,
    "keep": lambda names: [names] if isinstance(names, str) else [*map(str, names)],
    "costs": _by_model,
    "call_costs": _by_model,
    "limits": _limits,
}
