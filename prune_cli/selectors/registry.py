"""The one table of selection methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from prune_cli.core.budget import Budget
from prune_cli.core.errors import lookup
from prune_cli.core.metrics import get_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.settings import Settings
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.diversity.pairwise import measure_needs
from prune_cli.selectors.base import Choice, Training
from prune_cli.selectors.baselines import random, top
from prune_cli.selectors.blend import blend
from prune_cli.selectors.coloring import coloring
from prune_cli.selectors.divp import divp
from prune_cli.selectors.drep import drep
from prune_cli.selectors.greedy import greedy
from prune_cli.selectors.information import information
from prune_cli.selectors.most_diverse import most_diverse
from prune_cli.selectors.rounds import choose_rounds

# One choice for each budget. The first budget is the user's; the others draw the curve.
Search = Callable[[Training, Sequence[Budget]], list[Choice]]


@dataclass(frozen=True)
class Method:
    """A way to choose models.

    Attributes
    ----------
    search : None if the method picks one of its ``contenders``, the first being the favorite
    reads : "counts" alone, further "passes" over the data, or all "samples" at once
    measured : whether ``--measure`` applies
    """

    search: Search | None
    reads: str
    needs: RequiredStatistics = field(default_factory=RequiredStatistics)
    measured: bool = False
    contenders: tuple[str, ...] = ()


METHODS = {
    "coloring": Method(coloring, "passes", measured=True),
    "blend": Method(blend, "counts", RequiredStatistics(brier=True)),
    "greedy": Method(greedy, "samples"),
    "drep": Method(drep, "samples", RequiredStatistics(agreement=True)),
    "divp": Method(divp, "passes"),
    "most-diverse": Method(most_diverse, "counts", measured=True),
    "information": Method(information, "samples"),
    "top": Method(top, "counts"),
    "random": Method(random, "counts"),
    "auto": Method(
        None, "samples", contenders=("blend", "top", "greedy", "coloring", "most-diverse")
    ),
}


def method_name(predictions: Predictions, settings: Settings) -> str:
    """The method that will run, after checking that it suits the pool."""
    name = settings.method or ("greedy" if predictions.are_rounds else "coloring")
    lookup(METHODS, name, "method")
    if name != "greedy" or settings.published:
        predictions.require_voters("--published" if settings.published else f"--method {name}")
    return name


def get_method(name: str, predictions: Predictions) -> Method:
    return Method(choose_rounds, "samples") if predictions.are_rounds else METHODS[name]


def method_needs(name: str, predictions: Predictions, settings: Settings) -> RequiredStatistics:
    """Everything to count in the first pass for this method and for the baselines."""
    if predictions.are_rounds:
        return RequiredStatistics()
    method, metric = METHODS[name], settings.metric
    focus = not get_metric(metric).needs_probabilities
    needs = method.needs | RequiredStatistics(
        brier=metric == "brier", focus=focus, log_loss=metric == "log-loss"
    )
    for contender in method.contenders:
        needs |= method_needs(contender, predictions, settings)
    return needs | measure_needs(predictions, settings) if method.measured else needs
