"""From a fitted ensemble to its members' predictions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from prune_cli.api.sample_table import SampleTable
from prune_cli.core.classes import Label, class_codes
from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.core.predictions import MAX_MODELS, Predictions
from prune_cli.estimators.ensemble import Ensemble
from prune_cli.estimators.extract import member_outputs
from prune_cli.estimators.feature_table import FeatureTable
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
    """Predict with each member of a fitted ensemble, to make a pool for `select`.

    On every sample, the members are checked to recombine to the model's own ``predict``.

    Parameters
    ----------
    model : estimator, booster or dict
        A fitted scikit-learn, XGBoost, LightGBM or CatBoost ensemble, alone or ending a
        Pipeline, or a dict of fitted models by name.
    X : array, DataFrame or Arrow table of shape (n_samples, n_features)
        Samples that the model was not trained on. Columns are matched by name if the model has
        feature names. A pandas DataFrame keeps its types.
    y : array-like of shape (n_samples,) or (n_samples, n_labels), optional
        The true classes, values or labels, which `select` needs.
    ids : array-like of shape (n_samples,), optional
        The samples' ids.
    weights : array-like of shape (n_samples,), optional
        The sample weights.
    classes : sequence, optional
        The names of classes 0, 1 and so on, for a model that was fitted on such codes.

    Returns
    -------
    Predictions
        A model for each member, or for each round of a booster. Their names end in a digest
        of ``model``; those of a dict are its keys.

    Raises
    ------
    PruneError
        If the model is not supported, refuses ``X``, or is not the combination of its members.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(30, random_state=0).fit(X[::2], y[::2])
    >>> extract(forest, X[1::2], y[1::2]).n_models
    30
    """
    ensemble = Ensemble.of(model)
    given = {"labels": y, "ids": ids, "weights": weights}
    samples = SampleTable("X", X, **{n: column(v, n) for n, v in given.items() if v is not None})
    names = None if classes is None else np.asarray(classes).tolist()
    extraction = Extraction.of(ensemble, FeatureTable.of(ensemble, X, "X"), samples, names)
    predictions = Reader().open_table(pa.concat_tables(extraction.tables()), ensemble.title)
    return replace(predictions, notices=(*extraction.notices, *predictions.notices))


@dataclass(frozen=True, eq=False)
class Extraction:
    """A model and the samples to run it on. ``classes`` is None if nothing names them."""

    ensemble: Ensemble
    features: FeatureTable
    classes: Sequence[Label] | None
    described: dict[str, Any]
    notices: tuple[str, ...]

    @classmethod
    def of(
        cls,
        ensemble: Ensemble,
        features: FeatureTable,
        samples: SampleTable,
        names: Sequence[Label] | None = None,
    ) -> Extraction:
        if len(ensemble.family.weights) > MAX_MODELS:
            raise InputError(f"{ensemble.name}: has more than {MAX_MODELS:,} members, the limit.")
        given = {"labels": samples.labels, "ids": samples.ids, "weights": samples.weights}
        described = {role: values for role, values in given.items() if values is not None}
        for role, values in described.items():
            if len(values) != len(features):
                raise InputError(f"{len(values):,} {role} are given for {len(features):,} samples.")
        classes, notice = named_classes(ensemble, samples, names)
        if (truth := samples.truth(ensemble, classes)) is not None:
            described["labels"] = column(classes, "classes").take(truth) if classes else truth
        notices = (*ensemble.family.notices, *features.notices, *filter(None, [notice]))
        return cls(ensemble, features, classes, described, notices)

    def tables(self) -> Iterator[Any]:
        """The predictions in the wide layout, a block of samples at a time."""
        ensemble, family = self.ensemble, self.ensemble.family
        weights = dict(zip(ensemble.names, family.weights.tolist(), strict=True))
        classes = column(self.classes or [], "classes")
        for rows, outputs in member_outputs(ensemble, self.features):
            members = (classes.take(o) if o.ndim == 1 else _flat(o) for o in outputs.members)
            yield wide_table(
                dict(zip(ensemble.names, members, strict=True)),
                base_margin=_flat(outputs.base_margin),
                classes=self.classes,
                model_weights=weights if set(weights.values()) != {1} else None,
                combine=family.rule,
                task=None if family.task.exclusive else family.task.name,
                link=family.link,
                **{role: values[rows] for role, values in self.described.items()},
            )


def _flat(values: Any) -> Any:
    """A single margin or value is stored as a number, not as a list of one."""
    return values[:, 0] if getattr(values, "shape", ())[1:] == (1,) else values


def named_classes(
    ensemble: Ensemble, samples: SampleTable, names: Sequence[Label] | None
) -> tuple[Sequence[Label] | None, str | None]:
    """The class at each of the model's positions, and a notice if that is a guess."""
    if not ensemble.family.task.exclusive:
        if names is not None:
            raise OptionError(
                f"--classes does not apply to a model for {ensemble.family.task.name}."
            )
        return None, None
    own, count = ensemble.family.classes, ensemble.family.n_outputs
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
