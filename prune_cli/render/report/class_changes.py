"""Which classes gain and which lose when the full pool gives way to a selection."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from prune_cli.core.arrays import TIE, Array, best_first
from prune_cli.core.batch import Batch
from prune_cli.core.classes import Label
from prune_cli.core.metrics import get_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import Predictor
from prune_cli.core.restore import pool_predictor, selection_predictor
from prune_cli.core.scores import ScoreSums
from prune_cli.core.scoring import observe
from prune_cli.core.selection import Selection


@dataclass(frozen=True)
class ClassChange:
    """Recall on one class. ``interval`` is the paired 95% interval of ``difference``."""

    label: Label
    samples: int
    selection: float
    full: float
    difference: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class ClassChanges:
    """Every class that has samples, from the largest loss to the largest gain."""

    classes: tuple[ClassChange, ...]

    @property
    def losing(self) -> int:
        return sum(change.difference < -TIE for change in self.classes)

    @property
    def gaining(self) -> int:
        return sum(change.difference > TIE for change in self.classes)

    def extremes(self, each: int) -> tuple[ClassChange, ...]:
        """The first and the last ``each`` classes."""
        return self.classes[:each] + self.classes[each:][-each:]


def class_changes(selection: Selection, predictions: Predictions) -> ClassChanges:
    """``predictions`` must have been opened with the selection's models and classes."""
    pair: list[Predictor] = [
        selection_predictor(selection, predictions),
        pool_predictor(selection, predictions),
    ]
    work = partial(_count, pair, predictions.n_classes)
    sums = predictions.scan(work, scores=pair[0].reads_scores)
    found = []
    for code in np.flatnonzero(sums[0]):
        samples, total, kept, full, both = sums[:, code].tolist()
        products = np.array([[kept, both], [both, full]])
        tally = ScoreSums(int(samples), total, np.diag(products), products)
        recalls = kept / total, full / total, (kept - full) / total
        label = predictions.classes[code]
        found.append(
            ClassChange(
                label, tally.samples, *recalls, tally.scores(get_metric("accuracy")).interval(0, 1)
            )
        )
    order = best_first(np.array([-change.difference for change in found]))
    return ClassChanges(tuple(found[place] for place in order))


def _count(predictors: list[Predictor], n_classes: int, batch: Batch) -> Array:
    """By class: the samples, their weight, and the weight that each side, and both, get right."""
    kept, full = observe(batch, predictors, get_metric("accuracy"))
    each = batch.frequencies
    rows = each > 0, each, each * kept, each * full, each * (kept & full)
    return np.array([np.bincount(batch.truth, row, n_classes) for row in rows])
