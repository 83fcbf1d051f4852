"""Score a selection on other samples, beside the full pool."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from prune_cli.core.arrays import TIE, Array
from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.core.fingerprint import Checksum, describe_source
from prune_cli.core.metrics import get_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.scoring import score_candidates
from prune_cli.core.selection import Selection
from prune_cli.core.source import Source


@dataclass(frozen=True)
class Gates:
    """``min_score`` is the worst score allowed, so for a loss it is a ceiling."""

    max_drop: float | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        if not np.isfinite([self.max_drop or 0, self.min_score or 0]).all():
            raise OptionError("--max-drop and --min-score must be finite numbers.")


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """``interval`` is the paired 95% interval of ``difference``, which is selection - full."""

    kind: ClassVar[str] = "evaluation"

    metric: str
    selection: float
    full: float
    passed: bool
    difference: float
    interval: tuple[float, float]
    models: tuple[str, ...]
    pool_size: int
    failures: tuple[str, ...]
    warnings: tuple[str, ...]
    parameters: Gates = field(repr=False)
    source: Source = field(repr=False)


def selection_rule(selection: Selection, predictions: Predictions) -> str:
    """The selection's rule, as it plays out on this pool."""
    if (selection.combine == "sum") != predictions.are_rounds:
        ours, theirs = ("sums", "lacks") if selection.combine == "sum" else ("does not sum", "has")
        raise InputError(
            f"{predictions.name}: the selection {ours} boosting rounds, but this file {theirs} a "
            "base_margin column."
        )
    return selection.combine if predictions.has_scores else "vote"


def selection_weights(selection: Selection, predictions: Predictions) -> Array:
    """The weights of the selection and of the full pool, as (2, n_models)."""
    kept = {member.name: member.weight for member in selection.models}
    pool = {member.name: member.weight for member in selection.pool}
    own = dict(zip(predictions.models, predictions.pool_weights, strict=True))
    full = pool if pool.keys() >= own.keys() and not predictions.options.model_weights else own
    return np.array([[side.get(name, 0.0) for name in predictions.models] for side in (kept, full)])


def evaluate_selection(
    selection: Selection, predictions: Predictions, metric_name: str | None, gates: Gates
) -> Evaluation:
    """``predictions`` must have been opened with the selection's models and classes."""
    predictions.require_labels("evaluation")
    metric = get_metric(metric_name or selection.parameters.metric)
    rule = selection_rule(selection, predictions)
    metric.require(rule, predictions.name)
    tally = score_candidates(predictions, selection_weights(selection, predictions), rule, metric)
    score, full = tally.scores.tolist()
    failures = []
    if gates.max_drop is not None and (drop := metric.sign * (full - score)) > gates.max_drop + TIE:
        failures.append(f"{metric.name} is worse by {drop:.4g}; --max-drop is {gates.max_drop:g}")
    if gates.min_score is not None and metric.sign * (gates.min_score - score) > TIE:
        failures.append(f"{metric.name} {score:.4g} is worse than --min-score {gates.min_score:g}")
    source = describe_source(predictions, predictions.scan(Checksum.of(predictions), scores=False))
    return Evaluation(
        metric=metric.name,
        selection=score,
        full=full,
        passed=not failures,
        difference=score - full,
        interval=tally.interval(0, 1),
        models=tuple(selection.names),
        pool_size=predictions.n_models,
        failures=tuple(failures),
        warnings=tuple(_warnings(selection, predictions, source)),
        parameters=gates,
        source=source,
    )


def _warnings(selection: Selection, predictions: Predictions, source: Source) -> list[str]:
    found = []
    same_file = source.path and source.path == selection.source.path
    if source.fingerprint == selection.source.fingerprint or (
        same_file and predictions.n_models < len(selection.pool)
    ):
        found.append(
            "These are the same rows that chose the selection, so this score flatters it. "
            "Evaluate on held-out rows."
        )
    present = set(predictions.models)
    if absent := [member.name for member in selection.pool if member.name not in present]:
        found.append(f"The full pool is scored without {examples(absent)}, which this file lacks.")
    if selection.combine == "mean" and not predictions.has_scores:
        found.append("The selection averages probabilities, but this file has none, so it votes.")
    return found
