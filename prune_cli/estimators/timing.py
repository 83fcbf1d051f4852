"""Time each model at several batch sizes, and fit a cost per call and a cost per row."""

from __future__ import annotations

import os
import platform
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy.optimize import nnls
from scipy.stats import trim_mean

from prune_cli.core.arrays import Array
from prune_cli.core.cascade import Cascade, Stage
from prune_cli.core.cost import POOLING
from prune_cli.core.selection import Selection, WeightedModel
from prune_cli.core.serving.estimators import estimator_output
from prune_cli.estimators.ensemble import Ensemble
from prune_cli.estimators.families.base import Boosting, Combination, Family
from prune_cli.estimators.families.model_dict import for_each_model
from prune_cli.estimators.feature_table import FeatureTable

BATCH_SIZES = (1, 8, 32, 256, 1000)
# Every model is timed once in each round. Beyond the fewest rounds, they go on for a few seconds,
# because the speed of a shared machine changes from one second to the next.
FEWEST_ROUNDS, MOST_ROUNDS = 7, 100
SECONDS_IN_ALL = 5.0
# A slow model sits out the later rounds once it has taken this many seconds.
SECONDS_PER_MODEL = 2.0
# The share of the slowest and of the quickest times that a mean leaves out.
TRIMMED = 0.15

Clock = Callable[[], float]


@dataclass(frozen=True)
class MeasuredCost:
    """One row of a costs table, in microseconds.

    Attributes
    ----------
    needs : the shared steps that a model uses, whose time is not part of its own
    fit_error : the largest gap between the line and a measured time, as a share of that time
    """

    model: str
    per_call: float
    per_row: float
    needs: tuple[str, ...]
    fit_error: float


def fit_line(sizes: Sequence[int], times: Array) -> tuple[float, float, float]:
    """The cost per call and per row, neither negative, and the largest relative error.

    The relative errors are what is minimized. Plain least squares would fit the largest batch
    and ignore single rows, whose times are a thousand times smaller.

    >>> [round(value, 6) for value in fit_line([1, 10, 100], np.array([52.0, 70.0, 250.0]))]
    [50.0, 2.0, 0.0]
    """
    measured = times > 0
    if not measured.any():
        return 0.0, 0.0, 0.0
    design = np.column_stack([np.ones(len(sizes)), sizes])[measured] / times[measured, None]
    line, _ = nnls(design, np.ones(len(design)))
    return float(line[0]), float(line[1]), float(np.abs(design @ line - 1).max())


@dataclass(frozen=True)
class Work:
    """Something to time: a model, a shared step or the pooling.

    Attributes
    ----------
    calls : one for each batch size
    needs : the shared steps that come first, whose time is not part of these calls
    share : the part of a call's time that is charged, if it does the work for several models
    """

    name: str
    calls: Sequence[Callable[[], Any]]
    needs: tuple[str, ...] = ()
    share: float = 1.0

    def warmed_up(self) -> Work:
        """Make each call once. This is also where a model fails if it cannot use the samples."""
        for call in self.calls:
            call()
        return self


@dataclass(frozen=True)
class Timer:
    """``clock`` gives the time in seconds."""

    sizes: Sequence[int]
    clock: Clock

    def times(self, works: Sequence[Work]) -> list[Array]:
        """For each work, the typical microseconds of a call at each batch size.

        The works take turns, as they do when they are served. A model that is called over and
        over stays in the processor's caches, and can seem twice as quick as it will be.
        """
        runs: list[list[Array]] = [[] for _ in works]
        spent = np.zeros(len(works))
        for finished in range(MOST_ROUNDS):
            if finished >= FEWEST_ROUNDS and spent.sum() >= SECONDS_IN_ALL:
                break
            taking_part = np.flatnonzero(spent < SECONDS_PER_MODEL).tolist()
            # The last round's large batches have emptied the caches, which small ones would not do.
            for place in taking_part:
                works[place].calls[0]()
            seconds = np.zeros((len(works), len(self.sizes)))
            for size, place in product(range(len(self.sizes)), taking_part):
                seconds[place, size] = self._seconds(works[place].calls[size])
            for place in taking_part:
                runs[place].append(seconds[place])
            spent += seconds.sum(axis=1)
        return [1e6 * trim_mean(own, TRIMMED) for own in runs]

    def rows(self, works: Sequence[Work]) -> list[MeasuredCost]:
        timed = zip(works, self.times(works), strict=True)
        return [self.row(work.name, work.share * times, work.needs) for work, times in timed]

    def row(self, name: str, times: Array, needs: Sequence[str] = ()) -> MeasuredCost:
        per_call, per_row, error = fit_line(self.sizes, times)
        return MeasuredCost(name, per_call, per_row, tuple(needs), error)

    def batches(self, features: FeatureTable) -> list[Any]:
        """Samples for each batch size. A short table is repeated."""
        return [features.rows(np.arange(size) % len(features)) for size in self.sizes]

    def _seconds(self, call: Callable[[], Any]) -> float:
        start = self.clock()
        call()
        return self.clock() - start


def time_members(ensemble: Ensemble, features: FeatureTable, timer: Timer) -> list[MeasuredCost]:
    """A row for each member, then for each shared step, and last for pooling their outputs."""
    samples = next(iter(features.X.tables.values())) if ensemble.models else features
    pooling = _pooling(ensemble.family, timer.batches(samples))
    if ensemble.models:
        works = _whole_models(ensemble, features.X.tables, timer)
        with samples.given_to("A model"):
            return timer.rows([*works, pooling])
    with features.given_to(ensemble.name):
        return _members(ensemble, features, timer, pooling)


def _members(
    ensemble: Ensemble, features: FeatureTable, timer: Timer, pooling: Work
) -> list[MeasuredCost]:
    """The members of one ensemble, which all need the steps that come before it."""
    batches, steps = timer.batches(features), []
    if ensemble.steps:
        calls = [partial(ensemble.transform, X) for X in batches]
        steps.append(Work("preprocessing", calls).warmed_up())
        batches = list(map(ensemble.transform, batches))
    needs = tuple(step.name for step in steps)

    family = ensemble.family
    if isinstance(family, Boosting):
        booster, each_round = _boosting_times(family, len(ensemble.names), batches, timer)
        row = timer.row("", each_round, [*needs, "booster"])
        rounds = [replace(row, model=name) for name in ensemble.names]
        *shared, pooled = timer.rows([*steps, pooling])
        return [*rounds, *shared, timer.row("booster", booster), pooled]

    by_member = zip(*map(family.member_calls, batches), strict=True)
    members = [
        Work(name, calls, needs).warmed_up()
        for name, calls in zip(ensemble.names, by_member, strict=True)
    ]
    return timer.rows([*members, *steps, pooling])


def _boosting_times(
    family: Boosting, n_rounds: int, batches: Sequence[Any], timer: Timer
) -> tuple[Array, Array]:
    """The time of calling a booster at all, and that of each of its rounds, by batch size.

    A round cannot be called by itself. Each costs an equal share of what all but one add.
    """
    works = []
    for model in (family.model, family.keep(Combination({0: 1.0}, "sum"))):
        calls = [partial(type(family)(model).predict, model, X) for X in batches]
        works.append(Work("booster", calls).warmed_up())
    whole, single = timer.times(works)
    each_round = np.maximum(whole - single, 0) / max(1, n_rounds - 1)
    return np.maximum(single - each_round, 0), each_round


def _whole_models(
    ensemble: Ensemble, tables: Mapping[str, FeatureTable], timer: Timer
) -> list[Work]:
    """The models of a dict. Pipelines that begin with the same fitted steps share those."""
    prefixes = {name: _prefixes(model.steps) for name, model in ensemble.models.items()}
    given = {str(name): model for name, model in ensemble.original.items()}
    users = Counter(prefix for own in prefixes.values() for prefix in own)
    steps: dict[tuple[str, ...], Work] = {}

    def prepare(name: str) -> Work:
        model, batches = ensemble.models[name], timer.batches(tables[name])
        shared = [prefix for prefix in prefixes[name] if users[prefix] > 1]
        with tables[name].given_to(model.name):
            for prefix, step in zip(shared, model.steps, strict=False):
                if prefix not in steps:
                    taken = {*ensemble.names, *(work.name for work in steps.values())}
                    calls = [partial(step.transform, X) for X in batches]
                    steps[prefix] = Work(_step_name(step, taken), calls).warmed_up()
                batches = list(map(step.transform, batches))
            kind = _kind(model)
            if shared:
                rest = replace(model, steps=model.steps[len(shared) :])
                calls = [partial(_predict_after_steps, rest, kind, X) for X in batches]
            else:
                calls = [partial(estimator_output, name, given[name], kind, X) for X in batches]
            needs = tuple(steps[prefix].name for prefix in shared)
            return Work(name, calls, needs).warmed_up()

    return [*for_each_model(ensemble.models, prepare).values(), *steps.values()]


def _kind(model: Ensemble) -> str:
    """Which output `predict` will ask the model for. It is timed through the same call."""
    return "probabilities" if hasattr(model.model, "predict_proba") else "values"


def _predict_after_steps(model: Ensemble, kind: str, X: Any) -> Any:
    return estimator_output(model.name, model.family.model, kind, model.transform(X))


def _prefixes(steps: Sequence[Any]) -> list[tuple[str, ...]]:
    """What identifies each step's work: its fitted state, and that of the steps before it."""
    keys = []
    for step in steps:
        try:
            keys.append(str(joblib.hash(step)))
        except Exception:
            # What cannot be pickled is shared only if it is the very same object.
            keys.append(str(id(step)))
    return [tuple(keys[: length + 1]) for length in range(len(keys))]


def _step_name(step: Any, taken: set[str]) -> str:
    name = kind = type(step).__name__
    count = 1
    while name in taken:
        count += 1
        name = f"{kind}_{count}"
    return name


def _pooling(family: Family, batches: Sequence[Any]) -> Work:
    """What `predict` itself spends on each model, timed on models that do no work.

    For classes that is a stage of a cascade, which also takes the undecided rows out of the batch.
    So that it has to, the second row of each batch is decided at once, and no other.
    """
    task, names = family.task, ("first", "second")
    kind = "probabilities" if task.arithmetic.probabilistic else "values"
    fields: dict[str, Any] = {
        "task": task.name,
        "models": tuple(WeightedModel(name, 0.5, kind=kind) for name in names),
        "classes": tuple(range(family.n_outputs)) if task.arithmetic.probabilistic else (),
    }
    n_rows = max(X.shape[0] for X in batches)
    outputs = np.full((n_rows, family.n_outputs), 1 / family.n_outputs)
    document = Selection(combine="mean", **fields)
    if task.sums_to_one:
        outputs[1] = np.arange(family.n_outputs) == 0
        stages = Stage((1.0,), None, 1.0), Stage((0.5, 0.5), None, 0.0)
        document = Cascade(combine="stack", floor=1e-3, stages=stages, mean_cost=0, **fields)
    models = dict.fromkeys(names, lambda X: outputs[: X.shape[0]])
    calls = [partial(document.predict, models, X) for X in batches]
    return Work(POOLING, calls, share=1 / len(names)).warmed_up()


def describe_machine() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        if found := re.search(r"(?m)^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text()):
            processor = found[1]
    software = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {os.cpu_count()} CPUs, {software}"
