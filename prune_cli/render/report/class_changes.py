"""Which classes gain and which lose when the full pool gives way to a selection."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import TIE, best_first
from prune_cli.core.predictions import Predictions
from prune_cli.core.restore import document_predictor, pool_predictor
from prune_cli.core.selection import Selection
from prune_cli.evaluation.evaluate import SliceScore
from prune_cli.evaluation.slices import score_classes


@dataclass(frozen=True)
class ClassChanges:
    """Every class that has samples, from the largest loss to the largest gain."""

    classes: tuple[SliceScore, ...]

    @property
    def losing(self) -> int:
        return sum((change.difference or 0) < -TIE for change in self.classes)

    @property
    def gaining(self) -> int:
        return sum((change.difference or 0) > TIE for change in self.classes)

    def extremes(self, each: int) -> tuple[SliceScore, ...]:
        """The first and the last ``each`` classes."""
        return self.classes[:each] + self.classes[each:][-each:]


def class_changes(selection: Selection, predictions: Predictions) -> ClassChanges:
    """``predictions`` must have been opened with the selection's models and classes."""
    pair = document_predictor(selection, predictions), pool_predictor(selection, predictions)
    found = [SliceScore.of(each) for each in score_classes(predictions, pair)]
    order = best_first(np.array([-(change.difference or 0) for change in found]))
    return ClassChanges(tuple(found[place] for place in order))
