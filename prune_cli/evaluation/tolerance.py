"""The selector that spends as little as a tolerance allows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prune_cli.core.arrays import Array, ratio
from prune_cli.core.budget import Budget
from prune_cli.core.score_style import Style
from prune_cli.core.splits import Blocks
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.evaluation.cross_validation import instability, losses_to_first
from prune_cli.evaluation.reselection import Unchanged
from prune_cli.evaluation.spending import mean_spending
from prune_cli.evaluation.tuning import TUNING_REPLICATES, inner_problems, nested
from prune_cli.selectors.base import Choice, Fits, Problems, Selector
from prune_cli.selectors.training import FoldStatistics

# The tests of a curve against a tolerance are corrected as if they were this many.
INDEPENDENT_POINTS = 3


@dataclass(frozen=True, eq=False)
class _Bounds:
    """What each candidate loses out of fold, and how much more it may lose.

    A margin is infinite where no interval can hold, and ``no_interval_reason`` then says why.
    """

    losses: Array
    margins: Array
    no_interval_reason: str | None


@dataclass(frozen=True)
class Tolerance(Selector):
    """The cheapest candidate that is shown, out of fold, to be within a tolerance of a reference.

    The candidates are the inner selector's answers along a curve of budgets, and those of any
    ``alternatives``. If none is shown to be good enough, the answer is the ``fallback``, which
    predicts exactly as the reference does; or, if that breaks the budget, the best within it.

    Attributes
    ----------
    noun : what an answer is called, such as "subset"
    fallback_words : what the fallback is, to follow "this is"
    baseline : the deployed selection, which stays if it is shown to keep the tolerance
    """

    inner: Selector
    reference: Selector
    fallback: Selector | None
    curve: Sequence[Budget]
    tolerance: float
    confidence: float
    noun: str
    fallback_words: str
    alternatives: Sequence[Selector] = ()
    baseline: Unchanged | None = None

    @property
    def requires(self) -> RequiredStatistics:
        return nested(self.inner.requires)

    def fit(self, data: FoldStatistics, problems: Problems) -> Fits:
        budget = next(iter(problems.values()))[0]
        # Only the answer that is taken in the end needs every row.
        budgets = [replace(budget, rough=True), *self.curve]
        every = dict.fromkeys([*problems, *inner_problems(data, problems, budgets)], budgets)
        once = dict.fromkeys(every, budgets[:1])
        fits = self.inner.fit(data, every)
        references = self.reference.fit(data, once)
        others = [selector.fit(data, once) for selector in self.alternatives]
        if self.baseline:
            others.append(self.baseline.fit(data, once))
        allowed = [p for p, point in enumerate(self.curve) if point.mean_cost <= budget.mean_cost]
        candidates = {
            blocks: [fits[blocks][1 + point] for point in allowed] + [f[blocks][0] for f in others]
            for blocks in every
        }

        chosen, refits, warnings = {}, {}, {}
        for blocks in problems:
            shown, advice = self._shown(data, blocks, candidates, references)
            safe = self._fallback(data, blocks, fits[blocks][0], budget)
            own = budget
            if self.baseline:
                last = len(candidates[blocks]) - 1
                if last in shown and not self.baseline.breach(data, blocks, budget):
                    reason = "It is shown to keep the tolerance."
                    chosen[blocks] = replace(candidates[blocks][last], baseline_reason=reason)
                    continue
                shown = [place for place in shown if place != last]
            if shown:
                place, choice = _cheapest(data, blocks, candidates[blocks], shown, budget)
                own = self.curve[allowed[place]] if place < len(allowed) else budget
                # A single model as the reference may be cheaper than anything that matches it.
                expense = _expense(choice.mean_cost, choice.kept.sum())
                if safe and _expense(safe.mean_cost, safe.kept.sum()) < expense:
                    choice = safe
                chosen[blocks] = choice
            else:
                chosen[blocks] = safe or fits[blocks][0]
                kept = self.fallback_words if safe else "the best that the budget allows"
                tolerance = Style.of_metric(data.metric).flag_amount(self.tolerance)
                warnings[blocks] = (
                    f"No {self.noun} came within --tolerance {tolerance} with "
                    f"{self.confidence:.0%} confidence; this is {kept}. {advice}"
                ).strip()
            if chosen[blocks].rough:
                refits[blocks] = [replace(own, rough=False)]
        if refits:
            chosen |= {blocks: own[0] for blocks, own in self.inner.fit(data, refits).items()}
        for blocks, warning in warnings.items():
            chosen[blocks] = replace(chosen[blocks], warnings=(*chosen[blocks].warnings, warning))
        return {
            blocks: [chosen[blocks], *fits[blocks][1 : len(own)]]
            for blocks, own in problems.items()
        }

    def _shown(
        self, data: FoldStatistics, blocks: Blocks, candidates: Fits, references: Fits
    ) -> tuple[list[int], str]:
        """The candidates that are shown to keep the tolerance; or, if none is, some advice."""
        if not data.splits(blocks) or not candidates[blocks]:
            return [], ""
        bounds = self._bounds(data, blocks, candidates, references)
        # A candidate that runs all the reference's models on every sample saves nothing.
        compared = references[blocks][0].kept
        saves = [not choice.predictor.paths[:, compared].all() for choice in candidates[blocks]]
        hopeful = np.array(saves) & (bounds.losses < self.tolerance)
        shown = hopeful & (bounds.losses + bounds.margins <= self.tolerance)
        advice = self._advice(bounds, hopeful, data.predictions.n_samples)
        return np.flatnonzero(shown).tolist(), advice

    def _bounds(
        self, data: FoldStatistics, blocks: Blocks, candidates: Fits, references: Fits
    ) -> _Bounds:
        """Each split scores its reference, its own candidates, and those of all these blocks."""
        by_split = {}
        for split in data.splits(blocks):
            choices = references[split.train] + candidates[split.train] + candidates[blocks]
            by_split[split] = [choice.predictor for choice in choices]
        scores, losses = losses_to_first(data, by_split, replicates=TUNING_REPLICATES)
        count = len(candidates[blocks])
        # Each candidate is another chance to pass by luck, but neighbors share most of theirs.
        probability = 1 - (1 - self.confidence) / min(count, INDEPENDENT_POINTS)
        places = range(1, count + 1)
        margins = [
            scores.margin(place, 0, probability, instability(scores, place, place + count, 0))
            for place in places
        ]
        reasons = filter(None, (scores.why_no_interval(place, 0) for place in places))
        return _Bounds(losses[:count], np.array(margins), next(reasons, None))

    def _advice(self, bounds: _Bounds, hopeful: Array, n_samples: int) -> str:
        """Why nothing could be shown, or how many rows would show it."""
        if bounds.no_interval_reason:
            return bounds.no_interval_reason
        # A lead over the reference may be luck, so it is not counted on.
        room = self.tolerance - np.maximum(bounds.losses, 0)
        # A margin shrinks with the square root of the rows.
        times = (ratio(bounds.margins, room, math.inf)[hopeful] ** 2).min(initial=math.inf)
        if times == math.inf:
            return ""
        rows = float(f"{max(times, 1.1) * n_samples:.2g}")
        return f"About {rows:,.0f} rows like these could show it for less."

    def _fallback(
        self, data: FoldStatistics, blocks: Blocks, best: Choice, budget: Budget
    ) -> Choice | None:
        """The fallback, if the budget allows it even at its worst."""
        if self.fallback is None:
            return None
        safe = self.fallback.fit(data, {blocks: [budget]})[blocks][0]
        worst = float(budget.cost.total(safe.kept))
        if not budget.allows(safe.kept) or worst > budget.mean_cost:
            return None
        return replace(safe, method=best.method, mean_cost=worst)


def _expense(cost: float | None, size: float) -> tuple[float, float]:
    """Orders answers by cost and then by size, whatever rounding has done to either."""
    return float(f"{cost or 0:.12g}"), round(float(size), 9)


def _cheapest(
    data: FoldStatistics, blocks: Blocks, choices: list[Choice], shown: list[int], budget: Budget
) -> tuple[int, Choice]:
    """The place and the choice that cost least on these blocks, and then run the fewest models."""
    predictors = dict.fromkeys(blocks, [choices[place].predictor for place in shown])  # noqa: RUF024
    costs, sizes = mean_spending(data.rough_predictions, predictors, budget.cost, data.totals)
    expenses = list(map(_expense, costs.tolist(), sizes.tolist()))
    cheapest = expenses.index(min(expenses))
    return shown[cheapest], replace(choices[shown[cheapest]], mean_cost=float(costs[cheapest]))
