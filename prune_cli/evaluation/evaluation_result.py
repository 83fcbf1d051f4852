"""What `evaluate` finds. Fields mirror the JSON document."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import ClassVar

from prune_cli.core.cascade import StageExits
from prune_cli.core.classes import Label
from prune_cli.core.display import Displayable
from prune_cli.core.source import Source
from prune_cli.evaluation.baseline import Changes
from prune_cli.evaluation.gates import REFERENCE, SELECTION, Gates
from prune_cli.evaluation.overlap import Overlap
from prune_cli.evaluation.slices import Slice


@dataclass(frozen=True)
class SliceScore:
    """The scores on the samples with one value of a column, or None if there are none to give.

    A class is scored by its recall. ``passed`` is None unless a gate judged it. A slice that
    stands for several small ones lists their values in ``pooled``.
    """

    column: str
    value: Label
    samples: int
    metric: str
    selection: float | None = None
    reference: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    passed: bool | None = None
    pooled: tuple[Label, ...] = ()

    @classmethod
    def of(cls, each: Slice, passed: bool | None = None) -> SliceScore:
        unscored = cls(
            each.column,
            each.value,
            each.samples,
            each.metric.name,
            passed=passed,
            pooled=each.pooled,
        )
        if each.scores is None:
            return unscored
        own, other = each.scores.values.tolist()
        return replace(
            unscored,
            selection=own,
            reference=other,
            difference=own - other,
            interval=each.scores.interval(SELECTION, REFERENCE),
        )


@dataclass(frozen=True)
class WatchedExits(StageExits):
    """``fitted_share`` is the share that left here among the samples that fitted the cascade."""

    fitted_share: float | None = None


@dataclass(frozen=True, kw_only=True)
class Evaluation(Displayable):
    """A selection on a test file, and what its gates decided.

    On a file without labels, the metric, the scores and their difference are None.

    Attributes
    ----------
    selection, full, baseline : the scores
        Beside another reference, ``full`` is None if the file lacks some of the pool.
    reference_model, reference_model_score : the one model that is the reference, if there is one
    gated : whether any limit was given. If none was, ``passed`` is true and means nothing.
    difference, interval : the selection's score less the reference's, and the paired 95% interval
        of that. Where no interval would hold it is None, and ``no_interval_reason`` says why.
    mean_cost, cost_unit : of a sample, if the costs are known, and the name of their column
    p95_cost, worst_cost, exits : for a cascade, on these samples
    changes : from the baseline, if there is one
    overlap : how much of the file also chose the selection, and how that was checked
    """

    kind: ClassVar[str] = "evaluation"

    metric: str | None = None
    selection: float | None = None
    full: float | None = None
    baseline: float | None = None
    reference_model: str | None = None
    reference_model_score: float | None = None
    passed: bool
    gated: bool | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    no_interval_reason: str | None = None
    models: tuple[str, ...]
    pool_size: int
    mean_cost: float | None = None
    p95_cost: float | None = None
    worst_cost: float | None = None
    cost_unit: str | None = None
    exits: tuple[WatchedExits, ...] = ()
    changes: Changes | None = None
    slices: tuple[SliceScore, ...] = ()
    overlap: Overlap | None = field(default=None, compare=False)
    failures: tuple[str, ...]
    warnings: tuple[str, ...]
    minimize: bool = False
    positive_class: Label | None = None
    parameters: Gates
    source: Source

    @property
    def reference_score(self) -> float | None:
        """The score that ``difference`` is measured from."""
        if self.changes:
            return self.baseline
        return self.reference_model_score if self.reference_model else self.full
