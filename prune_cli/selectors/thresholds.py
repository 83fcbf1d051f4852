"""Fit where an ensemble's output is cut into decisions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prune_cli.core.arrays import TIE, Array, first_best
from prune_cli.core.batch import Batch
from prune_cli.core.errors import InputError
from prune_cli.core.metrics import Metric
from prune_cli.core.predictors import Decided, WeightedPredictor
from prune_cli.core.scoring import pieces, score_observed
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.selectors.base import Fits, Problems, Selector
from prune_cli.selectors.training import FoldStatistics

# Cuts are sought among this many quantiles of each class's outputs: every `_STRIDE`th, then near
# the best of those.
QUANTILES = 128
_STRIDE = 8
_SWEEPS = 3
MAX_LEVELS = 101


@dataclass(frozen=True)
class TunedThreshold(Selector):
    """Models are chosen on ``surrogate``, which needs no threshold. Then the cuts are fitted."""

    inner: Selector
    surrogate: Metric

    @property
    def requires(self) -> RequiredStatistics:
        return self.inner.requires | RequiredStatistics(rereads=True)

    def fit(self, data: FoldStatistics, problems: Problems) -> Fits:
        fits = self.inner.fit(replace(data, metric=self.surrogate), problems)
        levels = () if data.predictions.task.discrete else _levels(data)
        for blocks in data.predictions.runner.track("Thresholds", fits, len(fits)):
            samples = data.sampled.training(blocks).samples
            fits[blocks] = [
                replace(
                    c, predictor=_tuned(replace(c.predictor, levels=levels), samples, data.metric)
                )
                for c in fits[blocks]
            ]
        return fits


def _levels(data: FoldStatistics) -> tuple[float, ...]:
    levels = np.unique(data.sampled.training().samples.truth)
    if not 1 < len(levels) <= MAX_LEVELS:
        raise InputError(
            f"{data.predictions.name}: cut points need from 2 to {MAX_LEVELS} different targets, "
            f"and there are {len(levels):,}."
        )
    return tuple(levels.tolist())


def _tuned(predictor: WeightedPredictor, samples: Batch, metric: Metric) -> WeightedPredictor:
    outputs = np.concatenate([predictor.outputs(rows)[0] for rows in pieces(samples, 1)])
    search = _CutSearch(predictor, metric, samples.without_models())
    if samples.truth.ndim == 1:
        count = (len(predictor.levels) or max(2, outputs.shape[1])) - 1
        return replace(
            predictor, thresholds=search.cuts(predictor.task.position(outputs), count)[None]
        )
    return replace(predictor, thresholds=search.by_label(outputs)[None])


@dataclass(frozen=True)
class _CutSearch:
    predictor: WeightedPredictor
    metric: Metric
    samples: Batch

    def signed_scores(self, decisions: Array, samples: Batch) -> Array:
        if levels := self.predictor.levels:
            decisions = np.array(levels)[decisions]
        observed = self.metric.observe(Decided(self.predictor, samples, decisions))
        return self.metric.sign * score_observed(observed, samples, self.metric)

    def cuts(self, positions: Array, count: int) -> Array:
        """Rising cuts, moved one at a time from where they give each class its true share."""
        truth, shares = self.samples.truth.reshape(-1), self.samples.frequencies
        codes = np.searchsorted(self.predictor.levels, truth) if self.predictor.levels else truth
        edges = _edges(positions, codes)
        bins, samples = self._binned(np.searchsorted(edges, positions, "right"), codes)
        below = np.bincount(np.searchsorted(edges, positions, "right"), shares).cumsum()
        places = np.searchsorted(below, np.bincount(codes, shares, count + 1).cumsum()[:-1])
        places = np.minimum(places, len(edges) - 1)
        for _ in range(_SWEEPS if count > 1 else 1):
            for cut in range(count):
                others = (bins > np.delete(places, cut)[:, None]).sum(axis=0)

                def scores(tried: Array, others: Array = others) -> Array:
                    decisions = others + (bins > tried[:, None])
                    return self.signed_scores(decisions.reshape(-1, *samples.truth.shape), samples)

                limits = np.r_[0, places, len(edges) - 1]
                places[cut] = _best_place(scores, limits[cut], limits[cut + 2])
        return np.asarray(edges[places])

    def by_label(self, outputs: Array) -> Array:
        """Each label's own best cut, or one cut for all if the metric does better with that."""
        edges, truth = _edges(outputs.ravel(), self.samples.truth.ravel()), self.samples.truth

        def scores(thresholds: Array) -> Array:
            each = ((outputs >= row)[None].view(np.uint8) for row in thresholds)
            return np.concatenate([self.signed_scores(one, self.samples) for one in each])

        shared = edges[_best_place(lambda tried: scores(edges[tried]), 0, len(edges) - 1)]
        options = [np.full(truth.shape[1], shared)]
        if self.metric.function is None:
            alone = (replace(self.samples, labels=labels[:, None]) for labels in truth.T)
            own = [
                replace(self, samples=s).cuts(o, 1) for s, o in zip(alone, outputs.T, strict=True)
            ]
            # A label that no sample has tells nothing of its cut.
            options.append(np.where(truth.any(axis=0), np.concatenate(own), shared))
        return options[first_best(scores(np.array(options)))]

    def _binned(self, bins: Array, codes: Array) -> tuple[Array, Batch]:
        """One weighted sample for each bin and class. A user's function may not take weights."""
        if self.metric.function is not None:
            return bins, self.samples
        cells = bins * (int(codes.max()) + 1) + codes
        _, first, inverse = np.unique(cells, return_index=True, return_inverse=True)
        weights = np.bincount(inverse, self.samples.frequencies)
        return bins[first], replace(self.samples.samples(first), weights=weights)


def _edges(positions: Array, codes: Array) -> Array:
    """Cuts halfway between neighboring outputs, as many among a rare class as among any."""
    distinct, classes = np.unique(positions).astype(np.float64), np.unique(codes)
    # Outputs that differ by rounding alone must stay on one side.
    gaps = np.flatnonzero(np.diff(distinct) > 1e-6 * np.ptp(distinct))
    middles = (distinct[gaps] + distinct[gaps + 1]) / 2
    room = np.ptp(distinct) / 100 or 1e-3
    middles = np.r_[distinct[0] - room, middles, distinct[-1] + room]
    shares = np.linspace(0, 1, max(8, 2 * QUANTILES // len(classes)))
    points = [np.quantile(positions[codes == c], shares, method="nearest") for c in classes]
    above = np.searchsorted(middles, np.concatenate(points))
    return np.asarray(middles[np.unique(np.r_[above - 1, above.max()])])


def _best_place(scores: Callable[[Array], Array], low: int, high: int) -> int:
    """Of equally good places, the middle one."""
    tried = np.unique(np.r_[low:high:_STRIDE, high])
    for _ in range(2):
        found = scores(tried)
        best = tried[found >= found.max() - TIE]
        place = int(best[len(best) // 2])
        tried = np.arange(max(low, place - _STRIDE + 1), min(high, place + _STRIDE - 1) + 1)
    return place
