"""What a selection may spend."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.core.names import describe_spellings, spelled_alike
from prune_cli.core.settings import Settings


@dataclass(frozen=True, eq=False)
class Budget:
    """At most ``size`` models (just that many if ``exact``) that cost ``max_cost`` at most.

    ``unlimited`` says that the user set no limit at all.
    """

    size: int
    exact: bool
    costs: Array
    max_cost: float = math.inf
    unlimited: bool = False

    @classmethod
    def of(cls, settings: Settings, models: Sequence[str]) -> Budget:
        size = min(settings.size or settings.max_size or len(models), len(models))
        costs = np.zeros(len(models))
        if settings.costs is not None:
            costs = per_model(settings.costs, models, "cost")
        limit = math.inf if settings.max_cost is None else settings.max_cost
        unlimited = not (settings.size or settings.max_size) and settings.max_cost is None
        budget = cls(size, settings.size is not None, costs, limit, unlimited)
        if not budget.is_feasible:
            count = size if budget.exact else 1
            cheapest = f"the {count} cheapest models cost"
            if count == 1:
                cheapest = f"the cheapest model, {models[int(costs.argmin())]!r}, costs"
            raise OptionError(
                f"Nothing fits --max-cost {limit:g}: {cheapest} {np.sort(costs)[:count].sum():g}."
            )
        return budget

    @property
    def ceiling(self) -> float:
        """The cost limit, with room for rounding in a sum of costs."""
        return self.max_cost * (1 + 1e-9)

    @property
    def is_feasible(self) -> bool:
        return bool(self.additions(np.zeros(len(self.costs), bool)).any())

    @property
    def most_models(self) -> int:
        """How many models it can buy, taking the cheapest."""
        return min(self.size, int(np.count_nonzero(np.sort(self.costs).cumsum() <= self.ceiling)))

    def or_default(self) -> Budget:
        """For methods that cannot find a size themselves: with no limit set, the usual size."""
        return replace(self, size=usual_size(len(self.costs))) if self.unlimited else self

    def allows(self, kept: Array) -> bool:
        """Whether a mask of models is a valid answer."""
        count = np.count_nonzero(kept)
        right_size = count == self.size if self.exact else 0 < count <= self.size
        return bool(right_size and self.costs[kept].sum() <= self.ceiling)

    def additions(self, kept: Array) -> Array:
        """The models that could join a mask of models and still lead to a valid answer."""
        room = self.size - np.count_nonzero(kept)
        if room <= 0:
            return np.zeros_like(kept)
        if self.max_cost == math.inf:
            return ~kept
        needed = self.costs
        if self.exact and room > 1:
            cheapest = np.sort(self.costs[~kept])[:room]
            needed = cheapest[:-1].sum() + np.maximum(self.costs, cheapest[-1])
        return np.asarray(~kept & (self.costs[kept].sum() + needed <= self.ceiling))

    def fill(self, preferred: Iterable[int]) -> Array:
        """The mask that takes models in this order, passing over those that do not fit."""
        kept = np.zeros(len(self.costs), bool)
        if self.max_cost == math.inf:
            kept[list(dict.fromkeys(preferred))[: self.size]] = True
            return kept
        allowed = self.additions(kept)
        for model in preferred:
            if allowed[model]:
                kept[model] = True
                allowed = self.additions(kept)
        return kept


def usual_size(n_models: int) -> int:
    """A quarter of the pool, but from 5 to 20 models."""
    return min(n_models, max(5, min(20, n_models // 4)))


def per_model(values: dict[str, float], models: Sequence[str], what: str) -> Array:
    """A cost or a weight for each model, in the pool's order."""
    if missing := [name for name in models if name not in values]:
        alike = [group for group in spelled_alike([*missing, *values]) if group[0] in missing]
        hint = f"\nThese are spelled differently: {describe_spellings(alike)}." if alike else ""
        raise InputError(f"No {what} is given for model {examples(missing)}.{hint}")
    for name in models:
        if not 0 <= values[name] < 1e150:
            raise InputError(f"Model {name!r} has {what} {values[name]}; it must be 0 or more.")
    return np.array([values[name] for name in models], dtype=np.float64)
