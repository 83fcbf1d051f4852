"""Candidates' scores on the same samples, with paired standard errors and intervals."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from statistics import NormalDist

import numpy as np

from prune_cli.core.arrays import TIE, Array, ratio, weighted_products
from prune_cli.core.batch import Batch
from prune_cli.core.metrics import Metric
from prune_cli.core.sample_columns import MAX_CLUSTERS

Z_95 = 1.959964
# Differences of decisions count as if this many more samples had gone either way (Bonett and
# Price 2012). Without them, a few samples on which two ensembles agree give no width at all.
PSEUDO_SAMPLES = 2
_NEARLY_NORMAL = 30


def effective_size(total_weight: float, samples: int) -> float:
    """Weights count as repeats, but small weights do not make the samples fewer."""
    return max(total_weight, samples)


def t_quantile(probability: float, degrees: float) -> float:
    """Of Student's distribution. Fisher's expansion spares most runs from loading scipy."""
    if degrees < _NEARLY_NORMAL:
        from scipy.special import stdtrit

        return float(stdtrit(max(degrees, 1), probability))
    z = NormalDist().inv_cdf(probability)
    return z + (z**3 + z) / (4 * degrees) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees**2)


@dataclass(frozen=True, eq=False)
class Scores:
    """
    Attributes
    ----------
    values : (n_candidates,)
    covariance : of the values of the first candidates, as many as were paired
    degrees : of freedom: the clusters, or the samples outside the commonest class
    resolution : the change in a score when one decision changes; 0 for a smooth metric
    """

    values: Array
    covariance: Array
    degrees: float = math.inf
    resolution: float = 0.0
    clustered: bool = False

    @property
    def tie(self) -> float:
        """The gap below which two of the scores are equal."""
        return TIE * float(np.median(np.abs(self.values)))

    def mixed(self, shares: Array) -> Scores:
        """Weighted means of the paired candidates, one to a row of ``shares``."""
        values = shares @ self.values[: shares.shape[1]]
        return replace(self, values=values, covariance=shares @ self.covariance @ shares.T)

    def errors(self, reference: int | None = None) -> Array:
        """The standard error of each score, or of its difference from the reference's."""
        variance = np.diag(self.covariance)
        if reference is not None:
            variance = variance + variance[reference] - 2 * self.covariance[reference]
        return np.asarray(np.sqrt(np.maximum(variance, 0)))

    def margin(
        self, candidate: int, reference: int | None, probability: float, variance: float = 0.0
    ) -> float:
        """How far the truth may lie on one side, at this probability and with more variance."""
        variance += self.errors(reference)[candidate] ** 2 + PSEUDO_SAMPLES * self.resolution**2
        return t_quantile(probability, self.degrees) * math.sqrt(variance)

    def interval(
        self, candidate: int, reference: int | None = None, variance: float = 0.0
    ) -> tuple[float, float]:
        """The 95% interval of a score, or of its difference from the reference's."""
        center = self.values[candidate] - (0 if reference is None else self.values[reference])
        margin = self.margin(candidate, reference, 0.975, variance)
        return float(center - margin), float(center + margin)


@dataclass(frozen=True, eq=False)
class ScoreSums:
    """Weighted sums of the candidates' per-sample values. They add over batches and folds.

    Attributes
    ----------
    products : of each pair of the first candidates
    clusters : (1 + n_paired, MAX_CLUSTERS), each cluster's weight and sums; empty without any
    class_totals : the weight of each class; empty if it was not asked for
    """

    samples: int
    total: float
    sums: Array
    products: Array
    clusters: Array = field(default_factory=lambda: np.zeros(0))
    class_totals: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(
        cls, values: Array, batch: Batch, *, paired: int | None = None, n_classes: int = 0
    ) -> ScoreSums:
        """``paired`` is how many of the first candidates get errors; None is all."""
        weights, first = batch.weights, values[:paired]
        sums = values.sum(axis=1, dtype=np.float64) if weights is None else values @ weights
        clusters = np.zeros(0)
        if (cluster := batch.columns.get("cluster")) is not None:
            each = batch.frequencies
            clusters = np.array([np.bincount(cluster, v * each, MAX_CLUSTERS) for v in (1, *first)])
        return cls(
            len(batch) if weights is None else int(np.count_nonzero(weights)),
            float(len(batch) if weights is None else weights.sum()),
            sums,
            weighted_products(first, weights),
            clusters,
            np.bincount(batch.truth, weights, n_classes) * 1.0 if n_classes else np.zeros(0),
        )

    def __add__(self, other: ScoreSums) -> ScoreSums:
        return ScoreSums(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def scores(self, metric: Metric | None = None) -> Scores:
        """The weighted means, or the metric's scores."""
        means, size = self.sums / self.total, effective_size(self.total, self.samples)
        first = means[: len(self.products)]
        covariance = (self.products / self.total - np.outer(first, first)) / max(1, size - 1)
        degrees = size - 1
        if self.clusters.size:
            weights, independent = self.clusters[0], np.trace(covariance)
            count = self.total**2 / (weights @ weights)
            deviations = (self.clusters[1:] - np.outer(first, weights)) / self.total
            covariance = deviations @ deviations.T * count / max(count - 1, 1)
            # The design effect: how many samples say as much as one independent sample.
            size /= max(1, float(ratio(np.trace(covariance), independent, size / count)))
            degrees = count - 1
        resolution = 1 / size
        if len(shares := self.class_totals[self.class_totals > 0] / self.total) > 1:
            degrees = min(degrees, size * (1 - shares.max()))
            if metric and metric.by_class:
                resolution /= len(shares) * max(shares.min(), 1 / size)
        if metric is None:
            return Scores(means, covariance, degrees, 0.0, bool(self.clusters.size))
        values = metric.from_mean(means)
        if metric.root:
            slopes = ratio(0.5, values[: len(first)])
            covariance = covariance * np.outer(slopes, slopes)
        step = float(not metric.needs_outputs) if metric.step is None else metric.step
        return Scores(values, covariance, degrees, resolution * step, bool(self.clusters.size))
