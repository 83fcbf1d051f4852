"""How the terminal and the report put a selection's facts into words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from prune_cli.core.cascade import Cascade
from prune_cli.core.estimate import Estimate
from prune_cli.core.graphs import RankedGroup
from prune_cli.core.metrics import metric_label
from prune_cli.core.rules import RULES
from prune_cli.core.score_style import Style
from prune_cli.core.selection import Selection
from prune_cli.core.splits import Stratified
from prune_cli.render import text

BASELINES = {
    "best-single": "The best single model",
    "top": "As many of the best (top)",
    "random": "As many at random",
    "first-rounds": "As many first rounds",
}
BEST_SINGLE_NOTE = (
    "The best single model is chosen again in each fold and scored out of fold, so its figures "
    "here can differ from the best model's own."
)
_MOST_THRESHOLDS = 8


def rule(selection: Selection) -> str:
    if isinstance(selection, Cascade):
        return "run them in order, and stop once the answer is sure enough"
    return RULES[selection.combine].description.format(outputs=selection.task_type.words.outputs)


def folds(selection: Selection, estimate: Estimate) -> str:
    """Without classes there is one stratum, so stratified folds are merely shuffled."""
    kind = estimate.splitter
    if kind == Stratified.name:
        kind = selection.task_type.words.folds
    return " ".join(filter(None, (str(estimate.folds), kind, "folds")))


def cost_unit(selection: Selection) -> str:
    """A sentence on what the costs count, or nothing if there are no costs."""
    settings = selection.parameters
    if settings.call_costs:
        rows = text.counted(settings.serving_batch or 1, "row")
        return (
            f"Costs are for calls of {rows} (--serving-batch), in microseconds if --write-costs "
            "measured them."
        )
    if settings.cost_unit:
        return f"Costs are in {settings.cost_unit}."
    costs = {model.cost for model in selection.pool}
    if costs <= {None}:
        return ""
    if costs == {1}:
        return "Each model costs 1, so a cost is a number of models."
    if settings.costs:
        return "Costs are in the unit of --costs."
    return "Costs are in the unit of the predictions' own cost column."


def difference_heading(subject: str, style: Style) -> str:
    """
    >>> difference_heading("Cascade", Style.of("accuracy"))
    "Cascade's difference in points (95% interval)"
    """
    unit = f" in{style.unit}" if style.unit else ""
    return f"{subject}'s difference{unit} (95% interval)"


def baseline_rows(selection: Selection) -> list[list[str]]:
    """Each simple rule's score out of fold, and the selection's score less that one."""
    estimate, settings = selection.estimate, selection.parameters
    assert estimate is not None
    style = Style.of(estimate.metric, estimate.selection, estimate.interval)
    metric = metric_label(estimate.metric, settings.positive_class)
    rows = [["Simple rules, out of fold", metric, difference_heading("Selection", style)]]
    for baseline in selection.baselines:
        name = BASELINES.get(baseline.name, baseline.name)
        if baseline.models and settings.max_cost is not None:
            name += f" within the limit ({', '.join(baseline.models)})"
        elif baseline.models:
            # The folds may pick different best models, so no one model has this row's figures.
            name += " of each fold"
        # A baseline records its own lead over the selection.
        turned = baseline.interval and (-baseline.interval[1], -baseline.interval[0])
        difference = f"{style.change(estimate.selection - baseline.score)} ({style.span(turned)})"
        rows.append([name, style.score(baseline.score), difference])
    return rows


def best_single_note(selection: Selection) -> str:
    shown = any(baseline.name == "best-single" for baseline in selection.baselines)
    return BEST_SINGLE_NOTE if shown else ""


def fitted(selection: Selection) -> Iterator[str]:
    """What the method optimized, and what it fitted beside the weights."""
    if selection.objective:
        yield f"The method optimized {selection.objective}."
    if selection.intercept:
        several = "one for each output, in the JSON" if selection.intercept[1:] else ""
        yield f"Intercept: {several or _numbers(selection.intercept)}."
    if (cuts := selection.thresholds) is None:
        return
    if len(cuts) == len(selection.classes):
        named = [f"{label} {cut:.3g}" for label, cut in zip(selection.classes, cuts, strict=True)]
        yield f"Thresholds by label: {text.listing(named, _MOST_THRESHOLDS)}."
    elif len(selection.classes) == 2:
        yield f"Threshold: class {selection.classes[1]!r} from a probability of {cuts[0]:.4g}."
    else:
        levels = _numbers(selection.levels) or text.listing(list(map(str, selection.classes)), 9)
        on = "" if selection.levels else " on the expected position of the class"
        yield f"Thresholds{on}: {_numbers(cuts)}, between {levels}."


def group_scores(selection: Selection, groups: Sequence[RankedGroup]) -> tuple[str, list[str]]:
    """The name of the metric, and each group's score on it, which a document may lack."""
    style = Style.of(selection.metric, groups[0].metric_score or 0.0)
    scores = ["" if g.metric_score is None else style.score(g.metric_score) for g in groups]
    return metric_label(selection.metric, selection.parameters.positive_class), scores


def _numbers(values: Sequence[float]) -> str:
    return text.listing([f"{value:z.4g}" for value in values], _MOST_THRESHOLDS)
