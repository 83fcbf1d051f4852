"""Signs that a file does not hold what a selection was made from: other columns, rows or units.

A gate compares two ensembles of the same models, so a fault that ruins both would pass it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array, ratio
from prune_cli.core.batch import Batch, Request, WrappedPart
from prune_cli.core.errors import InputError, examples
from prune_cli.core.fingerprint import Checksum
from prune_cli.core.metrics import Metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import EachModel, Predictor
from prune_cli.core.sample_columns import with_codes
from prune_cli.core.score_style import Style
from prune_cli.core.scoring import observe, score_candidates

# Classes are tried in other orders up to this many. Beyond it, `far_below` still applies.
_MOST_CLASSES = 2000
_MOST_SUSPECTS = 16
_Z_999 = 3.09
# A loss that is this many times smaller for every model points to other units.
_OTHER_UNITS = 30


@dataclass(frozen=True, eq=False)
class FileSums:
    """What one pass gathers for these checks. A sum that does not apply is empty.

    Attributes
    ----------
    own : (n_models,), each model's values of a metric that streams
    hits : (predicted, true), how many rows have each pair of classes
    """

    checksum: int
    total: float
    own: Array
    hits: Array

    def __add__(self, other: FileSums) -> FileSums:
        return FileSums(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def file_sums(predictions: Predictions, predictor: Predictor, metric: Metric | None) -> FileSums:
    """``hits`` are those of ``predictor``, and ``own`` scores are on ``metric``."""
    size = predictions.n_classes if predictions.n_classes <= _MOST_CLASSES else 0
    if metric and not metric.streams:
        metric = None
    work = partial(_sums, Checksum.of(predictions), predictor, metric, size)
    return predictions.scan(work, scores=predictions.has_scores)


def _sums(
    checksum: Checksum, predictor: Predictor, metric: Metric | None, size: int, batch: Batch
) -> FileSums:
    weights, own = batch.frequencies, np.zeros(0)
    hits: Array = np.zeros((0, 0))
    if metric:
        every = EachModel(predictor.task, range(len(batch.votes)))
        own = observe(batch, [every], metric) @ weights
    if size:
        said, truth = predictor.combine(batch).decisions[0][weights > 0], batch.truth[weights > 0]
        if said.ndim == 1:
            cells = said.astype(np.intp) * size + truth
            hits = np.bincount(cells, minlength=size**2).reshape(size, size)
        else:
            hits = said.T.astype(np.float64) @ (truth == 1)
    return FileSums(checksum(batch), float(weights.sum()), own, hits)


def require_class_order(predictions: Predictions, hits: Array, accuracy_lost: float) -> None:
    """Refuse a file whose predictions fit the labels far better under other class names.

    A sound model may name a rare class too often, so a reordering must raise the classes' recall
    too, or explain ``accuracy_lost``, which is the models' mean loss since the selection.
    """
    if not (size := len(hits)):
        return
    right = np.diag(hits)
    if (right >= hits.max(axis=0)).all() or (right >= hits.max(axis=1)).all():
        return
    from scipy.optimize import linear_sum_assignment

    order = linear_sum_assignment(hits + np.eye(size) / 2, maximize=True)[1]
    recalls = ratio(hits, hits.sum(axis=0))
    for cycle in _cycles(order):
        old, new = hits[cycle, cycle].sum(), hits[cycle, order[cycle]].sum()
        # Hoeffding's bound at 1 in 1,000, over every cycle of this length.
        clear = (new - old) ** 2 > 2 * (new + old) * math.log(1000 * size ** min(len(cycle), 50))
        recalled = recalls[cycle, order[cycle]].sum() > 1.3 * recalls[cycle, cycle].sum()
        if clear and (recalled or accuracy_lost > (new - old) / hits.sum() / 2):
            first, second = (predictions.classes[code] for code in (cycle[0], order[cycle[0]]))
            raise InputError(
                f"{predictions.name}: the classes look out of order: what is read as {first!r} "
                f"fits {second!r}. Reordering {examples(predictions.classes[c] for c in cycle)} "
                f"takes their right answers from {old:,.0f} to {new:,.0f}.\nSave the predictions "
                "in the selection's order, or give the order of their columns with --classes (to "
                "`prune import`, if that wrote the file)."
            )


def _cycles(order: Array) -> Iterator[list[int]]:
    """The cycles of a permutation, without the places that it leaves alone."""
    left = {place for place, image in enumerate(order.tolist()) if image != place}
    while left:
        cycle = [min(left)]
        while (image := int(order[cycle[-1]])) != cycle[0]:
            cycle.append(image)
        left -= set(cycle)
        yield cycle


@dataclass(frozen=True)
class Recorded:
    """A predictor's score here, and the score that a selection recorded for it."""

    name: str
    predictor: Predictor
    score: float
    recorded: float


def model_scores(
    predictions: Predictions, recorded: Mapping[str, float], metric: Metric, sums: FileSums
) -> list[Recorded]:
    """Each model that has a recorded score, with its score on these samples."""
    if not recorded:
        return []
    every = EachModel(predictions.task, range(predictions.n_models))
    if metric.streams:
        values = metric.from_mean(sums.own / sums.total).tolist()
    else:
        values = score_candidates(predictions, [every], metric, paired=0).values.tolist()
    return [
        Recorded(repr(name), replace(every, models=range(i, i + 1)), values[i], recorded[name])
        for i, name in enumerate(predictions.models)
        if name in recorded
    ]


def far_below(
    predictions: Predictions, entries: Sequence[Recorded], metric: Metric, recorded_samples: int
) -> list[str]:
    """A message if some have lost two thirds of their lead over chance, beyond doubt.

    Chance is the score of the same predictions against shuffled labels, or 0 for graded answers.
    """

    def fall(entry: Recorded) -> float:
        return metric.sign * (entry.recorded - entry.score)

    suspects = [entry for entry in entries if fall(entry) > abs(entry.recorded) / 10]
    suspects = sorted(suspects, key=fall, reverse=True)[:_MOST_SUSPECTS]
    if not suspects:
        return []
    predictors = [entry.predictor for entry in suspects]
    scores = score_candidates(predictions, predictors, metric)
    chance: Array = np.zeros(len(suspects))
    if not metric.graded:
        chance = score_candidates(_shuffled(predictions), predictors, metric, paired=0).values
    # The recorded score has an error of its own.
    noise = math.sqrt(1 + predictions.n_samples / (recorded_samples or predictions.n_samples))
    found = []
    for place, entry in enumerate(suspects):
        margin = scores.margin(place, None, 0.999)
        if margin == math.inf:
            # Heavy tails allow no interval, but a fall of many standard errors is still telling.
            margin = _Z_999 * scores.errors()[place]
        recorded_lead = metric.sign * (entry.recorded - chance[place])
        if fall(entry) > noise * margin and fall(entry) > 2 / 3 * recorded_lead:
            found.append(entry)
    if not found:
        return []
    worst, others = found[0], ""
    if len(found) > 1:
        others = f", as do {', '.join(entry.name for entry in found[1:4])}"
    style = Style.of_metric(metric, worst.recorded)
    scores_shown = f"{style.score(worst.score)} against {style.score(worst.recorded)}"
    return [
        f"{worst.name} scores far worse than when the selection was made ({metric.name} "
        f"{scores_shown}){others}. The classes, rows or units of "
        "this file may be mixed up; `prune check` may say how."
    ]


def far_above(predictions: Predictions, entries: Sequence[Recorded], metric: Metric) -> list[str]:
    """A message if every model's loss is a small fraction of its record, as in smaller units.

    A limit on a loss is in the units of the targets, so such a file would keep any limit.
    """
    has_units = predictions.task.has_units and metric.sign < 0
    if not (has_units and entries):
        return []
    if not all(0 <= _OTHER_UNITS * entry.score < entry.recorded for entry in entries):
        return []
    first = entries[0]
    return [
        f"Every model's {metric.name} is far smaller than when the selection was made "
        f"({first.name}: {first.score:.4g} against {first.recorded:.4g}). This file may be in "
        "other units than the limits are."
    ]


@dataclass(frozen=True)
class _Relabeled(WrappedPart):
    def batches(self, request: Request) -> Iterator[Batch]:
        return (replace(b, labels=b.columns["label"]) for b in self.inner.batches(request))


def _shuffled(predictions: Predictions) -> Predictions:
    labels = np.concatenate(predictions.scan(_labels, scores=False))
    sizes = (int(part.class_counts.sum()) for part in predictions.parts)
    shuffled = {"label": np.random.default_rng(0).permutation(labels)}
    return replace(
        predictions, parts=tuple(map(_Relabeled, with_codes(predictions.parts, sizes, shuffled)))
    )


def _labels(batch: Batch) -> list[Array]:
    return [batch.truth]
