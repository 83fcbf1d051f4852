"""From a fitted ensemble and a selection to a smaller model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from prune_cli.api.sample_table import TableColumns, without_labels
from prune_cli.core.errors import InputError, OptionError
from prune_cli.core.selection import Selection
from prune_cli.estimators import refit as refitting
from prune_cli.estimators.ensemble import Ensemble, about
from prune_cli.estimators.feature_table import FeatureTable
from prune_cli.estimators.model_files import load_model, model_bytes
from prune_cli.estimators.refit import SizeLimit
from prune_cli.estimators.shrink import combination, smaller, verify
from prune_cli.estimators.shrink_report import RefitSummary, ShrinkReport


def shrink(
    model: Any,
    selection: Selection,
    *,
    refit: Any = None,
    max_leaves: int | None = None,
    max_bytes: int | None = None,
    seed: int = 0,
) -> Any:
    """Build a smaller model of the same type, which predicts as the selection says.

    Parameters
    ----------
    model : estimator, booster or dict
        What `extract` was given. It is left as it was.
    selection : Selection
        Made from `extract` on this model. For Voting, Stacking and a dict, any selection
        whose names are those of the members will do, such as one from out-of-fold predictions.
    refit : array, DataFrame or Arrow table of shape (n_samples, n_features), optional
        For a forest: rows on which to refit the kept trees' leaves toward the full forest,
        usually the training rows. The result then no longer predicts what `apply` does.
    max_leaves : int, optional
        With ``refit``, cut subtrees until all the trees have at most this many leaves.
    max_bytes : int, optional
        With ``refit``, cut subtrees until the model's pickle is at most this large.
    seed : int, default 0
        For the extra rows that ``refit`` mixes from near neighbors.

    Returns
    -------
    estimator, booster or dict
        It holds none of this package's types, and shares nothing with ``model``. A dict gives
        a dict of the kept models, which the selection combines.

    Raises
    ------
    PruneError
        If the selection was made from another model, or this type of model cannot express it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from prune_cli import extract, select
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(30, random_state=0).fit(X[::2], y[::2])
    >>> selection = select(extract(forest, X[1::2], y[1::2]), method="top", size=3)
    >>> len(shrink(forest, selection).estimators_)
    3
    >>> small = shrink(forest, selection, refit=X[::2], max_leaves=12)
    >>> bool(sum(tree.get_n_leaves() for tree in small) <= 12)
    True
    """
    ensemble = Ensemble.of(model)
    rows = None if refit is None else FeatureTable.of(ensemble, refit, "refit")
    return _shrunk(ensemble, selection, rows, SizeLimit(max_leaves, max_bytes), seed).model


def _shrunk(
    ensemble: Ensemble, selection: Selection, rows: FeatureTable | None, limit: SizeLimit, seed: int
) -> Ensemble:
    if rows is None:
        if limit != SizeLimit():
            raise OptionError("--max-leaves and --max-bytes need --refit TABLE.")
        return smaller(ensemble, selection)
    with about(ensemble.name):
        places = list(combination(ensemble, selection).weights)
    return refitting.refit(ensemble, places, rows, limit, seed)


@dataclass(frozen=True)
class ShrinkTables:
    """The paths of the rows to refit on and to verify on."""

    columns: TableColumns
    refit: str | None
    verify: str | None


def shrink_file(
    ensemble: Ensemble,
    data: bytes,
    output: str,
    selection: Selection,
    tables: ShrinkTables,
    limit: SizeLimit,
    seed: int,
) -> tuple[bytes, ShrinkReport, list[str]]:
    """The smaller model's file, the report on it as it loads from there, and any notices."""
    samples = {
        path: without_labels(tables.columns.read(path, ensemble), ensemble, selection.classes)
        for path in filter(None, (tables.refit, tables.verify))
    }
    features = {path: table.features(ensemble) for path, table in samples.items()}
    notices = [*ensemble.family.notices, *(n for f in features.values() for n in f.notices)]
    rows = features.get(tables.refit or "")
    written = model_bytes(_shrunk(ensemble, selection, rows, limit, seed), output, like=data)
    small, verification, refit = load_model(written, output, trust_pickle=True), None, None
    if tables.verify:
        held_out = samples[tables.verify]
        own = ensemble.family.classes or ()
        named = own if selection.classes and {*selection.classes} < {*own} else selection.classes
        try:
            truth = held_out.truth(ensemble, named)
        except InputError as error:
            truth = None
            notices.append(f"No scores are given. {error}")
        if rows is not None and held_out.data.equals(samples[rows.name].data):
            truth = None
            notices.append("--verify has the rows of --refit, so its scores would be optimistic.")
        checked = features[tables.verify]
        verification = verify(ensemble, small, selection, checked, truth, refitted=bool(rows))
    if rows is not None:
        leaves = (refitting.count_leaves(e.family.model.estimators_) for e in (ensemble, small))
        refit = RefitSummary(len(rows), *leaves)
    report = ShrinkReport(
        model=ensemble.title,
        output=output,
        combine=selection.combine,
        members_before=len(ensemble.names),
        members_after=len(selection.models),
        members_run=max(len(small.names), len(selection.models)),
        bytes_before=len(data),
        bytes_after=len(written),
        verification=verification,
        task=selection.task,
        refit=refit,
    )
    return written, report, list(dict.fromkeys(notices))
