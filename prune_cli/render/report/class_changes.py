"""Which classes gain and which lose when the full pool gives way to a selection."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from prune_cli.core.arrays import TIE, Array, best_first
from prune_cli.core.batch import Batch
from prune_cli.core.classes import Label
from prune_cli.core.metrics import METRICS
from prune_cli.core.predictions import Predictions
from prune_cli.core.scoring import Tally, observe
from prune_cli.core.selection import Selection
from prune_cli.evaluation.evaluate import selection_rule, selection_weights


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
    rule, weights = (
        selection_rule(selection, predictions),
        selection_weights(selection, predictions),
    )
    work = partial(_count, weights, rule, predictions.n_classes)
    sums = predictions.scan(work, scores=rule != "vote")
    found = []
    for code in np.flatnonzero(sums[0]):
        samples, total, kept, full, both = sums[:, code].tolist()
        products = np.array([[kept, both], [both, full]])
        tally = Tally(int(samples), total, np.diag(products), products)
        recalls = kept / total, full / total, (kept - full) / total
        label = predictions.classes[code]
        found.append(ClassChange(label, tally.samples, *recalls, tally.interval(0, 1)))
    order = best_first(np.array([-change.difference for change in found]))
    return ClassChanges(tuple(found[place] for place in order))


def _count(weights: Array, rule: str, n_classes: int, batch: Batch) -> Array:
    """By class: the samples, their weight, and the weight that each side, and both, get right."""
    kept, full = observe(batch, weights, rule, METRICS["accuracy"])
    each = batch.frequencies
    rows = each > 0, each, each * kept, each * full, each * (kept & full)
    return np.array([np.bincount(batch.truth, row, n_classes) for row in rows])
