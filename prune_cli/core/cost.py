"""What running a set of models costs for each sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prune_cli.core.arrays import Array, ratio
from prune_cli.core.batch import Batch
from prune_cli.core.caching import unlocked_property
from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.core.names import describe_spellings, spelled_alike
from prune_cli.core.settings import Settings

# The row of a costs table for what `predict` itself spends on each model that it runs.
POOLING = "(pooling)"


def share_of_calls(share_of_rows: Array, serving_batch: int) -> Array:
    """The share of batches that hold at least one of the rows, if rows come in random order."""
    return np.asarray(1 - (1 - np.clip(share_of_rows, 0, 1)) ** serving_batch)


@dataclass(frozen=True, eq=False)
class Cost:
    """The costs of a pool's models, and after them those of any steps that they share.

    A model with ``per_call=100`` and ``per_row=2`` costs a sample 100 / 32 + 2 in batches of 32.
    If only one row in ten reaches it, nearly every batch still pays for the whole call.

    Attributes
    ----------
    per_row, per_call : (n_models + n_steps,)
    needs : (n_models, n_steps), whether a model needs a step
        A step is paid once, however many of the models that run need it.
    serving_batch : the rows in one call
    by_sample : whether `Batch.costs` says what each model costs on each sample
        The models' ``per_row`` is then their mean.
    """

    per_row: Array
    per_call: Array
    needs: Array
    serving_batch: int = 1
    by_sample: bool = False

    @classmethod
    def constant(cls, costs: Array, *, by_sample: bool = False) -> Cost:
        """One number for each model, and nothing shared."""
        nothing_shared = np.zeros((len(costs), 0), bool)
        return cls(costs, np.zeros(len(costs)), nothing_shared, by_sample=by_sample)

    @classmethod
    def from_tables(
        cls,
        models: Sequence[str],
        per_row: Mapping[str, float],
        per_call: Mapping[str, float] | None = None,
        needs: Mapping[str, Sequence[str]] | None = None,
        serving_batch: int = 1,
        what: str = "cost",
    ) -> Cost:
        """From the columns of a costs table, each by the name of a model or of a shared step."""
        needed = [(needs or {}).get(name, ()) for name in models]
        steps = list(dict.fromkeys(step for own in needed for step in own))
        for name, own in zip(models, needed, strict=True):
            if unknown := [step for step in own if step not in per_row or step in models]:
                raise InputError(
                    f"Model {name!r} needs {examples(unknown)}, which is no shared step of the "
                    "costs. Give each step a row of its own."
                )

        def column(values: Mapping[str, float]) -> Array:
            costs = per_model(values, [*models, *steps], what)
            if POOLING in values:
                costs[: len(models)] += per_model(values, [POOLING], what)
            return costs

        rows = column(per_row)
        calls = np.zeros(len(rows)) if per_call is None else column(per_call)
        uses = np.array([[step in own for step in steps] for own in needed], bool)
        return cls(rows, calls, uses.reshape(len(models), len(steps)), serving_batch)

    @classmethod
    def of(
        cls, settings: Settings, models: Sequence[str], sample_means: Array | None = None
    ) -> Cost | None:
        """The costs that the settings give, or else the pool's own column, if there is either."""
        if settings.serving_batch is not None and settings.call_costs is None:
            raise OptionError(
                "--serving-batch needs a cost for each call: give --costs a table with the columns "
                "per_call and per_row, as `prune extract --write-costs` writes."
            )
        if settings.costs is not None:
            tables = settings.costs, settings.call_costs, settings.needs
            return cls.from_tables(models, *tables, settings.serving_batch or 1)
        return None if sample_means is None else cls.constant(sample_means, by_sample=True)

    @property
    def n_models(self) -> int:
        return len(self.needs)

    @cached_property
    def _in_full_batches(self) -> Array:
        """What each model and step costs a sample when every row reaches it."""
        return np.asarray(self.per_row + self.per_call / self.serving_batch)

    @cached_property
    def alone(self) -> Array:
        """What each model costs a sample if it is the only one, with the steps that it needs."""
        return self.with_each(np.zeros(self.n_models, bool))

    def among(self, models: Array) -> Cost:
        """The costs of a pool of only these models."""
        kept = np.concatenate([models, np.arange(self.n_models, len(self.per_row))]).astype(np.intp)
        per_row, per_call = self.per_row[kept], self.per_call[kept]
        return replace(self, per_row=per_row, per_call=per_call, needs=self.needs[models])

    def _with_steps(self, kept: Array) -> Array:
        """Masks of models, (..., n_models), extended by the steps that they need."""
        if not self.needs.size:
            return kept
        kept = kept.astype(bool, copy=False)
        return np.concatenate([kept, kept @ self.needs], axis=-1)

    def total(self, kept: Array) -> Array:
        """What a sample costs if all of a mask of models run on it, for each mask."""
        return np.asarray(self._with_steps(kept) @ self._in_full_batches)

    def with_each(self, kept: Array) -> Array:
        """The `total` if each model in turn joined a mask that lacks it, (..., n_models)."""
        own, steps = np.split(self._in_full_batches, [self.n_models])
        totals = self.total(kept)[..., None] + own
        if steps.size:
            unpaid = ~self._with_steps(kept)[..., self.n_models :]
            totals = totals + (unpaid * steps) @ self.needs.T
        return np.asarray(totals)

    def of_paths(self, paths: Array, shares: Array) -> Array:
        """What a sample costs on each path through a predictor.

        ``paths`` is (n_paths, n_models), the models that run, and ``shares`` the share of the
        samples that take each. A call's cost is split among the rows that it serves.
        """
        runs = self._with_steps(paths)
        reach = shares @ runs
        # A model that no sample reached costs a whole call to the first that does.
        calls = share_of_calls(reach, self.serving_batch) / self.serving_batch
        return np.asarray(runs @ (self.per_row + self.per_call * ratio(calls, reach, 1.0)))

    def beyond_means(self, paths: Array, path: Array, batch: Batch) -> Array:
        """What each sample costs more than `of_paths` says, where costs vary by sample."""
        if not self.by_sample:
            return np.zeros(len(batch))
        assert batch.costs is not None
        used = np.flatnonzero(paths.any(axis=0))
        excess = batch.costs[used] - self.per_row[used, None]
        return np.asarray(np.einsum("nm,mn->n", paths[:, used][path], excess))

    def of_stages(
        self, order: Sequence[int], depths: Sequence[int], sample_costs: Array | None = None
    ) -> StageCosts:
        """What each exit adds, for a cascade that runs ``order`` up to each of these depths.

        ``sample_costs`` is (n_models, n_samples), for costs that vary by sample.
        """
        # Which of the order's models have run by each exit, (n_exits, len(order)).
        has_run = np.arange(len(order)) < np.array(depths)[:, None]
        if self.by_sample:
            assert sample_costs is not None
            # A product is several times faster than a cumulative sum down the first axis.
            by_exit = has_run.astype(np.float64) @ sample_costs[list(order)]
            return StageCosts(by_exit, np.zeros(len(depths)))
        ran = np.zeros((len(depths), self.n_models), bool)
        ran[:, list(order)] = has_run
        runs = self._with_steps(ran)
        if self.serving_batch == 1:
            return StageCosts((runs @ self._in_full_batches)[:, None], np.zeros(len(depths)))
        calls = np.diff(runs @ self.per_call, prepend=0)
        return StageCosts((runs @ self.per_row)[:, None], calls, self.serving_batch)


@dataclass(frozen=True, eq=False)
class StageCosts:
    """The costs along one cascade, in the form that a search for thresholds needs.

    Attributes
    ----------
    rows : (n_exits, 1) or (n_exits, n_samples), what a sample itself has cost by each exit
    calls : (n_exits,), what each exit adds for every batch of which any row reaches it
    """

    rows: Array
    calls: Array
    serving_batch: int = 1

    @unlocked_property
    def has_calls(self) -> bool:
        return bool(self.calls.any())

    def of_calls(self, reach: Array) -> Array:
        """The calls' cost per sample, given the share that reaches each exit, (..., n_exits)."""
        if not self.has_calls:
            return np.zeros(reach.shape[:-1])
        calls = share_of_calls(reach, self.serving_batch) @ self.calls
        return np.asarray(calls / self.serving_batch)

    def marginal_calls(self, reach: Array) -> Array:
        """What one more row adds to each exit's calls: all, if it is alone in its batch there."""
        return np.asarray(self.calls * (1 - reach) ** (self.serving_batch - 1))


def per_model(values: Mapping[str, float], models: Sequence[str], what: str) -> Array:
    """A cost or a weight for each model, in the pool's order."""
    if missing := [name for name in models if name not in values]:
        alike = [group for group in spelled_alike([*missing, *values]) if group[0] in missing]
        hint = f"\nThese are spelled differently: {describe_spellings(alike)}." if alike else ""
        raise InputError(f"No {what} is given for model {examples(missing)}.{hint}")
    for name in models:
        if not 0 <= values[name] < 1e150:
            raise InputError(f"Model {name!r} has {what} {values[name]}; it must be 0 or more.")
    return np.array([values[name] for name in models], dtype=np.float64)


def unused_rows(settings: Settings, models: Sequence[str]) -> list[str]:
    """The rows of the costs that are neither a model of the pool nor a step that one needs."""
    used = used_rows(settings, models)
    return [name for name in settings.costs or () if name not in used]


def used_rows(settings: Settings, models: Sequence[str]) -> set[str]:
    needs = settings.needs or {}
    return {POOLING, *models, *(step for name in models for step in needs.get(name, ()))}


def without_unused_rows(settings: Settings, models: Sequence[str]) -> Settings:
    """The settings as a document records them. It must not name models outside its pool."""
    used = used_rows(settings, models)

    def own(table: Mapping[str, Any] | None) -> Any:
        return None if table is None else {key: table[key] for key in table if key in used}

    return replace(
        settings,
        costs=own(settings.costs),
        call_costs=own(settings.call_costs),
        needs=own(settings.needs),
        limits=tuple(replace(limit, costs=own(limit.costs)) for limit in settings.limits),
    )
