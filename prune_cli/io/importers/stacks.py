"""Tell the axes of an array apart, and split it into models."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pyarrow as pa

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label
from prune_cli.core.errors import InputError
from prune_cli.core.predictions import MAX_MODELS
from prune_cli.io.importers.families import sums_to_one
from prune_cli.io.importers.options import AXES, TOP_K, ImportOptions
from prune_cli.io.importers.outputs import Output
from prune_cli.io.importers.sheets import Column, Sheet, has_fraction
from prune_cli.io.score_kinds import SCORE_KINDS


@dataclass(frozen=True)
class Hints:
    """What the labels and flags say of a sheet's predictions before they are read."""

    n_samples: int | None = None
    classes: tuple[Label, ...] = ()


def split_array(
    array: Array, whole: Output, sheet: Sheet, options: ImportOptions, hints: Hints
) -> list[Output]:
    """The models in an array. ``whole`` gives its name and origin."""
    where = f"{sheet.name}: {whole.described}, of shape {array.shape},"
    axes = options.axes if len(options.axes) == array.ndim else ()
    with np.errstate(invalid="ignore"):
        ids = array.dtype.kind not in "biuf" or not (has_fraction(array) or sums_to_one(array))
    if options.scores == TOP_K and ids and array.ndim == 2 and "model" not in axes:
        first = array[0] if axes == ("class", "sample") else array[:, 0]
        return [Output(whole.model, whole.origin, Column("", pa.array(first)).values)]
    if not axes and array.ndim == 2:
        axes = _two_axes(array, ids, where, sheet, options, hints)
    axes = axes or _three_axes(array, where, sheet, hints)
    if "class" in axes and array.dtype.kind not in "biuf":
        raise InputError(f"{where} holds text, so it has no axis of scores.")
    array = array.transpose([axes.index(axis) for axis in AXES if axis in axes])
    if "model" not in axes:
        return [Output(whole.model, whole.origin, scores=array, classes=_classes(sheet, array))]
    if len(array) > MAX_MODELS or (sheet.models and len(sheet.models) != len(array)):
        raise InputError(f"{where} cannot hold {len(array):,} models. Check --axes.")
    names = sheet.models or [f"{whole.model or 'model'}_{i}" for i in range(len(array))]
    outputs = (
        Output(str(name), whole.origin, scores=values, classes=_classes(sheet, values))
        if values.ndim == 2
        else Output.of(str(name), Column("", pa.array(values)))
        for name, values in zip(names, array, strict=True)
    )
    return [replace(output, origin=whole.origin, axes=",".join(axes)) for output in outputs]


def _classes(sheet: Sheet, scores: Array) -> tuple[Label, ...] | None:
    if sheet.classes and len(sheet.classes) != scores.shape[1]:
        raise InputError(
            f"{sheet.name}: names {len(sheet.classes)} classes, and has {scores.shape[1]} scores "
            "a sample."
        )
    return sheet.classes


def _two_axes(
    array: Array, ids: bool, where: str, sheet: Sheet, options: ImportOptions, hints: Hints
) -> tuple[str, ...]:
    if sheet.models and array.shape.count(len(sheet.models)) == 1:
        return ("model", "sample") if len(array) == len(sheet.models) else ("sample", "model")
    upright = hints.n_samples == len(array) or len(array) >= array.shape[1]
    by_model = "sample,model" if upright else "model,sample"
    if ids and options.scores not in SCORE_KINDS:
        raise InputError(
            f"{where} holds classes or whole numbers, not scores.\nFor one model's top-k class "
            f"ids, best first, use --scores top-k; for several models, --axes {by_model}; for "
            "vote counts, --scores probabilities."
        )
    binary = len(hints.classes) == 2 < array.shape[1]
    if ids or sums_to_one(array) or (upright and not binary):
        return ("sample", "class")
    raise InputError(
        f"{where} has rows that do not sum to 1.\nFor one score a model, use --axes {by_model}; "
        "for one model's scores, --axes sample,class or --axes class,sample."
    )


def _three_axes(array: Array, where: str, sheet: Sheet, hints: Hints) -> tuple[str, ...]:
    """The one order that fits the labels, the names and the axis that sums to 1."""
    summing = [a for a in range(3) if array.dtype.kind in "biuf" and sums_to_one(array, a)]
    lengths = {
        "sample": hints.n_samples,
        "model": len(sheet.models or ()),
        "class": 0 if summing else len(sheet.classes or hints.classes),
    }
    fitting = [
        axes
        for axes in permutations(AXES)
        if (not summing or axes.index("class") in summing)
        and all(lengths[a] in (None, 0, n) for a, n in zip(axes, array.shape, strict=True))
    ]
    if len(fitting) == 1:
        return fitting[0]
    likely = max(fitting or permutations(AXES), key=lambda a: array.shape[a.index("sample")])
    raise InputError(
        f"{where} does not show which axis is which.\n"
        f"Say so with --axes, as in --axes {','.join(likely)}."
    )
