"""The one table of selection methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from prune_cli.core.budget import Budget
from prune_cli.core.errors import OptionError, lookup
from prune_cli.core.metrics import Metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.settings import Settings
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.diversity.pairwise import measure_needs
from prune_cli.selectors.base import Choice, Search, Selector
from prune_cli.selectors.baselines import random, top
from prune_cli.selectors.blend import blend, blend_values
from prune_cli.selectors.coloring import coloring
from prune_cli.selectors.divp import divp
from prune_cli.selectors.drep import drep
from prune_cli.selectors.greedy import greedy
from prune_cli.selectors.information import information
from prune_cli.selectors.most_diverse import most_diverse
from prune_cli.selectors.rounds import choose_rounds
from prune_cli.selectors.search.criteria import criterion_needs
from prune_cli.selectors.training import TrainingSet

REREADS = RequiredStatistics(rereads=True)


@dataclass(frozen=True)
class Method:
    """A way to choose models.

    Attributes
    ----------
    build : makes the selector; None if it picks among ``contenders``, the first being the favorite
    measured : whether ``--measure`` applies
    classes_only : whether it needs one class a sample
    on_squared_error : whether it minimizes that, whatever the metric
    """

    build: Callable[[Predictions, Settings, Metric], Selector] | None
    measured: bool = False
    classes_only: bool = False
    on_squared_error: bool = False
    contenders: tuple[str, ...] = ()


def _plain(
    function: Callable[[TrainingSet, Sequence[Budget]], list[Choice]], **statistics: bool
) -> Callable[[Predictions, Settings, Metric], Selector]:
    return lambda *_: Search(function, RequiredStatistics(**statistics))  # type: ignore[arg-type]


def _blend(predictions: Predictions, settings: Settings, metric: Metric) -> Selector:
    if not predictions.task.discrete:
        return Search(blend_values, REREADS, "a robust, regularized squared error")
    needs = RequiredStatistics(brier=True, focus=not metric.needs_outputs)
    return Search(blend, needs, "a regularized squared error")


def _greedy(predictions: Predictions, settings: Settings, metric: Metric) -> Selector:
    return Search(greedy, criterion_needs(metric), metric.name)


def _drep(predictions: Predictions, settings: Settings, metric: Metric) -> Selector:
    return Search(drep, criterion_needs(metric) | RequiredStatistics(agreement=True), metric.name)


def _most_diverse(predictions: Predictions, settings: Settings, metric: Metric) -> Selector:
    return Search(most_diverse, measure_needs(predictions, settings))


METHODS = {
    "coloring": Method(coloring, measured=True),
    "blend": Method(_blend, on_squared_error=True),
    "greedy": Method(_greedy),
    "drep": Method(_drep, classes_only=True),
    "divp": Method(_plain(divp, rereads=True), classes_only=True),
    "most-diverse": Method(_most_diverse, measured=True),
    "information": Method(_plain(information, rereads=True), classes_only=True),
    "top": Method(_plain(top)),
    "random": Method(_plain(random)),
    "auto": Method(None, contenders=("blend", "top", "greedy", "coloring", "most-diverse")),
}
# What `greedy`, the only method for them, does with boosting rounds.
ROUNDS = Method(_plain(choose_rounds, rereads=True))


def choose_method(predictions: Predictions, settings: Settings) -> tuple[str, Method]:
    """The method that will run, after checking that it suits the pool."""
    usual = "coloring" if settings.published else predictions.task.method
    name = settings.method or ("greedy" if predictions.are_rounds else usual)
    method = lookup(METHODS, name, "method")
    asked = "--published" if settings.published else f"--method {name}"
    if name != "greedy" or settings.published:
        predictions.require_voters(asked)
    if (method.classes_only or settings.published) and not predictions.task.exclusive:
        raise OptionError(f"{asked} is for one class a sample, not {predictions.task.name}.")
    return name, ROUNDS if predictions.are_rounds else method
