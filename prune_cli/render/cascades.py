"""A cascade on a terminal, and the rows that the report shares with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from prune_cli.core.cascade import Cascade, Route, StageExits
from prune_cli.core.estimate import CurvePoint
from prune_cli.core.metrics import metric_label
from prune_cli.core.score_style import Style
from prune_cli.core.splits import TimeOrdered
from prune_cli.core.task import get_task
from prune_cli.render import text, wording
from prune_cli.render.reselection import reselection_notes

Rows = list[list[str]]
# Two mean costs that differ by more than this share get an explanation.
_NOTABLE_GAP = 0.1
_BASELINES = {
    "best-single": "Best single model of each fold",
    "blend": "Fixed subset (blend)",
    "best-single-within": "Best model within the limit",
    "best-mix": "Best random mix of two",
}
_CURVE_COLUMNS = {
    "cascade": "Cascade",
    "blend": "Fixed subset",
    "best-single-within": "One model",
    "best-mix": "Mix of two",
}


def cost(value: float) -> str:
    """
    >>> cost(1850.22), cost(0.08612)
    ('1,850', '0.08612')
    """
    return f"{value:,.0f}" if 1000 <= value < 1e12 else f"{value:.4g}"


def show_cascade(cascade: Cascade, width: int) -> Iterator[RenderableType]:
    yield Text(f"{title(cascade)}\n", "bold")
    if cascade.reselection:
        yield from map(text.literal, [*reselection_notes(cascade), ""])
    header, *rows = stage_rows(cascade, cascade.exits, cascade.metric)
    yield text.table(header, rows)
    yield Text("Shares and scores are on the samples that the cascade was fitted to.", "dim")
    if cascade.route_by:
        header, *rows = route_rows(cascade)
        yield from ("", text.table(header, rows, names=2))
    yield from map(text.literal, branch_notes(cascade))
    yield Text(spending(cascade.mean_cost, cascade.p95_cost, cascade.worst_cost))
    yield from map(text.literal, cost_notes(cascade))
    if cascade.saving:
        yield text.literal(saving_note(cascade))
    yield ""
    if gives_answers(cascade):
        header, *rows = model_rows(cascade)
        yield from (text.table(header, rows), "")
    if (estimate := cascade.estimate) is None:
        yield Text("No estimate was made. Use --folds 5, or `prune evaluate` on other samples.")
        return
    header, *rows = estimate_rows(cascade)
    yield text.table([*header[:-1], text.two_lines(header[-1], after="difference")], rows)
    if note := wording.best_single_note(cascade):
        yield Text(note, "dim")
    if estimate.no_interval_reason:
        yield Text(estimate.no_interval_reason)
    if note := fixed_subset_note(cascade):
        yield Text(note)
    if len(cascade.curve) > 1:
        header, *rows = curve_rows(cascade)
        yield Text(f"\nThe frontier, out of fold ({wording.folds(cascade, estimate)})", "bold")
        yield text.table(header, rows, names=0)


def title(cascade: Cascade) -> str:
    whole = cascade.pool_cost or sum(model.cost or 0 for model in cascade.pool)
    share = f", at {cascade.mean_cost / whole:.1%} of the pool's cost" if whole else ""
    verb = "Use" if cascade.branches else "Run up to"
    return f"{verb} {len(cascade.models):,} of {text.counted(len(cascade.pool), 'model')}{share}"


def gives_answers(cascade: Cascade) -> bool:
    return get_task(cascade.task).arithmetic.gives_answers


def exit_rule(cascade: Cascade) -> str:
    """What a threshold means."""
    if gives_answers(cascade):
        return "A sample exits when its likeliest answer's chance reaches the threshold."
    return "A sample exits when its top class leads the second by the threshold."


def saving_note(cascade: Cascade) -> str:
    """The cost against that of the best model, or nothing if that is not recorded."""
    if (saving := cascade.saving) is None:
        return ""
    if cascade.names == [saving.model]:
        return "This is the best single model."
    sign, words = (1, "less") if saving.share >= 0 else (-1, "more")
    note = f"It costs {abs(saving.share):.1%} {words} than the best model, {saving.model}"
    if saving.interval is None or saving.interval[0] == saving.interval[1]:
        return f"{note}."
    low, high = sorted(sign * end for end in saving.interval)
    return f"{note} (95% interval {low:z.1%} to {high:z.1%})."


def branch_words(route: Route) -> str:
    """
    >>> branch_words(Route(branch=0, mixed_branch=2, mixed_share=0.25))
    'branch 0, or for a random 25.0% branch 2'
    """
    if route.mixed_branch is None:
        return f"branch {route.branch}"
    mixed = f"for a random {route.mixed_share:.1%} branch {route.mixed_branch}"
    return f"branch {route.branch}, or {mixed}"


def branch_notes(cascade: Cascade) -> Iterator[str]:
    if cascade.route_by:
        yield f"To serve it, give `predict` each row's {cascade.route_by} as route=."
    elif cascade.routes:
        yield f"A sample takes {branch_words(cascade.routes[0])}."


def route_rows(cascade: Cascade) -> Rows:
    """The routes that take the same branches share a row."""
    overall, *others = cascade.routes
    names: dict[str, list[str]] = {}
    for place, route in enumerate(others, 1):
        names.setdefault(branch_words(route), []).append(route.category or f"cluster {place}")
    rows = [[f"Route by {cascade.route_by}", "Takes"]]
    rows += [[text.listing(own, 4), words] for words, own in names.items()]
    if others and others[0].center is None:
        rows.append(["(any other)", branch_words(overall)])
    return rows


def model_rows(cascade: Cascade) -> Rows:
    """Every single model on all the samples, from the best down, beside the cascade's cost."""
    sign = -1 if cascade.estimate and cascade.estimate.minimize else 1
    models = sorted(cascade.pool, key=lambda model: -sign * (model.score or 0))
    style = Style.of(cascade.metric, max((abs(m.score or 0) for m in models), default=0))
    rows = [["Each model alone", cascade.metric, "Mean cost", "In the cascade"]]
    for model in models:
        score = "" if model.score is None else style.score(model.score)
        used = "yes" if model.name in cascade.names else ""
        rows.append([model.name, score, cost(model.cost or 0), used])
    return rows


def spending(mean: float, p95: float | None, worst: float | None) -> str:
    figures = {"mean": mean, "95th percentile": p95, "worst case": worst}
    known = (f"{name} {cost(value)}" for name, value in figures.items() if value is not None)
    return f"Cost of a sample: {', '.join(known)}"


def cost_notes(cascade: Cascade) -> Iterator[str]:
    """What the mean cost assumes, and why the estimate may give another."""
    estimate = cascade.estimate
    if unit := wording.cost_unit(cascade):
        yield unit
    if cascade.mean_cost_aim is not None:
        yield (
            f"It was fitted to a mean cost of {cost(cascade.mean_cost_aim)}, because one fitted to "
            "--mean-cost itself spent more than that on rows that it had not seen."
        )
    if estimate is None or estimate.mean_cost is None:
        return
    if abs(estimate.mean_cost - cascade.mean_cost) > _NOTABLE_GAP * cascade.mean_cost:
        why = "each was fitted without one fold, and measured on that fold"
        if estimate.splitter == TimeOrdered.name:
            why = "each was fitted to earlier periods only, and measured on the next"
        yield (
            f"The saved cascade costs {cost(cascade.mean_cost)} on the samples that it was fitted "
            f"to. The estimate's {cost(estimate.mean_cost)} is the mean of other cascades: {why}."
        )


def added_models(names: Sequence[str], exits: Sequence[StageExits]) -> list[Sequence[str]]:
    """The models that each stage adds. ``names`` serve for a cascade without branches."""
    added = []
    for previous, each in zip([None, *exits], exits, strict=False):
        start = previous.stage if previous and previous.branch == each.branch else 0
        added.append((each.models or names)[start : each.stage])
    return added


def exit_rows(names: Sequence[str], exits: Sequence[StageExits], metric: str) -> Rows:
    style = Style.of(metric, max(abs(each.score or 0) for each in exits))
    rows = [["Exit after", "Stage", "Cost", "Share", metric]]
    for each, models in zip(exits, added_models(names, exits), strict=True):
        label = text.listing(models, 2)
        if each.branch is not None:
            label = f"Branch {each.branch}: {label}"
        score = "" if each.score is None else style.score(each.score)
        rows.append([label, str(each.stage), cost(each.cost), f"{each.share:.1%}", score])
    return rows


def stage_rows(cascade: Cascade, exits: Sequence[StageExits], metric: str) -> Rows:
    """`exit_rows` with the thresholds."""
    leads = ["Threshold"]
    for branch in cascade.all_branches:
        leads += [*(f"{stage.threshold:.2f}" for stage in branch.stages[:-1]), ""]
    rows = zip(exit_rows(cascade.names, exits, metric), leads, strict=True)
    table = [[*row[:2], lead, *row[2:]] for row, lead in rows]
    if metric == cascade.metric:
        table[0][-1] = metric_label(metric, cascade.parameters.positive_class)
    return table


def estimate_rows(cascade: Cascade) -> Rows:
    estimate = cascade.estimate
    assert estimate is not None
    style = Style.of(estimate.metric, estimate.selection, estimate.interval)
    metric = text.metric_title(
        estimate.metric, estimate.minimize, cascade.parameters.positive_class
    )
    rows = [["Out of fold", metric, "Mean cost", wording.difference_heading("Cascade", style)]]
    rows.append(["Cascade", style.score(estimate.selection), cost(estimate.mean_cost or 0), ""])

    def add(name: str, score: float, spent: float | None, interval: str) -> None:
        difference = f"{style.change(estimate.selection - score)} {interval}".strip()
        rows.append([name, style.score(score), cost(spent or 0), difference])

    own_interval = f"({style.span(estimate.interval)})"
    against_pool = estimate.reference == "full"
    if estimate.full is not None:
        add("Full pool", estimate.full, estimate.full_cost, own_interval if against_pool else "")
    if estimate.reference not in ("full", "best") and estimate.reference_score is not None:
        add(estimate.reference, estimate.reference_score, estimate.reference_cost, own_interval)
    for baseline in cascade.baselines:
        # A baseline records its own lead over the cascade.
        turned = baseline.interval and (-baseline.interval[1], -baseline.interval[0])
        is_reference = (baseline.name, estimate.reference) == ("best-single", "best")
        interval = own_interval if is_reference else f"({style.span(turned)})"
        name = _BASELINES.get(baseline.name, baseline.name)
        # The folds may pick different best models, so no one model has this row's figures.
        if baseline.name != "best-single":
            name += "".join(f" ({model})" for model in baseline.models)
        add(name, baseline.score, baseline.cost, interval)
    return rows


def fixed_subset_note(cascade: Cascade) -> str:
    """Where a fixed subset is behind, but not clearly. If it is not behind, a warning says so."""
    estimate = cascade.estimate
    subset = next((baseline for baseline in cascade.baselines if baseline.name == "blend"), None)
    if estimate is None or subset is None:
        return ""
    sign = -1 if estimate.minimize else 1
    behind = sign * (estimate.selection - subset.score) > 0
    if behind and (subset.interval is None or subset.interval[0] <= 0 <= subset.interval[1]):
        return "These samples do not show that the cascade beats a fixed subset at this cost."
    return ""


def rising(curve: Sequence[CurvePoint]) -> list[CurvePoint]:
    """The points up to where a higher limit buys nothing more."""
    return [
        p for i, p in enumerate(curve) if not i or (p.cost or 0) > 1.01 * (curve[i - 1].cost or 0)
    ]


def own_scores(point: CurvePoint) -> dict[str, float]:
    """What the cascade and each simple rule score at one limit."""
    return {Cascade.kind: point.score} | point.baselines


def curve_rows(cascade: Cascade) -> Rows:
    style = Style.of(cascade.metric, cascade.curve[-1].score)
    names = [_CURVE_COLUMNS.get(name, name) for name in own_scores(cascade.curve[0])]
    rows = [["--mean-cost", "Spent", "Models run", *names, "Best"]]
    for point in rising(cascade.curve):
        scores = map(style.score, (*own_scores(point).values(), point.score))
        rows.append([cost(point.limit), cost(point.cost or 0), f"{point.size:.1f}", *scores])
    return rows
