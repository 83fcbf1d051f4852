"""The limits that a release must keep, and whether the scores keep them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Real

from prune_cli.core.errors import OptionError, examples
from prune_cli.core.metrics import Metric
from prune_cli.core.scores import Scores
from prune_cli.core.settings import Settings
from prune_cli.evaluation.slices import Slice

# The chance that noise alone fails a gate by class or by slice, however many there are.
FALSE_ALARMS = 0.05
# A smooth metric's spread cannot be told from fewer samples than this.
_FEWEST_SAMPLES = 10
_MOST_LISTED = 10


@dataclass(frozen=True)
class Gates:
    """``min_score`` is the worst score allowed, so for a loss it is a ceiling.

    With ``confidence``, a limit must hold for the one-sided bound at that level.
    """

    max_drop: float | None = None
    min_score: float | None = None
    max_class_drop: float | None = None
    max_slice_drop: float | None = None
    confidence: float | None = None
    max_mean_cost: float | None = None

    def __post_init__(self) -> None:
        for name in (entry.name for entry in fields(self)):
            if (value := getattr(self, name)) is None:
                continue
            if isinstance(value, bool) or not (isinstance(value, Real) and math.isfinite(value)):
                flag = name.replace("_", "-")
                raise OptionError(f"--{flag} must be a finite number, not {value!r}.")
        if self.confidence is not None:
            Settings(confidence=self.confidence)
            if not self.asked:
                raise OptionError("--confidence needs a gate to apply to, such as --max-drop.")

    @property
    def relative(self) -> bool:
        """Whether any gate measures against the full pool or the baseline."""
        return {self.max_drop, self.max_class_drop, self.max_slice_drop} != {None}

    @property
    def asked(self) -> bool:
        return self.relative or {self.min_score, self.max_mean_cost} != {None}


@dataclass
class GateChecker:
    """Collects the messages of each gate. In all `Scores`, 0 is the selection, 1 its reference.

    If the two are ``identical``, their difference is known to be 0.
    """

    gates: Gates
    identical: bool = False
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def check_overall(self, scores: Scores, metric: Metric) -> None:
        name, score = metric.name, float(scores.values[0])
        if (limit := self.gates.max_drop) is not None:
            drop, gate = _drop(scores, metric), f"--max-drop {limit:g}"
            if drop > limit + scores.tie:
                self.failures.append(f"{name} is worse by {drop:.4g}; --max-drop is {limit:g}")
            self._check_bound(scores, 1, drop - limit, gate)
        if (limit := self.gates.min_score) is not None:
            excess, gate = metric.sign * (limit - score), f"--min-score {limit:g}"
            if excess > scores.tie:
                self.failures.append(f"{name} {score:.4g} is worse than {gate}")
            self._check_bound(scores, None, excess, gate)

    def check_cost(self, cost: Scores | None) -> None:
        if (limit := self.gates.max_mean_cost) is None:
            return
        if cost is None:
            raise OptionError("--max-mean-cost needs a cascade, or a selection made with --costs.")
        mean, gate = float(cost.values[0]), f"--max-mean-cost {limit:g}"
        if mean > limit + cost.tie:
            self.failures.append(f"the mean cost is {mean:.6g}; --max-mean-cost is {limit:g}")
        self._check_bound(cost, None, mean - limit, gate)

    def _check_bound(self, scores: Scores, reference: int | None, excess: float, gate: str) -> None:
        """``excess`` is how far the score lies beyond the limit."""
        confidence = self.gates.confidence
        margin = self._margin(scores, reference, confidence or 0.975)
        if confidence and excess <= scores.tie < excess + margin:
            times = (margin / excess) ** 2 if excess < -scores.tie else math.inf
            advice = (
                f"; about {times:,.1f} times as many samples might show it" if times < 1000 else ""
            )
            self.failures.append(
                f"these samples do not show {gate} with {100 * confidence:g}% confidence: the "
                f"bound lies {excess + margin:.3g} beyond it{advice}"
            )
        elif not confidence and abs(excess) + scores.tie < margin:
            self.warnings.append(
                f"{gate} lies inside the 95% interval, so other samples could well give the other "
                "result. Use more samples, or --confidence to pass only on the bound."
            )

    def _margin(self, scores: Scores, reference: int | None, probability: float) -> float:
        return 0.0 if self.identical and reference else scores.margin(0, reference, probability)

    def check_slices(self, slices: Sequence[Slice], limit: float, flag: str) -> list[bool]:
        """Whether each slice passes.

        It fails if it loses more than the limit beyond doubt, with Bonferroni's correction for
        the number of slices; or, given a confidence, unless it is shown to keep the limit.
        """
        gate, confidence = f"{flag} {limit:g}", self.gates.confidence
        passed, doubtful, unscored = [], [], []
        failed: list[tuple[float, str]] = []
        for each in slices:
            name, scores = f"{each.column} = {each.value}", each.scores
            if scores is None or (each.samples < _FEWEST_SAMPLES and not scores.resolution):
                unscored.append(name)
                passed.append(confidence is None)
                continue
            drop = _drop(scores, each.metric)
            margin = self._margin(scores, 1, confidence or 1 - FALSE_ALARMS / len(slices))
            bound = drop + margin if confidence else drop - margin
            passed.append(bool(bound <= limit + scores.tie))
            if not passed[-1]:
                worse = f"may be worse by {bound:.4g}" if confidence else f"is worse by {drop:.4g}"
                where = f"where {name} ({each.samples:,} samples)"
                failed.append((drop, f"{each.metric.name} {worse} {where}; {flag} is {limit:g}"))
            elif drop > limit + scores.tie:
                doubtful.append(name)
        self.failures += [message for _, message in sorted(failed, reverse=True)[:_MOST_LISTED]]
        if len(failed) > _MOST_LISTED:
            self.failures.append(f"{len(failed) - _MOST_LISTED:,} more fail {gate}")
        if doubtful:
            self.warnings.append(
                f"Beyond {gate}, but on too few samples to rule out chance: {examples(doubtful)}."
            )
        if unscored:
            message = f"Too few samples or classes to check {gate}: {examples(unscored)}."
            binding = confidence or len(unscored) == len(slices)
            (self.failures if binding else self.warnings).append(message)
        return passed


def _drop(scores: Scores, metric: Metric) -> float:
    return float(metric.sign * (scores.values[1] - scores.values[0]))
