"""What `prune explain` finds. Fields mirror the JSON document."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from prune_cli.core.display import Displayable
from prune_cli.core.source import Source


@dataclass(frozen=True)
class Swap:
    """The kept ``model`` that another does best to replace, and the change in score and cost."""

    model: str
    difference: float
    interval: tuple[float, float] | None
    cost_change: float | None


@dataclass(frozen=True)
class ModelEffect:
    """What changes if a model that is ``kept`` is dropped, or if any other is added.

    Attributes
    ----------
    difference : the score after the change less that before; None for a selection's only model
    interval : of that, wide enough to hold for all the models at once with 95% confidence
    verdict : ``"gain"`` or ``"loss"`` if the interval shows one
    cost_change : of one sample, if the costs are known
    reason : why it was left out
    """

    name: str
    kept: bool
    difference: float | None
    interval: tuple[float, float] | None
    verdict: str | None
    cost_change: float | None
    swap: Swap | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Explanation(Displayable):
    """
    Attributes
    ----------
    score : the selection's own
    out_of_fold : whether some of these rows chose the selection, so that it was made again in
        each fold
    cost_unit : the name of the column that gave the costs
    models : the kept ones, from the most missed; then the others, from the most useful
    """

    kind: ClassVar[str] = "explanation"

    metric: str
    minimize: bool
    positive_class: str | None
    score: float
    out_of_fold: bool
    models: tuple[ModelEffect, ...]
    no_interval_reason: str | None = None
    cost_unit: str | None = None
    source: Source = field(default_factory=Source, repr=False)
