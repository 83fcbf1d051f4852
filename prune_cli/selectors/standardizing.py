"""Put models on one scale before they are chosen and combined, for a metric of ranks.

AUC and Spearman's correlation see only the order of a model's outputs. So one good model may
predict prices, another their logarithms and a third their ranks. Their mean follows whichever
varies most, and a search on squared error takes the others for poor models.

A z-score is linear, so a weighted mean of z-scores is a case of the ``stack`` rule. The scales end
up in its weights and its intercept, and nothing else is needed to serve it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prune_cli.core.arrays import Array, ratio
from prune_cli.core.batch import Batch, MemoryPart
from prune_cli.core.budget import Budget
from prune_cli.core.scoring import score_candidates
from prune_cli.core.task import ByTask, Regression, Task
from prune_cli.diversity.counts import RequiredStatistics, count_pairs
from prune_cli.selectors.base import Choice, Fits, Problems, Selector
from prune_cli.selectors.search.logistic import INTERCEPT_RIDGE, LogisticCombiner
from prune_cli.selectors.stacking import as_stack
from prune_cli.selectors.training import FoldStatistics, TrainingSet

# A model is on another scale if standardizing moves its outputs by this share of their spread.
OTHER_SCALE = 0.5
# The standard errors by which the standardized answer must lead the raw one.
CLEAR_LEAD = 1.0
# What is added to a probability before its logarithm.
FLOOR = 1e-3
# Models that predict nothing still keep this much of a spread, so that their order survives.
_LEAST_SLOPE = 0.01
# For the standard error of a user's metric.
_BOOTSTRAP_REPLICATES = 40
# Whether the scales differ is judged on a training set's share of a draw of this many rows.
_SAMPLES_TO_COMPARE_SCALES = 6_000
_FEWEST_TO_COMPARE_SCALES = 500


@dataclass(frozen=True)
class Standardized(Selector):
    """Runs the inner selector on standardized outputs too, wherever the models' scales differ.

    The standardized answer is taken if it scores clearly better on the training set. Both answers
    come from the same search, so neither is flattered more than the other.
    """

    inner: Selector

    @property
    def requires(self) -> RequiredStatistics:
        return self.inner.requires | RequiredStatistics(rereads=True)

    def fit(self, data: FoldStatistics, problems: Problems) -> Fits:
        fits = self.inner.fit(data, problems)
        drawn = data.sampled.row_samples.of(_SAMPLES_TO_COMPARE_SCALES).load(scores=True)
        for blocks in data.predictions.runner.track("Standardizing", problems, len(problems)):
            training = data.sampled.training(blocks)
            few = drawn.samples(np.flatnonzero(drawn.in_blocks(blocks)))
            if len(few) < _FEWEST_TO_COMPARE_SCALES:
                few = training.samples
            if Scales.of(training, few).differ(few):
                scales = Scales.of(training, training.samples)
                standardized = self._fit_standardized(training, scales, problems[blocks])
                # The first budget is the user's, and the rest of the curve follows it.
                if _clearly_better(training, standardized[0], fits[blocks][0]):
                    fits[blocks] = standardized
        return fits

    def _fit_standardized(
        self, training: TrainingSet, scales: Scales, budgets: Sequence[Budget]
    ) -> list[Choice]:
        """The inner selector sees a pool of the training samples alone, standardized."""
        predictions = training.predictions
        parts = tuple(
            MemoryPart(scales.batch(batch), predictions.n_classes)
            for batch in predictions.batches()
        )
        pool = replace(predictions, parts=parts, runner=predictions.local_runner)
        needs = replace(self.inner.requires, metric=training.data.counted)
        counts, _ = count_pairs(pool, needs, average=True, by_fold=True)
        folds = replace(training.data.folds, predictions=pool)
        data = replace(training.data, folds=folds, counts=counts)
        choices = self.inner.fit(data, {data.blocks: budgets})[data.blocks]
        return [scales.on_raw_outputs(choice) for choice in choices]


def _clearly_better(training: TrainingSet, challenger: Choice, favorite: Choice) -> bool:
    metric, predictors = training.metric, [favorite.predictor, challenger.predictor]
    scores = score_candidates(
        training.predictions, predictors, metric, replicates=_BOOTSTRAP_REPLICATES
    )
    lead = metric.sign * (scores.values[1] - scores.values[0])
    return bool(lead > CLEAR_LEAD * scores.errors(0)[1] + scores.tie)


@dataclass(frozen=True, eq=False)
class Scales:
    """Model i's standardized margins are ``factors[i] * margins + offsets[i]``.

    Margins are values, log odds or log probabilities. Every model gets the same mean and the same
    spread: those at which the better half of the pool, averaged, fits the labels. So the result is
    still a usable value or probability, and squared error is a fair guide for a search.

    Attributes
    ----------
    factors : (n_models,)
    offsets : (n_models, n_outputs)
    """

    task: Task
    factors: Array
    offsets: Array

    @classmethod
    def of(cls, training: TrainingSet, samples: Batch) -> Scales:
        """Fitted on ``samples``, which are all or some of the training set's."""
        task = training.pool.task
        assert samples.scores is not None
        means, spreads = margin_moments(task, samples, FLOOR)
        factors = ratio(1.0, spreads)

        better_half = training.order[: (len(factors) + 1) // 2]
        mean_z_scores = np.zeros(samples.scores.shape[1:])
        for model in better_half:
            deviations = _margins(task, samples.scores[model], FLOOR) - means[model]
            mean_z_scores += deviations * (factors[model] / len(better_half))

        slope, intercept = _CALIBRATIONS[task](task, mean_z_scores, samples)
        factors *= slope
        return cls(task, factors, intercept - factors[:, None] * means)

    def outputs(self, model: int, raw: Array) -> Array:
        """One model's standardized outputs, (n_samples, n_outputs)."""
        margins = self.task.to_margins(raw.astype(np.float64), FLOOR)
        return self.task.from_margins(self.factors[model] * margins + self.offsets[model])

    def batch(self, raw: Batch) -> Batch:
        assert raw.scores is not None
        scores = np.empty_like(raw.scores)
        for model, outputs in enumerate(raw.scores):
            scores[model] = self.outputs(model, outputs)
        votes = self.task.decide(scores).astype(raw.votes.dtype, copy=False)
        return replace(raw, scores=scores, votes=votes)

    def differ(self, samples: Batch) -> bool:
        """Whether any model is far from the common scale."""
        assert samples.scores is not None
        shares = samples.frequencies / samples.frequencies.sum()
        for model in np.flatnonzero(self.factors).tolist():
            standardized = self.outputs(model, samples.scores[model])
            spread = _root_mean_square(standardized - shares @ standardized, shares)
            moved = _root_mean_square(standardized - samples.scores[model], shares)
            if moved > OTHER_SCALE * spread:
                return True
        return False

    def on_raw_outputs(self, choice: Choice) -> Choice:
        """Turn a choice among standardized outputs into one that takes the models' own."""
        predictor, kept = choice.weighted, choice.kept
        weights = choice.weights[kept]
        if predictor.normalized:
            weights = weights / weights.sum()
        intercept = weights @ self.offsets[kept]
        if predictor.intercept is not None:
            intercept += predictor.intercept[0]
        floor = FLOOR if self.task.arithmetic.probabilistic else None
        stacked = as_stack(choice, weights * self.factors[kept], intercept, floor)
        objective = choice.objective or "its choice"
        return replace(stacked, objective=f"{objective}, on standardized outputs")


def margin_moments(task: Task, samples: Batch, floor: float) -> tuple[Array, Array]:
    """Each model's mean margins, (n_models, n_outputs), and their spread, (n_models,).

    The spread is a standard deviation, pooled over the outputs. It is 0 for a constant model.
    """
    assert samples.scores is not None
    n_models, _, n_outputs = samples.scores.shape
    shares = samples.frequencies / samples.frequencies.sum()
    means, spreads = np.empty((n_models, n_outputs)), np.empty(n_models)
    for model, outputs in enumerate(samples.scores):
        margins = _margins(task, outputs, floor)
        means[model] = shares @ margins
        spreads[model] = _root_mean_square(margins - means[model], shares)
    is_constant = spreads <= 1e-12 * np.abs(means).max(axis=1)
    return means, np.where(is_constant, 0.0, spreads)


def _margins(task: Task, outputs: Array, floor: float) -> Array:
    margins = task.to_margins(outputs.astype(np.float64), floor)
    if task.sums_to_one:
        # A softmax ignores what all the classes of a sample share.
        return np.asarray(margins - margins.mean(axis=1, keepdims=True))
    return margins


def _root_mean_square(values: Array, shares: Array) -> float:
    return float(np.sqrt(np.mean(shares @ values**2)))


def _linear_calibration(task: Task, z_scores: Array, samples: Batch) -> tuple[float, Array]:
    """The slope and the intercept that take z-scores to the targets, by least squares."""
    shares = samples.frequencies / samples.frequencies.sum()
    mean = shares @ samples.truth
    deviations = samples.truth - mean
    slope = ratio(shares @ (z_scores[:, 0] * deviations), shares @ z_scores[:, 0] ** 2)
    least = _LEAST_SLOPE * (_root_mean_square(deviations, shares) or 1)
    return max(float(slope), least), np.array([mean])


def _logistic_calibration(task: Task, z_scores: Array, samples: Batch) -> tuple[float, Array]:
    """The same for probabilities, by logistic regression (Platt scaling)."""
    # A rare class needs an intercept far from 0, so the ridge is weakened to that of one sample.
    repeats = INTERCEPT_RIDGE * samples.frequencies / samples.frequencies.mean()
    combiner = LogisticCombiner(task, z_scores[None], samples.truth, repeats)
    (slope,), intercept, _ = combiner.fit(np.ones(1))
    return max(float(slope), _LEAST_SLOPE), intercept


_CALIBRATIONS: ByTask[Callable[[Task, Array, Batch], tuple[float, Array]]] = ByTask(
    {Regression: _linear_calibration, Task: _logistic_calibration}
)
