"""From a fitted ensemble to its members' predictions, and from a selection to a smaller model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from prune_cli.api.samples import Samples
from prune_cli.core.classes import Label, class_codes
from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.core.predictions import MAX_MODELS, Predictions
from prune_cli.core.selection import Selection
from prune_cli.estimators.ensemble import Ensemble
from prune_cli.estimators.extracting import member_outputs
from prune_cli.estimators.features import Features
from prune_cli.estimators.shrinking import smaller
from prune_cli.io.class_order import declared_classes, position_classes
from prune_cli.io.parquet.reader import Reader
from prune_cli.io.parquet.wide import column, wide_table


def extract(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    ids: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    classes: Sequence[Label] | None = None,
) -> Predictions:
    """Each member's predictions, checked to recombine to the model's own output.

    Parameters
    ----------
    model
        A fitted scikit-learn, XGBoost or LightGBM ensemble, alone or ending a Pipeline.
    X
        Samples that the model was not trained on: an array, a DataFrame or an Arrow table.
        Columns are matched by name if the model has feature names.
    y, ids, weights : (n_samples,)
    classes
        The names of classes 0, 1 and so on, for a model that was fitted on such codes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from prune_cli import select
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(30, random_state=0).fit(X[::2], y[::2])
    >>> selection = select(extract(forest, X[1::2], y[1::2]), method="top", size=3)
    >>> len(shrink(forest, selection).estimators_)
    3
    """
    ensemble = Ensemble.of(model)
    given = {"labels": y, "ids": ids, "weights": weights}
    samples = Samples("X", X, **{n: column(v, n) for n, v in given.items() if v is not None})
    names = None if classes is None else np.asarray(classes).tolist()
    extraction = Extraction.of(ensemble, Features.of(ensemble, X, "X"), samples, names)
    predictions = Reader().open_table(pa.concat_tables(extraction.tables()), ensemble.title)
    return replace(predictions, notices=(*extraction.notices, *predictions.notices))


def shrink(model: Any, selection: Selection) -> Any:
    """A smaller model of the same type that predicts as the selection says.

    The selection must come from `extract` on this model, which is left as it was.
    """
    return smaller(Ensemble.of(model), selection).model


@dataclass(frozen=True, eq=False)
class Extraction:
    """A model and the samples to run it on. ``classes`` is None if nothing names them."""

    ensemble: Ensemble
    features: Features
    classes: Sequence[Label] | None
    described: dict[str, Any]
    notices: tuple[str, ...]

    @classmethod
    def of(
        cls,
        ensemble: Ensemble,
        features: Features,
        samples: Samples,
        names: Sequence[Label] | None = None,
    ) -> Extraction:
        if len(ensemble.weights) > MAX_MODELS:
            raise InputError(f"{ensemble.name}: has more than {MAX_MODELS:,} members, the limit.")
        given = {"labels": samples.labels, "ids": samples.ids, "weights": samples.weights}
        described = {role: values for role, values in given.items() if values is not None}
        for role, values in described.items():
            if len(values) != len(features):
                raise InputError(f"{len(values):,} {role} are given for {len(features):,} samples.")
        classes, notice = _classes(ensemble, samples, names)
        if classes and samples.labels is not None:
            positions = samples.label_positions(classes, ensemble.name)
            described["labels"] = column(classes, "classes").take(positions)
        notices = (*ensemble.family.notices, *features.notices, *filter(None, [notice]))
        return cls(ensemble, features, classes, described, notices)

    def tables(self) -> Iterator[Any]:
        """The predictions in the wide layout, a block of samples at a time."""
        ensemble, rule = self.ensemble, self.ensemble.family.rule
        says = dict(zip(ensemble.names, ensemble.weights.values(), strict=True))
        for rows, outputs in member_outputs(ensemble, self.features):
            members = outputs.members
            if rule == "vote":
                classes = column(self.classes, "classes")
                members = [classes.take(votes) for votes in members]
            yield wide_table(
                dict(zip(ensemble.names, map(_flat, members), strict=True)),
                base_margin=_flat(outputs.base_margin),
                classes=self.classes,
                model_weights=says if set(says.values()) != {1} else None,
                combine=rule,
                **{role: values[rows] for role, values in self.described.items()},
            )


def _flat(values: Any) -> Any:
    """A single margin is stored as a number, not as a list of one."""
    return values[:, 0] if getattr(values, "shape", ())[1:] == (1,) else values


def _classes(
    ensemble: Ensemble, samples: Samples, names: Sequence[Label] | None
) -> tuple[Sequence[Label] | None, str | None]:
    """The class at each of the model's positions, and a notice if that is a guess."""
    own, count = ensemble.family.classes, ensemble.family.n_classes
    seen = [] if samples.labels is None else samples.distinct_labels()[0]
    coded = own is None or own == tuple(range(count))
    if names is not None:
        if len(names) != count or not (coded or class_codes(names) == class_codes(own or ())):
            raise OptionError(
                f"--classes must name the classes of {ensemble.name}, in order: "
                f"{examples(own or range(count))}."
            )
        return declared_classes(samples.name, names, seen), None
    if own is not None or not seen:
        return own, None
    return position_classes(samples.name, count, seen, ())
