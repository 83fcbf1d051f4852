"""Tie a selection to a model's members, and test the smaller model against it."""

from __future__ import annotations

import timeit

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.classes import class_key
from prune_cli.core.errors import InputError, examples
from prune_cli.core.selection import Selection
from prune_cli.core.task import top_class
from prune_cli.estimators.ensemble import Ensemble, about
from prune_cli.estimators.extracting import ROUNDING, member_outputs
from prune_cli.estimators.family import Weights
from prune_cli.estimators.features import Features
from prune_cli.estimators.shrink_report import Latency, Verification

TIMED_SAMPLES = 10_000
TIMED_RUNS = 5


def kept_members(ensemble: Ensemble, selection: Selection) -> tuple[Weights, str]:
    """The selection's weights by member, and its rule as it plays out on this model."""
    places, own = {name: place for place, name in enumerate(ensemble.names)}, ensemble.family.rule
    if strangers := [name for name in selection.names if name not in places]:
        raise InputError(
            f"{ensemble.name}: the selection was made from another model. It keeps "
            f"{examples(strangers, 2)}, and this model's members are {examples(places, 2)}.\n"
            "Run `prune extract` on this model, and select from what it writes."
        )
    if (selection.combine == "sum") != (own == "sum"):
        raise InputError(
            f"{ensemble.name}: a {ensemble.title} cannot combine its members by "
            f"{selection.combine!r}.\nSelect again from the whole file that `prune extract` wrote."
        )
    _require_same_classes(ensemble, selection)
    weights = {places[member.name]: member.weight for member in selection.models}
    return dict(sorted(weights.items())), "vote" if own == "vote" else selection.combine


def _require_same_classes(ensemble: Ensemble, selection: Selection) -> None:
    """Scores were read, and ties fall, in the selection's class order."""
    if (classes := ensemble.family.classes) is None:
        return
    ours, theirs = list(map(class_key, classes)), list(map(class_key, selection.classes))
    renamed = classes == tuple(range(len(theirs))) and set(theirs) != set(ours)
    if not renamed and theirs != [key for key in ours if key in theirs]:
        raise InputError(
            f"{ensemble.name}: its classes are {examples(classes)}, and the selection's "
            f"{examples(selection.classes)}.\nSelect again with --classes in the model's order."
        )


def smaller(ensemble: Ensemble, selection: Selection) -> Ensemble:
    """The model that predicts as the selection says."""
    weights, rule = kept_members(ensemble, selection)
    with about(ensemble.name):
        model = ensemble.keep(weights, rule)
    return Ensemble.of(model, "the smaller model")


def verify(
    ensemble: Ensemble, small: Ensemble, selection: Selection, features: Features
) -> Verification:
    """Compare the smaller model's classes with the selection's and the original's, and time it."""
    weights, rule = kept_members(ensemble, selection)
    as_selected = as_original = beyond_rounding = 0
    for rows, outputs in member_outputs(ensemble, features):
        support = outputs.support(weights, rule, ensemble.family.n_classes)
        found = _classes(small, features, rows)
        as_selected += int((found == top_class(support)).sum())
        as_original += int((found == _classes(ensemble, features, rows)).sum())
        gaps = support.max(axis=1) - support[np.arange(len(found)), found]
        beyond_rounding += int((gaps > ROUNDING).sum())
    sizes = dict.fromkeys([1, min(len(features), TIMED_SAMPLES)])
    return Verification(
        samples=len(features),
        agreement=as_selected / len(features),
        agreement_with_original=as_original / len(features),
        passed=not beyond_rounding,
        latency=tuple(
            Latency(size, _seconds(ensemble, features, size), _seconds(small, features, size))
            for size in sizes
        ),
    )


def _classes(ensemble: Ensemble, features: Features, rows: slice) -> Array:
    with features.given_to(ensemble.name):
        found = ensemble.family.predict(ensemble.transform(features.rows(rows)))
    return found if found.ndim == 1 else np.asarray(found.argmax(axis=1))


def _seconds(ensemble: Ensemble, features: Features, size: int) -> float:
    runs = timeit.repeat(
        lambda: _classes(ensemble, features, slice(size)), repeat=TIMED_RUNS, number=1
    )
    return min(runs)
