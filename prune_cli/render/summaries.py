"""Groups and selections on a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from prune_cli.core.metrics import direction
from prune_cli.core.rules import RULES
from prune_cli.core.selection import Selection
from prune_cli.core.task import TASKS
from prune_cli.grouping.groups import Groups
from prune_cli.render import text, wording

_MOST_GROUPS = 12
_MOST_MODELS = 25


def show_groups(groups: Groups, width: int) -> Iterator[RenderableType]:
    yield Text(f"{len(groups.groups):,} groups from {len(groups.graphs)} conflict graphs\n", "bold")
    graphs = (
        [str(i), str(len(g.models)), f"{g.threshold:.4g}", f"{g.edges:,}", str(g.colors)]
        for i, g in enumerate(groups.graphs)
    )
    yield text.table(["Graph", "Models", "Threshold", "Edges", "Colors"], graphs, names=0)
    yield ""
    largest = sorted(groups.groups, key=lambda group: -len(group.models))[:_MOST_GROUPS]
    rows = ([text.listing(g.models, 3), str(len(g.models)), str(g.graph)] for g in largest)
    yield text.table(["Largest groups", "Size", "Graph"], rows)


def show_selection(selection: Selection, width: int) -> Iterator[RenderableType]:
    method = selection.method
    if selection.chosen_method != method:
        method += f", which chose {selection.chosen_method}"
    if selection.parameters.published:
        method += ", as published"
    rounds = RULES[selection.combine].adds_rounds
    what = "rounds" if rounds else "models"
    yield Text.assemble(
        (f"Keep {len(selection.models)} of {len(selection.pool):,} {what}", "bold"),
        f" and {wording.rule(selection)} (method: {method})\n",
    )
    yield from _kept(selection)
    yield ""
    yield from _estimate(selection)
    notes = list(wording.fitted(selection))
    if selection.source.effective_size:
        notes.append(f"Importance weights on {text.samples(selection.source)}.")
    if selection.left_out:
        reasons = Counter(entry.reason.split(":")[0] for entry in selection.left_out)
        listed = ", ".join(f"{reason} ({count})" for reason, count in reasons.most_common())
        notes.append(f"Left out: {listed}")
    classifies = TASKS[selection.task].exclusive and not rounds
    if classifies and (limit := selection.parameters.max_cost) is not None:
        notes.append(
            f"If the limit may hold on average, try `prune cascade --mean-cost {limit:g}`."
        )
    yield from map(text.literal, notes)


def show_ranking(selection: Selection, width: int) -> Iterator[RenderableType]:
    """The selection, after the groups that it beat."""
    weights, shown = selection.entropy_weights, selection.ranking[:_MOST_GROUPS]
    passed = sum(group.passed_guard for group in selection.ranking)
    ranked = text.counted(len(selection.ranking), "group")
    yield Text(f"{ranked} ranked by diversity; {passed:,} passed the guard\n", "bold")
    metric, scores = wording.group_scores(selection, shown)
    rows = [
        [
            f"{place}{'' if group.passed_guard else '†'}",
            str(len(group.models)),
            f"{group.score:.4f}",
            *(f"{group.measures[name]:#.3g}" for name in weights),
            score,
        ]
        for place, (group, score) in enumerate(zip(shown, scores, strict=True), 1)
    ]
    rows.append(["Weight", "", "", *(f"{weight:.3f}" for weight in weights.values()), ""])
    yield text.table(["Rank", "Size", "Score", *weights, f"{metric}*"], rows)
    if not all(group.passed_guard for group in shown):
        yield Text(f"† failed the guard: its {metric} is too far from the best group's", "dim")
    yield Text("* on the samples that chose the groups, so it is optimistic\n", "dim")
    yield from show_selection(selection, width)


def _kept(selection: Selection) -> Iterator[RenderableType]:
    members = sorted(selection.models, key=lambda member: -member.weight)[:_MOST_MODELS]
    columns = {"Model": [m.name for m in members], "Weight": [f"{m.weight:.3f}" for m in members]}
    if scores := [member.score for member in members if member.score is not None]:
        style = text.Style.of(metric := selection.parameters.metric, min(scores, key=abs))
        columns[f"Own {metric}"] = list(map(style.score, scores))
    if members[0].cost is not None:
        columns["Cost"] = [f"{m.cost:,.6g}" for m in members]
    if selection.frequency:
        columns["Folds that chose it"] = [f"{selection.frequency[m.name]:.0%}" for m in members]
    yield text.table(list(columns), zip(*columns.values(), strict=True))
    if rest := len(selection.models) - len(members):
        yield Text(f"and {rest} more; --format names lists them all", "dim")
    if whole := sum(member.cost or 0 for member in selection.pool):
        cost = sum(member.cost or 0 for member in selection.models)
        yield Text(f"Cost {cost:,.6g} of the pool's {whole:,.6g} ({cost / whole:.0%})")


def _estimate(selection: Selection) -> Iterator[RenderableType]:
    estimate = selection.estimate
    if estimate is None:
        yield Text("No estimate was made. Use --folds 5, or `prune evaluate` on other samples.")
        return
    metric = estimate.metric
    style = text.Style.of(metric, estimate.selection, estimate.interval)
    better = "" if direction(metric, estimate.minimize) > 0 else "; lower is better"
    yield Text.assemble(
        f"Out-of-fold {metric} ",
        (style.score(estimate.selection), "bold"),
        f", full pool {style.score(estimate.full)} ",
        f"({wording.folds(selection, estimate)}{better})\n",
        f"Difference {style.difference(estimate.difference, estimate.interval)}\n",
    )
    rows = (
        [
            wording.BASELINES.get(b.name, b.name),
            style.score(b.score),
            f"{style.change(b.score - estimate.selection)} ({style.span(b.interval)})",
        ]
        for b in selection.baselines
    )
    if selection.baselines:
        against = "Difference from the\nselection (95% interval)"
        yield text.table(["Simple rules, out of fold", metric, against], rows)
        yield ""
    yield from _curve(selection, style)


def _curve(selection: Selection, style: text.Style) -> Iterator[RenderableType]:
    """The last point is the user's own limit, whose score is shown already."""
    points = selection.curve if selection.parameters.tolerance else selection.curve[:-1]
    if not points:
        return
    points = points[::-1][:: -(-len(points) // 12)][::-1]
    flag = "--max-size" if points[0].cost is None else "--max-cost"
    columns = {
        f"With {flag}": [f"{p.limit:,.0f}" if p.limit > 999 else f"{p.limit:.4g}" for p in points],
        "Models kept, mean of folds": [f"{p.size:.1f}" for p in points],
        selection.parameters.metric: [style.score(p.score) for p in points],
    }
    yield text.table(list(columns), zip(*columns.values(), strict=True), names=0)
    yield ""
