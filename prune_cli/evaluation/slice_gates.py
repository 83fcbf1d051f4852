"""The gates on each class and each slice."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from prune_cli.core.errors import examples
from prune_cli.core.score_style import Style
from prune_cli.core.tails import Tail
from prune_cli.evaluation.gates import REFERENCE, GateChecker, measured_drop
from prune_cli.evaluation.slices import Slice

# With --significant-only, the chance that noise alone fails a gate, however many slices it has.
FALSE_ALARMS = 0.05
# A smooth metric's spread cannot be told from fewer samples than this.
_FEWEST_SAMPLES = 10
_MOST_LISTED = 10
_POOL_THEM = "Add rows, or pool the small ones with --min-slice-size."


def check_slices(
    checker: GateChecker, slices: Sequence[Slice], limit: float, flag: str
) -> list[bool | None]:
    """Whether each slice keeps the limit, or None where the gate cannot judge it."""
    if not slices:
        return []
    gate = f"{flag} {Style.of_metric(slices[0].metric).flag_amount(limit)}"
    verdicts = [_verdict(checker, each, limit, len(slices)) for each in slices]
    failed, excused, empty, unscored, unbounded = [], [], [], [], []
    for each, passed in zip(slices, verdicts, strict=True):
        if not each.samples:
            empty.append(each.name)
        elif each.scores is None:
            unscored.append(each.name)
        elif passed is None:
            unbounded.append(each.name)
        elif not passed:
            failed.append(_failure(checker, each, limit, flag))
        elif measured_drop(each.scores, each.metric) > limit + each.scores.tie:
            excused.append(each.name)

    checker.failures += [message for _, message in sorted(failed, reverse=True)[:_MOST_LISTED]]
    if len(failed) > _MOST_LISTED:
        checker.failures.append(f"{len(failed) - _MOST_LISTED:,} more fail {gate}")
    if excused:
        checker.warnings.append(
            f"Beyond {gate}, but on too few samples to rule out chance: {examples(excused)}."
        )
    for names, reason in (
        (empty, "the file has no rows there"),
        (unscored, "the metric has no value on those rows, as when they hold one class"),
        (unbounded, "those rows are too few, or their errors too uneven, for an interval"),
    ):
        if names:
            checker.undecided.append(
                f"{gate} cannot judge {examples(names)}: {reason}. {_POOL_THEM}"
            )
    return verdicts


def _verdict(checker: GateChecker, each: Slice, limit: float, n_slices: int) -> bool | None:
    """By default the measured drop decides. Two flags give the benefit of the doubt to one side.

    With ``confidence``, the drop's upper bound must keep the limit. With ``significant_only``, a
    slice fails only if its lower bound breaks it, with Bonferroni's correction for ``n_slices``.
    """
    scores, gates = each.scores, checker.gates
    if scores is None:
        return None
    excess = measured_drop(scores, each.metric) - limit - scores.tie
    too_few = each.samples < _FEWEST_SAMPLES and not scores.resolution and not checker.identical

    if gates.confidence is not None and excess <= 0:
        margin = checker.margin(scores, REFERENCE, gates.confidence)
        if too_few or margin == math.inf:
            return None
        return bool(excess + margin <= 0)
    if gates.significant_only and excess > 0:
        if too_few:
            return True
        # A few huge errors only widen this margin, so heavy tails cause no false alarms here.
        without_tails = replace(scores, gap_tail=Tail())
        margin = checker.margin(without_tails, REFERENCE, 1 - FALSE_ALARMS / n_slices)
        if margin == math.inf:
            return None
        return bool(excess - margin <= 0)
    return bool(excess <= 0)


def _failure(checker: GateChecker, each: Slice, limit: float, flag: str) -> tuple[float, str]:
    """The slice's drop, by which failures are listed, and its message."""
    assert each.scores is not None
    drop, confidence = measured_drop(each.scores, each.metric), checker.gates.confidence
    style = Style.of_metric(each.metric)
    worse = f"is worse by {style.amount(drop, limit)}"
    if confidence is not None and drop <= limit + each.scores.tie:
        bound = drop + checker.margin(each.scores, REFERENCE, confidence)
        worse = f"may be worse by {style.amount(bound, limit)}"
    where = f"where {each.name} ({each.samples:,} samples)"
    return drop, f"{each.metric.label} {worse} {where}; {flag} is {style.flag_amount(limit)}"
