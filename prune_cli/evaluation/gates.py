"""The limits that a release must keep, and whether the scores keep them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from numbers import Integral, Real

from prune_cli.core.errors import InputError, OptionError
from prune_cli.core.metrics import Metric
from prune_cli.core.score_style import PERCENT, Style
from prune_cli.core.scores import Scores
from prune_cli.core.settings import Settings

# The places of the two predictors in every `Scores` that a gate reads.
SELECTION, REFERENCE = 0, 1

_NUMBERS = (
    "max_drop",
    "min_score",
    "max_class_drop",
    "max_slice_drop",
    "max_mean_cost",
    "max_changed",
    "confidence",
)


@dataclass(frozen=True, kw_only=True)
class Gates:
    """The limits, and how they are applied. `prune_cli.evaluate` describes each field."""

    max_drop: float | None = None
    min_score: float | None = None
    max_class_drop: float | None = None
    max_slice_drop: float | None = None
    confidence: float | None = None
    max_mean_cost: float | None = None
    max_changed: float | None = None
    significant_only: bool = False
    min_slice_size: int | None = None
    allow_overlap: bool = False

    def __post_init__(self) -> None:
        for name in _NUMBERS:
            value = getattr(self, name)
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if value is not None and not (is_number and math.isfinite(value)):
                flag = name.replace("_", "-")
                raise OptionError(f"--{flag} must be a finite number, not {value!r}.")
        if self.max_changed is not None and not 0 <= self.max_changed <= 1:
            raise OptionError(
                f"--max-changed is a share from 0 to 1, such as 0.05, not {self.max_changed:g}."
            )
        size = self.min_slice_size
        if size is not None and not (isinstance(size, Integral) and size >= 1):
            raise OptionError(f"--min-slice-size must be a whole number above 0, not {size!r}.")
        if self.confidence is not None:
            Settings(confidence=self.confidence)
            if not self.asked:
                raise OptionError("--confidence needs a gate to apply to, such as --max-drop.")
        if self.significant_only and self.confidence is not None:
            raise OptionError(
                "--significant-only passes a slice that is in doubt, and --confidence fails it. "
                "Give one of the two."
            )
        if self.significant_only and self.max_class_drop is None and self.max_slice_drop is None:
            raise OptionError("--significant-only needs --max-class-drop or --max-slice-drop.")

    @property
    def relative(self) -> bool:
        """Whether any gate compares the score with the reference's."""
        limits = self.max_drop, self.max_class_drop, self.max_slice_drop
        return any(limit is not None for limit in limits)

    @property
    def on_scores(self) -> bool:
        """Whether any gate needs labels."""
        return self.relative or self.min_score is not None

    @property
    def asked(self) -> bool:
        return self.on_scores or self.max_mean_cost is not None or self.max_changed is not None

    @property
    def use_intervals(self) -> bool:
        return self.confidence is not None or self.significant_only


@dataclass(frozen=True)
class _Gate:
    """One limit in words: its flag and value, what to say if it is broken, and its unit."""

    name: str
    failure: str
    style: Style


@dataclass
class GateChecker:
    """Applies the gates, and collects what each has to say.

    Attributes
    ----------
    identical : the selection and its reference are one predictor, so they differ by exactly 0
    no_interval_reason : why these samples give no interval at all, if they do not
    undecided : why a gate could not judge
    """

    gates: Gates
    identical: bool = False
    no_interval_reason: str | None = None
    failures: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def check_scores(self, scores: Scores, metric: Metric) -> None:
        style = Style.of_metric(metric)
        if (limit := self.gates.max_drop) is not None:
            drop, allowed = measured_drop(scores, metric), style.flag_amount(limit)
            worse = f"{metric.label} is worse by {style.amount(drop, limit)}"
            gate = _Gate(f"--max-drop {allowed}", f"{worse}; --max-drop is {allowed}", style)
            self._check(scores, REFERENCE, drop - limit, gate)
        if (limit := self.gates.min_score) is not None:
            score = float(scores.values[SELECTION])
            name = f"--min-score {style.flag_level(limit)}"
            failure = f"{metric.label} {style.level(score, limit)} is worse than {name}"
            self._check(scores, None, metric.sign * (limit - score), _Gate(name, failure, style))

    def check_cost(self, cost: Scores | None) -> None:
        if (limit := self.gates.max_mean_cost) is None:
            return
        if cost is None:
            raise OptionError("--max-mean-cost needs a cascade, or a selection made with --costs.")
        mean = float(cost.values[0])
        failure = f"the mean cost is {mean:.6g}; --max-mean-cost is {limit:g}"
        gate = _Gate(f"--max-mean-cost {limit:g}", failure, Style.of("cost"))
        self._check(cost, None, mean - limit, gate)

    def check_changed(self, changed: Scores | None) -> None:
        """``changed`` holds the share of the predictions that differ from the baseline's."""
        if (limit := self.gates.max_changed) is None:
            return
        if changed is None:
            self.undecided.append(
                "--max-changed cannot compare the answers of two files. Put the baseline's models "
                "in the test file, under names of their own."
            )
            return
        if self.identical:
            changed = replace(changed, resolution=0.0)
        share = float(changed.values[0])
        shown, allowed = PERCENT.level(share, limit), PERCENT.flag_level(limit)
        failure = f"{shown} of the predictions change; --max-changed is {allowed}"
        gate = _Gate(f"--max-changed {allowed}", failure, PERCENT)
        self._check(changed, None, share - limit, gate)

    def _check(self, scores: Scores, reference: int | None, excess: float, gate: _Gate) -> None:
        """Apply one limit. ``excess`` is how far the measured value lies beyond it."""
        confidence = self.gates.confidence
        if excess > scores.tie:
            self.failures.append(gate.failure)
        if confidence is None:
            margin = self.margin(scores, reference, 0.975)
            if abs(excess) + scores.tie < margin < math.inf:
                self.warnings.append(
                    f"{gate.name} lies inside the 95% interval, so other samples could well give "
                    "the other result. Use more samples, or --confidence to pass only on the bound."
                )
        elif excess <= scores.tie:
            self._check_bound(scores, reference, excess, gate, confidence)

    def _check_bound(
        self, scores: Scores, reference: int | None, excess: float, gate: _Gate, confidence: float
    ) -> None:
        """The measured value keeps the limit. So must its one-sided bound."""
        margin = self.margin(scores, reference, confidence)
        if margin == math.inf:
            reason = self.why_no_interval(scores, reference)
            self.undecided.append(f"--confidence cannot judge {gate.name}. {reason}")
            return
        if excess + margin <= scores.tie:
            return
        failure = (
            f"these samples do not show {gate.name} with {100 * confidence:g}% confidence: the "
            f"bound lies {gate.style.amount(excess + margin)} beyond it"
        )
        # A margin shrinks with the square root of the number of samples.
        if excess < -scores.tie and (times := (margin / excess) ** 2) < 1000:
            failure += f"; about {times:,.1f} times as many samples might show it"
        self.failures.append(failure)

    def margin(self, scores: Scores, reference: int | None, probability: float) -> float:
        """`Scores.margin` of the selection. It is infinite where no interval holds."""
        if self.identical and reference is not None:
            return 0.0
        if self.no_interval_reason:
            return math.inf
        return scores.margin(SELECTION, reference, probability)

    def interval(self, scores: Scores) -> tuple[float, float] | None:
        """The 95% interval of the selection's score less the reference's."""
        if self.identical:
            return 0.0, 0.0
        if self.no_interval_reason:
            return None
        return scores.interval(SELECTION, REFERENCE)

    def why_no_interval(self, scores: Scores, reference: int | None) -> str | None:
        return self.no_interval_reason or scores.why_no_interval(SELECTION, reference)

    def conclude(self, file: str) -> None:
        """Refuse to pass if a gate could not judge. A failed gate settles the matter anyway."""
        if self.undecided and not self.failures:
            raise InputError(f"{file}: " + "\n".join(self.undecided))
        self.warnings += self.undecided


def measured_drop(scores: Scores, metric: Metric) -> float:
    """How much worse the selection is than its reference, whichever way the metric points."""
    return float(metric.sign * (scores.values[REFERENCE] - scores.values[SELECTION]))
