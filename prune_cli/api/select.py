"""The three steps, and `select`, which takes them in one.

Each takes its parameters as a `Settings`, as keywords named after its fields, or both. A step
that is given an earlier step's result starts from that result's parameters.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from prune_cli.api.baseline import deployed, inherited_settings
from prune_cli.api.costs import with_cost_table
from prune_cli.api.predictions import Pool, open_pool, open_with
from prune_cli.core.errors import InputError, OptionError
from prune_cli.core.predictions import Predictions
from prune_cli.core.selection import Selection
from prune_cli.core.settings import Settings
from prune_cli.core.source import Source
from prune_cli.diversity.matrix import DiversityMatrix, diversity_matrix
from prune_cli.diversity.pairwise import PUBLISHED_MEASURE
from prune_cli.evaluation.select import make_selection, require_votes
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
    """Measure how much each pair of models differs.

    Parameters
    ----------
    predictions : path, Predictions, data frame or Arrow table
    settings : Settings, optional
    **options
        ``measure`` and ``pv_weights``, and the ``metric`` that puts the models in order for the
        later steps, as in `select`.

    Returns
    -------
    DiversityMatrix
        Its ``matrix`` is (n_models, n_models), in the order of its ``models``.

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
    """Color the conflict graphs, and return their color classes as candidate groups.

    Parameters
    ----------
    source : DiversityMatrix, or a pool to measure first
    settings : Settings, optional
        By default, those of the matrix.
    **options
        ``max_size``, ``seed``, and the options of `select` from ``published`` to ``elite``.

    Returns
    -------
    Groups
        Its ``groups`` hold models' names, and its ``graphs`` say where they came from.

    Examples
    --------
    >>> from prune_cli import from_arrays
    >>> votes = {"a": [0, 1, 1, 1], "twin": [0, 1, 1, 1], "b": [0, 0, 0, 1]}
    >>> found = group(from_arrays(votes, [0, 1, 0, 1]), published=True)
    >>> any({"a", "twin"} <= {*each.models} for each in found.groups)
    False
    """
    if not isinstance(source, DiversityMatrix):
        source = measure_diversity(source, settings, **options)
    settings = _inherit(source, settings, options)
    if settings.published and settings.measure != source.measure:
        source = source.as_published()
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
    """Rank the groups by their entropy-weighted score, and keep the first.

    Parameters
    ----------
    groups : Groups
    settings : Settings, optional
        By default, those of the groups.
    predictions : path, Predictions, data frame or Arrow table, optional
        The pool that the groups were made from. By default, the file that they name.
    **options
        As in `select`: the metric, the budget, ``folds``, ``guard`` and ``rank_by``.

    Returns
    -------
    Selection
        Its ``ranking`` holds every group, best first.

    Examples
    --------
    >>> from prune_cli import from_arrays
    >>> pool = from_arrays({"good": [0, 1, 0, 1], "poor": [1, 1, 1, 1]}, [0, 1, 0, 1])
    >>> rank(group(pool), predictions=pool, max_size=1, folds=0).names
    ['good']
    """
    settings = replace(merge(settings or groups.parameters, options), method="coloring")
    if limit := groups.parameters.max_size:
        settings = replace(settings, max_size=min(limit, settings.max_size or limit))
    return _resume(groups.source, predictions, settings, groups)


def select(
    source: Pool | DiversityMatrix | Groups,
    settings: Settings | None = None,
    *,
    predictions: Pool | None = None,
    baseline: Selection | None = None,
    **options: Any,
) -> Selection:
    """Choose the models to keep, and estimate out of fold what that loses.

    Parameters
    ----------
    source : path, Predictions, data frame, Arrow table, DiversityMatrix or Groups
        The pool, or the result of `measure_diversity` or `group`.
    settings : Settings, optional
        The options as one value. Keywords replace its fields.
    predictions : path, Predictions, data frame or Arrow table, optional
        Stands in for the pool that a matrix or groups name.
    baseline : Selection, optional
        The deployed selection. It is returned unless a change is shown to be better out of fold,
        and its metric, method and limits hold unless others are given.
    **options
        Any of those below.

    Other Parameters
    ----------------
    method : str
        ``coloring``, ``blend``, ``greedy``, ``drep``, ``divp``, ``most-diverse``,
        ``information``, ``top``, ``random`` or ``auto``. The default is ``coloring`` for
        classification, ``blend`` for regression and multilabel, and ``greedy`` for boosting rounds.
    metric : str, callable or scorer
        What to optimize and report. The default is ``accuracy``, ``rmse`` or ``brier``, by task.
        A function, or ``"module:function"``, is called as ``f(y_true, y_pred)``.
    minimize : bool, default False
        Lower values of that function are better.
    metric_input : {"classes", "probabilities"}
        What that function is given. By default the name of its second parameter decides.
    positive_class : class
        The class that ``f1`` and ``average-precision`` are about.
    combine : {"mean", "vote", "sum", "stack"}
        How the kept models predict. The default suits the pool.
    tune_threshold : bool, default False
        Fit a binary threshold, one for each label, or cut points for ``qwk``.
    equal_weights : bool, default False
        Pick no model twice.
    folds : int or splitter, default 5
        Folds for the estimate; 0 leaves it out. A scikit-learn splitter gives its own.
    seed : int, default 0
    size, max_size : int
        Keep exactly, or at most, this many models.
    costs : mapping from model to number, or a path or table as for ``--costs``
        What each model costs for one sample. `measure_costs` returns such a table.
    cost_unit : str
        What the summaries call the unit of ``costs``. A table's column gives its own name.
    call_costs : mapping from model to number
        What each model costs for one call, beside its ``costs`` for each row.
    needs : mapping from model to names
        The shared steps that each model needs. A step has costs of its own, which are paid once.
    serving_batch : int, default 1
        The rows in one call, among which ``call_costs`` are split.
    max_cost : float
        The most that the kept models' ``costs`` may add up to.
    limits : mapping from a name to (costs, max_cost)
        Further limits, which hold as well.
    keep : sequence of str
        Models that must be in the result.
    max_changes : int
        The most models that the result may have and the ``baseline`` lacks.
    tolerance : float
        Keep the least that loses at most this much to the full pool, in the metric's units.
    reference : "full", "best" or a model's name
        What the tolerance and the difference are measured against. The default is the full pool.
    confidence : float, default 0.9
        How sure it must be that the tolerance holds.
    measure : str
        The pairwise measure. The default is ``double-fault``. It is ``q`` under ``published``
        and for multilabel, and ``residual-correlation`` for regression.
    pv_weights : sequence of float, default (32, 8, 4, 2, 1)
        For the ``pv`` measure, the weight of each place in a ranking of the classes.
    steps : int
        For ``greedy`` and ``drep``, the most models to add.
    rho : float
        For ``drep``, the share of models to shortlist. By default it is tuned.
    guard : bool, default True
        Rank first the groups that score about as well as the best.
    rank_by : str, default "score"
        What orders the groups: their entropy-weighted score, or one of their measures.
    absolute_kappa : bool, default False
        Score the absolute value of kappa, as the paper prints it.
    published : bool, default False
        Mi and Lu's method exactly: no screen, no guard, a plain vote.
    threshold : "mean", number or "qNN"
        Join the pairs of models that are less diverse than this. The default suits the measure.
    screen : "ladder", "none", int or sequence of int
        Build graphs on this many of the best models.
    colorer : {"genetic", "dsatur"}, default "genetic"
    population, generations, stall : int, default 32, 200 and by method
        The genetic algorithm's size, its most generations, and the most without progress.
    crossover_rate, mutation_rate : float, default 0.8 and 0.5
        The chance of PMX for two parents, and of a swap for a child.
    elite : int, default 2
        The best chromosomes that pass unchanged.

    Returns
    -------
    Selection
        The kept ``models`` with their weights, and the out-of-fold ``estimate``.

    Raises
    ------
    PruneError
        If the predictions cannot be read, or an option does not suit them.

    Examples
    --------
    >>> from prune_cli import from_arrays
    >>> pool = from_arrays({"good": [0, 1, 0, 1], "poor": [1, 1, 1, 1]}, [0, 1, 0, 1])
    >>> select(pool, max_size=1, folds=0).names
    ['good']
    """
    if not isinstance(source, DiversityMatrix | Groups):
        settings = merge(
            settings or inherited_settings(baseline, with_cost_table(options)), options
        )
        return make_selection(open_pool(source), settings, deployed=deployed(baseline))
    if baseline is not None:
        raise OptionError("--baseline starts from predictions, and not from an earlier step.")
    earlier = source.parameters
    settings = _inherit(source, settings, options)
    done = _GROUPING if isinstance(source, Groups) else _MEASURING
    if settings.method not in (None, "coloring") or differ(settings, earlier, done):
        return _resume(source.source, predictions, settings)
    groups = source if isinstance(source, Groups) else _group(source, settings)
    pool = _reopen(source.source, predictions)
    require_votes(pool)
    return rank(groups, settings, predictions=pool)


def merge(settings: Settings | None, options: dict[str, Any]) -> Settings:
    return (settings or Settings()).updated(with_cost_table(options))


def _inherit(
    earlier: DiversityMatrix | Groups, settings: Settings | None, options: dict[str, Any]
) -> Settings:
    """A later step's settings. ``published`` replaces a measure that was only the default."""
    merged = merge(settings or replace(earlier.parameters, measure=None), options)
    if merged.measure:
        return merged
    newly_published = merged.published and not earlier.parameters.published
    if newly_published and earlier.default_measure:
        return replace(merged, measure=PUBLISHED_MEASURE)
    return replace(merged, measure=earlier.parameters.measure)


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
    other = turned or settings.metric not in (None, result.metric)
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
