"""Tell the axes of an array apart, and split it into models."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import permutations

import pyarrow as pa

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label, class_codes, class_key, sort_classes
from prune_cli.core.errors import InputError
from prune_cli.core.predictions import MAX_MODELS
from prune_cli.io import cells
from prune_cli.io.importers.options import AXES, IGNORED_LABEL, TOP_K, ImportOptions
from prune_cli.io.importers.outputs import Output
from prune_cli.io.importers.raw_tables import Column, RawTable
from prune_cli.io.score_kinds import SCORE_KINDS, sums_to_one


@dataclass(frozen=True)
class KnownTargets:
    """What the labels and flags say of a table's predictions before they are read.

    ``predicted`` says that some file has a column whose name marks it as a prediction.
    """

    n_samples: int | None = None
    classes: tuple[Label, ...] = ()
    labelled: bool = False
    predicted: bool = False

    def with_labels(self, label: Column, options: ImportOptions) -> KnownTargets:
        dropped = class_codes([*options.drop_label, IGNORED_LABEL])
        values = () if label.classes or options.regression else label.distinct
        classes = sort_classes([*self.classes, *(v for v in values if class_key(v) not in dropped)])
        return KnownTargets(len(label), label.classes or classes, True, self.predicted)


def split_array(
    array: Array, whole: Output, table: RawTable, options: ImportOptions, known: KnownTargets
) -> list[Output]:
    """The models in an array. ``whole`` gives its name and origin."""
    where = f"{table.name}: {whole.described}, of shape {array.shape},"
    axes = options.axes if len(options.axes) == array.ndim else ()
    ids = array.dtype.kind not in "biuf" or not (sums_to_one(array) or cells.fractions(array).any())
    if options.scores == TOP_K and ids and array.ndim == 2 and "model" not in axes:
        first = array[0] if axes == ("class", "sample") else array[:, 0]
        return [Output(whole.model, whole.origin, Column("", pa.array(first)).values)]
    if not axes and array.ndim == 2:
        axes = _two_axes(array, ids, where, table, options, known)
    if options.regression and array.ndim > 2:
        raise InputError(f"{where} has more than one number for each model and sample.")
    axes = axes or _three_axes(array, where, table, known)
    if "class" in axes and array.dtype.kind not in "biuf":
        raise InputError(f"{where} holds text, so it has no axis of scores.")
    array = array.transpose([axes.index(axis) for axis in AXES if axis in axes])
    if "model" not in axes:
        return [Output(whole.model, whole.origin, scores=array, classes=_classes(table, array))]
    if len(array) > MAX_MODELS or (table.models and len(table.models) != len(array)):
        raise InputError(f"{where} cannot hold {len(array):,} models. Check --axes.")
    names = table.models or [f"{whole.model or 'model'}_{i}" for i in range(len(array))]
    outputs = (
        Output(str(name), whole.origin, scores=values, classes=_classes(table, values))
        if values.ndim == 2
        else Output.of(str(name), Column("", pa.array(values)), as_score=options.regression)
        for name, values in zip(names, array, strict=True)
    )
    return [replace(output, origin=whole.origin, axes=",".join(axes)) for output in outputs]


def _classes(table: RawTable, scores: Array) -> tuple[Label, ...] | None:
    if table.classes and len(table.classes) != scores.shape[1]:
        raise InputError(
            f"{table.name}: names {len(table.classes)} classes, and has {scores.shape[1]} scores "
            "a sample."
        )
    return table.classes


def _two_axes(
    array: Array,
    ids: bool,
    where: str,
    table: RawTable,
    options: ImportOptions,
    known: KnownTargets,
) -> tuple[str, ...]:
    if table.models and array.shape.count(len(table.models)) == 1:
        return ("model", "sample") if len(array) == len(table.models) else ("sample", "model")
    upright = known.n_samples == len(array) or len(array) >= array.shape[1]
    by_model = "sample,model" if upright else "model,sample"
    if options.regression or options.multilabel:
        return tuple(by_model.split(",")) if options.regression else ("sample", "class")
    if ids and options.scores not in SCORE_KINDS:
        raise InputError(
            f"{where} holds classes or whole numbers, not scores.\nFor one model's top-k class "
            f"ids, best first, use --scores top-k; for several models, --axes {by_model}; for "
            f"vote counts, --scores probabilities. {table.header_advice}".rstrip()
        )
    binary = len(known.classes) == 2 < array.shape[1]
    if ids or sums_to_one(array) or (upright and not binary):
        return ("sample", "class")
    raise InputError(
        f"{where} has rows that do not sum to 1.\nFor one score a model, use --axes {by_model}; "
        "for one model's scores, --axes sample,class or --axes class,sample; for independent "
        "labels, --task multilabel."
    )


def _three_axes(array: Array, where: str, table: RawTable, known: KnownTargets) -> tuple[str, ...]:
    """The one order that fits the labels, the names and the axis that sums to 1."""
    summing = [a for a in range(3) if array.dtype.kind in "biuf" and sums_to_one(array, a)]
    lengths = {
        "sample": known.n_samples,
        "model": len(table.models or ()),
        "class": 0 if summing else len(table.classes or known.classes),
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
