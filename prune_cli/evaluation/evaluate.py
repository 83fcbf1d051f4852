"""Score a selection on other samples, beside its reference, and apply the gates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from prune_cli.core.errors import OptionError
from prune_cli.core.fingerprint import describe_source
from prune_cli.core.metrics import Metric
from prune_cli.core.metrics.custom import resolve_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.scoring import score_candidates
from prune_cli.core.selection import Selection
from prune_cli.diagnostics.findings import rare_class_warnings
from prune_cli.diagnostics.mismatch import file_sums
from prune_cli.evaluation import held_out
from prune_cli.evaluation.ensembles import Ensembles, find_ensembles
from prune_cli.evaluation.evaluation_result import Evaluation, SliceScore
from prune_cli.evaluation.exits import document_spending
from prune_cli.evaluation.file_checks import (
    check_file,
    far_from_record,
    find_overlap,
    require_skill,
)
from prune_cli.evaluation.gates import REFERENCE, SELECTION, GateChecker, Gates
from prune_cli.evaluation.monitoring import watched_exits
from prune_cli.evaluation.slice_gates import check_slices
from prune_cli.evaluation.slices import score_every_class, score_slices, slice_columns

__all__ = ["Evaluation", "SliceScore", "evaluate_selection"]


def evaluate_selection(
    selection: Selection,
    test: Predictions,
    options: Mapping[str, Any],
    gates: Gates,
    *,
    baseline: Selection | None = None,
    baseline_predictions: Predictions | None = None,
    chose: Iterable[Predictions] = (),
) -> Evaluation:
    """Score ``selection`` on ``test``, which must have been opened like it.

    Parameters
    ----------
    options : the settings of the metric and the reference, where they are not the selection's own
    baseline_predictions : the baseline's own file, opened like it; or else ``test`` has its models
    chose : files that may be the one that chose the selection. Its fingerprint tells which is.

    Raises
    ------
    PruneError
        If a gate cannot judge, and none has failed.
    """
    test.require_labels("evaluation")
    for document in filter(None, (selection, None if baseline_predictions else baseline)):
        if document.kind == Selection.kind and len(document.models) > 1:
            test.require_answers("the vote of a selection's models", "Add an answer column.")
    held_out.require_slices(selection, test, gates)
    held_out.require_costs(selection, test, gates)
    metric = _metric(selection, test, options)
    ensembles = find_ensembles(
        selection, test, metric, options, gates, baseline, baseline_predictions
    )
    test = ensembles.test
    checker = GateChecker(gates, ensembles.identical, held_out.why_no_interval(selection, test))

    scores = score_candidates(test, ensembles.predictors, metric, paired=2)
    values = scores.values.tolist()
    recorded_metric = held_out.recorded_metric(selection, test, metric)
    sums = file_sums(test, ensembles.predictors[REFERENCE], recorded_metric)
    source = describe_source(test, sums.checksum)

    overlap, chosen_on = find_overlap(selection, test, source, chose)
    check_file(selection, test, chosen_on, overlap, checker)
    ruined = far_from_record(selection, ensembles, metric, values, recorded_metric, sums)
    checker.check_scores(scores, metric)
    require_skill(ensembles, checker)
    # Whoever gives --min-score has said how low the scores may be.
    if gates.relative and gates.min_score is None:
        checker.failures[:0] = ruined
    else:
        checker.warnings[:0] = ruined

    spending = document_spending(selection, test, metric)
    checker.check_cost(spending.cost if spending else None)
    if ensembles.against_baseline:
        checker.check_changed(ensembles.against_baseline.changed)
    slices = [
        *_class_scores(ensembles, checker),
        *_slice_scores(selection, ensembles, metric, chosen_on, checker),
    ]
    checker.conclude(test.name)

    interval = checker.interval(scores)
    has_full = ensembles.against_pool or len(values) > 2
    return Evaluation(
        metric=metric.name,
        positive_class=metric.positive_class,
        minimize=metric.sign < 0,
        selection=values[SELECTION],
        full=values[-1] if has_full else None,
        baseline=values[REFERENCE] if baseline else None,
        reference_model=ensembles.against_model,
        reference_model_score=values[REFERENCE] if ensembles.against_model else None,
        difference=values[SELECTION] - values[REFERENCE],
        interval=interval,
        no_interval_reason=None if interval else checker.why_no_interval(scores, REFERENCE),
        passed=not checker.failures,
        gated=gates.asked,
        models=tuple(selection.names),
        pool_size=test.n_models - sum(not model.weight for model in selection.pool),
        mean_cost=spending.mean_cost if spending else None,
        p95_cost=spending.p95_cost if spending and spending.exits else None,
        worst_cost=spending.worst_cost if spending and spending.exits else None,
        cost_unit=selection.parameters.cost_unit,
        exits=watched_exits(selection, spending),
        changes=ensembles.against_baseline.changes if ensembles.against_baseline else None,
        slices=tuple(slices),
        overlap=overlap,
        failures=tuple(checker.failures),
        warnings=tuple(_warnings(selection, ensembles, metric, checker)),
        parameters=gates,
        source=source,
    )


def _metric(selection: Selection, test: Predictions, options: Mapping[str, Any]) -> Metric:
    """The metric to evaluate. Naming the selection's own again keeps its direction and input."""
    recorded = selection.parameters
    settings = recorded.updated(options)
    if _function_name(settings.metric or selection.metric) != _function_name(selection.metric):
        fresh = {"minimize": False, "metric_input": None}
        return resolve_metric(recorded.updated(fresh | dict(options)), test)

    if ":" in selection.metric and settings.minimize != recorded.minimize:
        better = "lower" if recorded.minimize else "higher"
        raise OptionError(
            f"The selection was chosen for {better} values of {selection.metric}, so the gate "
            "would run backwards.\nLeave --minimize out: the selection records the direction."
        )
    return resolve_metric(settings, test)


def _function_name(metric: str) -> str:
    """A user's function is known by its own name, since its module can go by several."""
    if ":" not in metric:
        return metric
    return metric[metric.index(":") :]


def _class_scores(ensembles: Ensembles, checker: GateChecker) -> Iterator[SliceScore]:
    gates = checker.gates
    if gates.max_class_drop is None:
        return
    classes = list(score_every_class(ensembles.test, ensembles.pair, gates.min_slice_size))
    verdicts = check_slices(checker, classes, gates.max_class_drop, "--max-class-drop")
    yield from _with_intervals(map(SliceScore.of, classes, verdicts), checker)


def _slice_scores(
    selection: Selection,
    ensembles: Ensembles,
    metric: Metric,
    chosen_on: Predictions | None,
    checker: GateChecker,
) -> Iterator[SliceScore]:
    test, gates = ensembles.test, checker.gates
    if gates.max_slice_drop is None:
        slices = list(score_slices(test, ensembles.pair, metric, {}, gates.min_slice_size))
        yield from _with_intervals(map(SliceScore.of, slices), checker)
        return

    expected = {}
    if chosen_on is not None:
        columns = slice_columns(chosen_on).items()
        expected = {name: chosen_on.columns[key].values for key, name in columns}
    elif gates.min_slice_size is None:
        checker.undecided += held_out.too_few_slices(selection, test)
    slices = list(score_slices(test, ensembles.pair, metric, expected, gates.min_slice_size))
    verdicts = check_slices(checker, slices, gates.max_slice_drop, "--max-slice-drop")
    yield from _with_intervals(map(SliceScore.of, slices, verdicts), checker)


def _with_intervals(slices: Iterator[SliceScore], checker: GateChecker) -> Iterator[SliceScore]:
    """The slices, without their intervals if the whole file allows none."""
    if checker.no_interval_reason:
        return (replace(each, interval=None) for each in slices)
    return slices


def _warnings(
    selection: Selection, ensembles: Ensembles, metric: Metric, checker: GateChecker
) -> Iterator[str]:
    test = ensembles.test
    absent = held_out.absent_models(selection, test) if ensembles.against_pool else []
    yield from held_out.warnings(selection, test, absent)
    yield from checker.warnings
    if checker.no_interval_reason and not checker.identical:
        yield f"There is no interval. {checker.no_interval_reason}"
    if checker.gates.max_class_drop is None:
        totals = np.asarray(sum(part.class_counts for part in test.parts))
        yield from rare_class_warnings(test.classes, totals, metric)
