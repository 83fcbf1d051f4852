"""Score a selection on other samples, beside the full pool."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from prune_cli.core.errors import OptionError, examples
from prune_cli.core.fingerprint import Checksum, describe_source
from prune_cli.core.metrics.custom import resolve_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.restore import pool_predictor, selection_predictor
from prune_cli.core.rules import RULES
from prune_cli.core.scoring import score_candidates
from prune_cli.core.selection import Selection
from prune_cli.core.settings import Settings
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
    minimize: bool = False
    parameters: Gates = field(repr=False)
    source: Source = field(repr=False)


def evaluate_selection(
    selection: Selection, predictions: Predictions, settings: Settings, gates: Gates
) -> Evaluation:
    """``predictions`` must have been opened with the selection's models and classes.

    ``settings`` name the metric.
    """
    predictions.require_labels("evaluation")
    metric, own = resolve_metric(settings, predictions), selection_predictor(selection, predictions)
    metric.require(predictions, type(own))
    scores = score_candidates(predictions, [own, pool_predictor(selection, predictions)], metric)
    score, full = scores.values.tolist()
    failures = []
    if (
        gates.max_drop is not None
        and (drop := metric.sign * (full - score)) > gates.max_drop + scores.tie
    ):
        failures.append(f"{metric.name} is worse by {drop:.4g}; --max-drop is {gates.max_drop:g}")
    if gates.min_score is not None and metric.sign * (gates.min_score - score) > scores.tie:
        failures.append(f"{metric.name} {score:.4g} is worse than --min-score {gates.min_score:g}")
    source = describe_source(predictions, predictions.scan(Checksum.of(predictions), scores=False))
    return Evaluation(
        metric=metric.name,
        selection=score,
        full=full,
        passed=not failures,
        difference=score - full,
        interval=scores.interval(0, 1),
        models=tuple(selection.names),
        pool_size=predictions.n_models,
        failures=tuple(failures),
        warnings=tuple(_warnings(selection, predictions, source)),
        minimize=metric.sign < 0,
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
            "These are the same rows that chose the selection, so this score is optimistic. "
            "Evaluate on held-out rows."
        )
    present = set(predictions.models)
    if absent := [member.name for member in selection.pool if member.name not in present]:
        found.append(f"The full pool is scored without {examples(absent)}, which this file lacks.")
    if RULES[selection.combine].reads_scores and not predictions.has_scores:
        found.append("The selection averages probabilities, but this file has none, so it votes.")
    return found
