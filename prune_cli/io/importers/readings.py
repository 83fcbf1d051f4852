"""Of the ways that a sheet gives one model's predictions, choose the most informative."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from prune_cli.core.errors import InputError, examples
from prune_cli.io.importers.families import is_run, loose_key, sums_to_one
from prune_cli.io.importers.options import TOP_K, ImportOptions
from prune_cli.io.importers.outputs import Output
from prune_cli.io.importers.sample_columns import interchangeable
from prune_cli.io.importers.score_order import shown_order
from prune_cli.io.importers.sheets import Column
from prune_cli.io.importers.stacks import Hints
from prune_cli.io.score_kinds import SCORE_KINDS

# From this many rows on, scores that always fall from left to right are no accident.
_TELLING_ROWS = 10


def best_readings(
    outputs: list[Output], where: str, options: ImportOptions, hints: Hints
) -> list[Output]:
    """One output a model: scores for every class, else one score, else predicted classes."""
    models = {output.model for output in outputs if output.model}
    by_model: dict[str, list[Output]] = {}
    for output in outputs:
        # Beside one model's scores, a bare "prediction" is that model's too.
        joins = len(models) == 1 and not output.model and not output.width
        by_model.setdefault(next(iter(models)) if joins else output.model, []).append(output)
    best = [
        replace(_best(readings, where, options, hints), model=model)
        for model, readings in by_model.items()
    ]
    if len({output.classes for output in best if output.width == 1}) > 1:
        # Among several, "pred_0" numbers a model and not a class.
        return [replace(output, classes=None) if output.width == 1 else output for output in best]
    return best


def is_confidence(output: Output, n_classes: int) -> bool:
    """Whether a single score may be that of the predicted class, which is never the lesser."""
    return output.scores is not None and (n_classes > 2 or not (output.scores < 0.5).any())


def _best(readings: list[Output], where: str, options: ImportOptions, hints: Hints) -> Output:
    voters = [Column(output.described, output.votes) for output in readings if not output.width]
    n_classes = max(len(hints.classes), *(len(voter.distinct) for voter in voters), 0)
    known = set(map(loose_key, hints.classes))

    def merit(output: Output) -> tuple[int, bool]:
        if output.scores is None:
            return 1, not known.isdisjoint(map(loose_key, Column("", output.votes).distinct))
        inside = not ((output.scores < 0) | (output.scores > 1)).any()
        if output.width == 1:
            return 0 if voters and is_confidence(output, n_classes) else 2, inside
        return 0 if _by_rank(output, options) else 3, inside

    merits = list(map(merit, readings))
    best, *ties = [o for o, value in zip(readings, merits, strict=True) if value == max(merits)]
    if _by_rank(best, options):
        raise InputError(
            f"{where}: {best.described} fall from left to right in every row, so they look like "
            "the k best scores and not a score for each class.\nName the column of predicted "
            "classes with --prediction-column. If they are by class, use --scores probabilities "
            "or --scores logits."
        )
    for tie in ties:
        if tie.width or not interchangeable(Column("", best.votes), Column("", tie.votes)):
            raise InputError(
                f"{where}: {examples(o.described for o in (best, *ties))} could each be the "
                "prediction.\nChoose with --prediction-column."
            )
    return replace(best, shown=shown_order(best, voters)) if best.width else best


def _by_rank(output: Output, options: ImportOptions) -> bool:
    scores = output.scores
    if scores is None or output.width < 2 or options.scores in SCORE_KINDS:
        return False
    if not is_run(output.classes or (0,)) or (output.width == 2 and sums_to_one(scores)):
        return False
    telling = len(scores) >= _TELLING_ROWS or options.scores == TOP_K or not sums_to_one(scores)
    varied = (scores != scores[0]).any() and (output.width > 2 or not (scores < 0).any())
    with np.errstate(invalid="ignore"):
        return bool(telling and varied and not (np.diff(scores.astype(float)) > 0).any())
