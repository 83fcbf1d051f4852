"""What a selector is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prune_cli.core.arrays import Array, best_first
from prune_cli.core.batch import Batch
from prune_cli.core.metrics import Metric, get_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.scoring import score_candidates
from prune_cli.core.selection import Graph
from prune_cli.core.settings import Settings
from prune_cli.diversity.counts import PairCounts
from prune_cli.grouping.ranking import Ranking


@dataclass(frozen=True, eq=False)
class Choice:
    """The weight of every model in the pool; 0 leaves a model out."""

    weights: Array
    ranking: Ranking | None = None
    graphs: tuple[Graph, ...] = ()

    @property
    def kept(self) -> Array:
        return np.asarray(self.weights != 0)


@dataclass(frozen=True, eq=False)
class Training:
    """The samples that a selector may look at: all but those of the ``held_out`` folds."""

    predictions: Predictions
    counts: PairCounts
    settings: Settings
    rule: str
    held_out: tuple[int, ...] = ()

    @property
    def metric(self) -> Metric:
        return get_metric(self.settings.metric)

    @cached_property
    def model_weights(self) -> Array:
        """The weight that one pick of each model carries: 1, or its AdaBoost vote weight."""
        return self.predictions.pool_weights

    @cached_property
    def samples(self) -> Batch:
        """Every sample at once, for the methods that cannot work from counts."""
        return self.predictions.load(scores=self.rule != "vote")

    @cached_property
    def merit(self) -> Array:
        """Each model's own score on the metric, signed so that higher is better."""
        counts, name = self.counts, self.settings.metric
        if name == "accuracy":
            return counts.accuracy
        if name in ("brier", "log-loss"):
            return -(np.diag(counts.brier) if name == "brier" else counts.log_loss / counts.total)
        return self.score(np.eye(self.predictions.n_models))

    @cached_property
    def order(self) -> Array:
        """The models, best first."""
        return best_first(self.merit)

    def score(self, picks: Array) -> Array:
        """The merit of each row of ``picks``, which says how often it takes each model."""
        weights = picks * self.model_weights
        tally = score_candidates(self.predictions, weights, self.rule, self.metric, paired=False)
        return self.metric.sign * tally.scores

    def generator(self) -> np.random.Generator:
        return self.settings.generator(*self.held_out)

    def choice(self, picks: Array) -> Choice:
        """The choice that takes each model this many times."""
        weights = picks * self.model_weights
        return Choice(weights / weights.sum())
