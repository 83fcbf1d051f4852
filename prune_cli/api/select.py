"""The three steps, and `select`, which takes them in one.

Each takes its parameters as a `Settings`, as keywords named after its fields, or both. A step
that is given an earlier step's result starts from that result's parameters.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from prune_cli.api.predictions import Pool, open_pool, open_with
from prune_cli.core.errors import InputError, OptionError
from prune_cli.core.predictions import Predictions
from prune_cli.core.selection import Selection
from prune_cli.core.settings import Settings
from prune_cli.core.source import Source
from prune_cli.diversity.matrix import DiversityMatrix, diversity_matrix
from prune_cli.evaluation.select import make_selection
from prune_cli.grouping.groups import Groups, build_groups, within_size
from prune_cli.io.files import Input
from prune_cli.io.parquet.reader import Reader

_MEASURING = ("measure", "pv_weights")
_GROUPING = (
    *_MEASURING,
    *("published", "threshold", "screen", "colorer", "population", "generations", "stall"),
    *("crossover_rate", "mutation_rate", "elite"),
)


def measure_diversity(
    predictions: Pool, settings: Settings | None = None, **options: Any
) -> DiversityMatrix:
    """One pairwise measure for every pair of models.

    Examples
    --------
    >>> from prune_cli import from_arrays
    >>> pool = from_arrays({"a": [0, 1, 1, 1], "b": [0, 1, 0, 0]}, [0, 1, 0, 1])
    >>> measure_diversity(pool, measure="disagreement").mean
    0.5
    """
    return diversity_matrix(open_pool(predictions), merge(settings, options))


def group(
    source: Pool | DiversityMatrix, settings: Settings | None = None, **options: Any
) -> Groups:
    """Candidate groups: the color classes of the conflict graphs."""
    if not isinstance(source, DiversityMatrix):
        source = measure_diversity(source, settings, **options)
    settings = merge(settings or source.parameters, options)
    if differ(settings, source.parameters, _MEASURING):
        raise OptionError(
            f"The matrix was measured with {source.measure!r} and its own --pv-weights. "
            "To change either, start from the predictions."
        )
    if _scored_otherwise(source, settings) and source.source.path:
        measured = measure_diversity(_reopen(source.source, None), settings)
        _require_same(source.source, measured.source, source.source.path)
        source = replace(measured, matrix=source.matrix)
    return _group(source, settings)


def _group(matrix: DiversityMatrix, settings: Settings) -> Groups:
    return within_size(build_groups(matrix, settings, settings.generator()), matrix)


def rank(
    groups: Groups,
    settings: Settings | None = None,
    *,
    predictions: Pool | None = None,
    **options: Any,
) -> Selection:
    """Rank the groups and keep the first. ``predictions`` defaults to the groups' source."""
    settings = replace(merge(settings or groups.parameters, options), method="coloring")
    if limit := groups.parameters.max_size:
        settings = replace(settings, max_size=min(limit, settings.max_size or limit))
    return _resume(groups.source, predictions, settings, groups)


def select(
    source: Pool | DiversityMatrix | Groups,
    settings: Settings | None = None,
    *,
    predictions: Pool | None = None,
    **options: Any,
) -> Selection:
    """Choose the models to keep, and estimate out of fold what that loses.

    ``source`` is a pool, or the result of `measure_diversity` or `group`; ``predictions`` then
    stands in for the pool that the result names.

    Examples
    --------
    >>> from prune_cli import from_arrays
    >>> pool = from_arrays({"good": [0, 1, 0, 1], "poor": [1, 1, 1, 1]}, [0, 1, 0, 1])
    >>> select(pool, max_size=1, folds=0).names
    ['good']
    """
    if not isinstance(source, DiversityMatrix | Groups):
        return make_selection(open_pool(source), merge(settings, options))
    earlier = source.parameters
    settings = merge(settings or earlier, options)
    done = _GROUPING if isinstance(source, Groups) else _MEASURING
    if settings.method not in (None, "coloring") or differ(settings, earlier, done):
        return _resume(source.source, predictions, settings)
    groups = source if isinstance(source, Groups) else _group(source, settings)
    return rank(groups, settings, predictions=predictions)


def merge(settings: Settings | None, options: dict[str, Any]) -> Settings:
    return (settings or Settings()).updated(options)


def differ(first: Settings, second: Settings, names: tuple[str, ...]) -> bool:
    return any(getattr(first, name) != getattr(second, name) for name in names)


def source_input(source: Source) -> Input:
    """The predictions that a document was made from."""
    try:
        if source.path is None:
            raise InputError("The document names no file (its predictions came through a pipe).")
        return Input.of(source.path)
    except InputError as error:
        raise InputError(f"{error}\nGive the document's predictions with --preds.") from error


def _scored_otherwise(result: DiversityMatrix, settings: Settings) -> bool:
    """Whether the models were put in order by another metric than the one that is asked for."""
    turned = settings.minimize != result.parameters.minimize
    other = turned or (settings.chose("metric") and settings.metric != result.metric)
    return other and result.metric is not None and not settings.published


def _reopen(source: Source, given: Pool | None) -> Predictions:
    if isinstance(given, Predictions):
        return given
    return open_with(Reader(source.options), source_input(source) if given is None else given)


def _resume(
    source: Source, given: Pool | None, settings: Settings, groups: Groups | None = None
) -> Selection:
    """Select from a document's predictions, and refuse them if they have changed."""
    pool = _reopen(source, given)
    selection = make_selection(pool, settings, groups)
    _require_same(source, selection.source, pool.name)
    return selection


def _require_same(recorded: Source, found: Source, name: str) -> None:
    if recorded.fingerprint not in ("", found.fingerprint):
        raise InputError(
            f"{name}: these are not the predictions that the document was made from: the "
            "fingerprint has changed.\nRun the earlier steps again, or give the right file with "
            "--preds."
        )
