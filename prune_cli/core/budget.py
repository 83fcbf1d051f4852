"""What a selection may spend."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prune_cli.core.arrays import Array, ratio
from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.core.names import describe_spellings, spelled_alike
from prune_cli.core.settings import Settings


@dataclass(frozen=True, eq=False)
class Budget:
    """At most ``size`` models (just that many if ``exact``) that cost ``max_cost`` at most.

    ``unlimited`` says that the user set no limit at all. ``others`` holds further costs, each
    with its limit.
    """

    size: int
    exact: bool
    costs: Array
    max_cost: float = math.inf
    unlimited: bool = False
    others: tuple[tuple[Array, float], ...] = ()

    @classmethod
    def of(cls, settings: Settings, models: Sequence[str]) -> Budget:
        size = min(settings.size or settings.max_size or len(models), len(models))
        costs = np.zeros(len(models))
        if settings.costs is not None:
            costs = per_model(settings.costs, models, "cost")
        limit = math.inf if settings.max_cost is None else settings.max_cost
        others = tuple((per_model(o.costs, models, o.name), o.max_cost) for o in settings.limits)
        unlimited = not (settings.size or settings.max_size or others) and settings.max_cost is None
        budget = cls(size, settings.size is not None, costs, limit, unlimited, others)
        count = size if budget.exact else 1
        for own, most in budget.limits:
            if not cls(size, budget.exact, own, most).is_feasible:
                cheapest = f"the {count} cheapest models cost"
                if count == 1:
                    cheapest = f"the cheapest model, {models[int(own.argmin())]!r}, costs"
                raise OptionError(
                    f"Nothing fits --max-cost {most:g}: {cheapest} {np.sort(own)[:count].sum():g}."
                )
        if not budget.is_feasible:
            raise OptionError(f"Found no {count} of the models within all the limits at once.")
        return budget

    @cached_property
    def limits(self) -> list[tuple[Array, float]]:
        """Each cost that has a limit, with that limit."""
        return [pair for pair in ((self.costs, self.max_cost), *self.others) if pair[1] < math.inf]

    @property
    def binds(self) -> bool:
        """Whether the whole pool would break a cost limit."""
        return not self.affords(np.ones(len(self.costs), bool))

    @cached_property
    def prices(self) -> Array:
        """One cost for each model, from 0 to 1. Several costs count by their share of a limit."""
        prices = self.costs
        if self.others:
            prices = np.sum([ratio(costs, limit, costs * 1e9) for costs, limit in self.limits], 0)
        return np.asarray(prices / (prices.max() or 1))

    @property
    def is_feasible(self) -> bool:
        return bool(self.additions(np.zeros(len(self.costs), bool)).any())

    @property
    def most_models(self) -> int:
        """How many models it can buy, taking the cheapest."""
        if self.exact:
            return self.size
        order = np.argsort(self.prices, kind="stable")
        fits = self.fits(lambda costs: costs[order].cumsum())
        return max(1, min(self.size, int(np.count_nonzero(fits))))

    def or_default(self) -> Budget:
        """For methods that cannot find a size themselves: with no limit set, the usual size."""
        return replace(self, size=usual_size(len(self.costs))) if self.unlimited else self

    def among(self, models: Array) -> Budget:
        """The same limits for a pool of only these models."""
        others = tuple((costs[models], limit) for costs, limit in self.others)
        size = min(self.size, len(models))
        return replace(self, size=size, costs=self.costs[models], others=others)

    def affords(self, kept: Array) -> Array:
        """Whether a mask of models, or each row of several, is within the cost limits."""
        return self.fits(lambda costs: kept @ costs, kept.shape[:-1])

    def allows(self, kept: Array) -> bool:
        """Whether a mask of models is a valid answer."""
        count = np.count_nonzero(kept)
        right_size = count == self.size if self.exact else 0 < count <= self.size
        return bool(right_size and self.affords(kept))

    def additions(self, kept: Array) -> Array:
        """The models that could join a mask of models and still lead to a valid answer."""
        room = self.size - np.count_nonzero(kept)
        if room <= 0:
            return np.zeros_like(kept)
        if not self.limits:
            return ~kept
        if not self.exact or room == 1:
            return np.asarray(~kept & self.fits(lambda costs: kept @ costs + costs))
        # The rest of an exact size must be filled, at best with the cheapest models left.
        left = np.flatnonzero(~kept)
        cheapest = left[np.argsort(self.prices[left], kind="stable")[:room]]
        last = np.arange(len(kept))
        last[cheapest] = cheapest[-1]
        fits = self.fits(lambda costs: kept @ costs + costs[cheapest[:-1]].sum() + costs[last])
        return np.asarray(~kept & fits)

    def cost_over_limit(self, model: int) -> float:
        """The cost by which one model alone breaks a limit."""
        return next(float(costs[model]) for costs, limit in self.limits if costs[model] > limit)

    def swaps(self, kept: Array) -> Array:
        """Whether each of the ``kept`` positions could give way to each model."""
        shape = len(kept), len(self.costs)
        return self.fits(lambda costs: costs[kept].sum() - costs[kept, None] + costs, shape)

    def fits(self, spent: Callable[[Array], Array], shape: tuple[int, ...] | None = None) -> Array:
        """Where what is ``spent`` of every cost is within its limit, give or take rounding."""
        fits = np.ones(self.costs.shape if shape is None else shape, bool)
        for costs, limit in self.limits:
            fits &= spent(costs) <= limit * (1 + 1e-9)
        return fits

    def fill(self, preferred: Iterable[int]) -> Array:
        """The mask that takes models in this order, passing over those that do not fit."""
        kept = np.zeros(len(self.costs), bool)
        if not self.limits:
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
