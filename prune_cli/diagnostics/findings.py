"""Signs that a pool is not what its owner thinks."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from prune_cli.core.arrays import Array, best_first
from prune_cli.core.batch import Fault
from prune_cli.core.classes import Label
from prune_cli.core.errors import examples
from prune_cli.core.predictions import Predictions
from prune_cli.diagnostics.chance import at_chance, likely_causes, too_good
from prune_cli.diagnostics.model_stats import ModelStats, model_stats
from prune_cli.diversity.counts import PairCounts

FEW_SAMPLES = 100
# Two models that share fewer mistakes than this may do so by luck.
_TELLING_MISTAKES = 20


@dataclass(frozen=True)
class Finding:
    """One thing that looks wrong, and the models that it concerns."""

    kind: str
    message: str
    models: tuple[str, ...] = ()


@dataclass(frozen=True)
class ModelSummary:
    """``accuracy`` is None without labels, and for boosting rounds."""

    name: str
    kind: str
    accuracy: float | None
    duplicate_of: str | None


@dataclass(frozen=True)
class Check:
    """What is in a pool, and what looks wrong."""

    kind: ClassVar[str] = "check"

    samples: int
    classes: tuple[Label, ...]
    labelled: bool
    models: tuple[ModelSummary, ...]
    findings: tuple[Finding, ...]


def check_pool(predictions: Predictions) -> Check:
    """Every finding. Bad cells are among them if the pool was opened leniently."""
    stats, names = model_stats(predictions), predictions.models
    graded = predictions.labelled and not predictions.are_rounds
    copies = _copies(stats.digests) if _stand_alone(predictions) else {}
    findings = [
        *_bad_cells(stats.faults, names),
        *_duplicates(names, copies, "duplicate"),
        *(_useless(predictions, stats) if _stand_alone(predictions) else ()),
        *(_perfect(names, stats.accuracy, stats.class_totals, stats.size) if graded else ()),
        *(_misspelled(predictions.classes, stats) if graded else ()),
        *(_few_samples(stats.size) if predictions.labelled else ()),
    ]
    models = tuple(
        ModelSummary(
            name,
            predictions.kinds[model],
            float(stats.accuracy[model]) if graded else None,
            names[copies[model]] if model in copies else None,
        )
        for model, name in enumerate(names)
    )
    return Check(
        predictions.n_samples, predictions.classes, predictions.labelled, models, tuple(findings)
    )


def free_warnings(predictions: Predictions, counts: PairCounts) -> list[str]:
    """The findings that need nothing beyond the counts that every selection makes."""
    names, findings = predictions.models, list(_few_samples(counts.size))
    if not predictions.labelled or predictions.are_rounds:
        return [finding.message for finding in findings]
    if _stand_alone(predictions):
        findings += _counted_duplicates(predictions, counts)
        # The counts do not say which classes a model favors, so chance is an even guess.
        shares = counts.class_totals / counts.total
        even = np.tile((shares > 0) / np.count_nonzero(shares), (len(names), 1))
        guessing = at_chance(counts.accuracy, even, shares, counts.size)
        if weak := tuple(names[m] for m in best_first(-counts.accuracy).tolist() if guessing[m]):
            message = f"No better than chance: {examples(weak, 3)}. `prune check` says why."
            findings.append(Finding("chance", message, weak))
    findings += _perfect(names, counts.accuracy, counts.class_totals, counts.size)
    return [finding.message for finding in findings]


def _stand_alone(predictions: Predictions) -> bool:
    """Whether each model should be of use by itself. Boosting repeats weak members by design."""
    return not predictions.are_rounds and predictions.model_weights is None


def _named(names: Sequence[str], mask: Array) -> tuple[str, ...]:
    return tuple(names[model] for model in np.flatnonzero(mask).tolist())


def _copies(signatures: Sequence[object]) -> dict[int, int]:
    """For each model that repeats an earlier one, the earliest."""
    first: dict[object, int] = {}
    earliest = [first.setdefault(signature, model) for model, signature in enumerate(signatures)]
    return {model: original for model, original in enumerate(earliest) if model != original}


def _bad_cells(faults: Sequence[Fault], names: Sequence[str]) -> Iterator[Finding]:
    grouped: dict[tuple[str, str], list[Fault]] = {}
    for fault in faults:
        grouped.setdefault((fault.kind, fault.model), []).append(fault)
    for (kind, name), same in grouped.items():
        count, is_model = sum(fault.count for fault in same), name in names
        rows = f"row {same[0].row}" + (f" and {count - 1:,} more" if count > 1 else "")
        message = f"{'Model' if is_model else 'Column'} {name!r}, {rows}: {same[0].detail}."
        yield Finding(kind, message, (name,) if is_model else ())


def _duplicates(names: Sequence[str], copies: dict[int, int], noun: str) -> Iterator[Finding]:
    by_original: dict[str, list[str]] = {}
    for model, original in copies.items():
        by_original.setdefault(names[original], []).append(names[model])
    groups = [f"{examples(same, 3)} = {name!r}" for name, same in by_original.items()]
    if groups:
        listed = "; ".join(groups[:2]) + ("; and others" if groups[2:] else "")
        message = f"{len(copies):,} {noun} model{'s' if len(copies) > 1 else ''}: {listed}."
        yield Finding("duplicate", message, tuple(names[model] for model in copies))


def _counted_duplicates(predictions: Predictions, counts: PairCounts) -> Iterator[Finding]:
    """The same mistakes prove a duplicate only where a wrong answer can be just one class."""
    certain = predictions.n_classes == 2 and not predictions.has_scores
    same = (counts.only_first + counts.only_first.T) == 0
    if counts.same_class.size and not predictions.has_scores:
        same, certain = np.isclose(counts.same_class, counts.total, rtol=1e-12, atol=0), True
    elif counts.error_products.size:
        own = np.diag(counts.error_products)
        same &= np.add.outer(own, own) - 2 * counts.error_products <= 1e-6 * own
    if not certain:
        # Distinct models agree on every sample if all just name the commonest class.
        telling = (1 - counts.accuracy) * counts.size >= _TELLING_MISTAKES
        same &= telling & ~np.isclose(counts.right, counts.class_totals.max())
    earliest = (same | np.eye(len(same), dtype=bool)).argmax(axis=1)
    noun = "duplicate" if certain else "likely duplicate"
    return _duplicates(predictions.models, _copies(earliest.tolist()), noun)


def _useless(predictions: Predictions, stats: ModelStats) -> Iterator[Finding]:
    names, constant = predictions.models, stats.constant
    if same := _named(names, constant):
        message = f"Constant, with one answer for every sample: {examples(same, 3)}."
        yield Finding("constant", message, same)
    if not predictions.labelled:
        return
    by_cause: dict[str, list[int]] = {}
    for model, cause in likely_causes(predictions, stats, ~constant).items():
        by_cause.setdefault(cause, []).append(model)
    for cause, models in by_cause.items():
        weak = tuple(names[model] for model in models)
        low, high = (f"{pick(stats.accuracy[models]):.1%}" for pick in (min, max))
        span = low if low == high else f"{low} to {high}"
        message = f"No better than chance, at {span}: {examples(weak, 3)}. {cause}"
        yield Finding("chance", message, weak)


def _perfect(
    names: Sequence[str], accuracy: Array, class_totals: Array, size: float
) -> Iterator[Finding]:
    suspect = too_good(accuracy, class_totals / class_totals.sum(), size)
    if found := _named(names, suspect):
        message = (
            f"Suspiciously accurate, at {accuracy[suspect].max():.1%}: {examples(found, 3)}. "
            "The label may have leaked, or these are training rows."
        )
        yield Finding("perfect", message, found)


def _misspelled(classes: Sequence[Label], stats: ModelStats) -> Iterator[Finding]:
    """Classes such as "a" and "A" are two only if both are among the labels and the answers."""
    alike: dict[str, list[int]] = {}
    for code, label in enumerate(classes):
        key = unicodedata.normalize("NFKC", str(label)).casefold().strip(" .\0")
        alike.setdefault(key, []).append(code)
    used = (stats.class_totals > 0) & (stats.predicted > 0).any(axis=0)
    odd = [codes for codes in alike.values() if codes[1:] and not used[codes].all()]
    if odd:
        listed = "; ".join(examples(classes[code] for code in codes) for codes in odd[:3])
        yield Finding("spelling", f"Counted as different classes, but spelled alike: {listed}.")


def _few_samples(size: float) -> Iterator[Finding]:
    if size < FEW_SAMPLES:
        message = f"{size:,.0f} samples are too few to choose among models reliably."
        yield Finding("few-samples", message)
