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
from prune_cli.render import text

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
    rule = RULES[selection.combine].description.format(outputs=TASKS[selection.task].outputs)
    what = "rounds" if selection.combine == "sum" else "models"
    yield Text.assemble(
        (f"Keep {len(selection.models)} of {len(selection.pool):,} {what}", "bold"),
        f" and {rule} (method: {method})\n",
    )
    yield from _kept(selection)
    yield ""
    yield from _estimate(selection)
    if selection.left_out:
        reasons = Counter(entry.reason.split(":")[0] for entry in selection.left_out)
        listed = ", ".join(f"{reason} ({count})" for reason, count in reasons.most_common())
        yield Text(f"Left out: {listed}", "dim")


def show_ranking(selection: Selection, width: int) -> Iterator[RenderableType]:
    """The selection, after the groups that it beat."""
    weights, shown = selection.entropy_weights, selection.ranking[:_MOST_GROUPS]
    passed = sum(group.passed_guard for group in selection.ranking)
    yield Text(f"{len(selection.ranking):,} groups ranked; {passed:,} in the race\n", "bold")
    rows = [
        [
            f"{place}{'' if group.passed_guard else ' (out)'}",
            str(len(group.models)),
            f"{group.score:.4f}",
            *(f"{group.measures[name]:.3f}" for name in weights),
            f"{group.metric_score:.4g}" if group.accuracy is None else f"{group.accuracy:.2%}",
        ]
        for place, group in enumerate(shown, 1)
    ]
    rows.append(["Weight", "", "", *(f"{weight:.3f}" for weight in weights.values()), ""])
    scored = selection.parameters.metric if shown[0].accuracy is None else "Accuracy"
    yield text.table(["Rank", "Size", "Score", *weights, f"{scored}*"], rows)
    yield Text("* on the samples that chose the groups, so it flatters them\n", "dim")
    yield from show_selection(selection, width)


def _kept(selection: Selection) -> Iterator[RenderableType]:
    members = sorted(selection.models, key=lambda member: -member.weight)[:_MOST_MODELS]
    columns = {"Model": [m.name for m in members], "Weight": [f"{m.weight:.3f}" for m in members]}
    if members[0].accuracy is not None:
        columns["Accuracy alone"] = [f"{m.accuracy:.2%}" for m in members]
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
    better = "" if direction(metric, estimate.minimize) > 0 else "; lower is better"
    yield Text.assemble(
        f"Out-of-fold {metric} ",
        (text.score(metric, estimate.selection), "bold"),
        f", full pool {text.score(metric, estimate.full)} ({estimate.folds} folds{better})\n",
        f"Difference {text.difference(metric, estimate.difference, estimate.interval)}\n",
    )
    rows = (
        [b.name, text.score(metric, b.score), text.span(metric, b.interval)]
        for b in selection.baselines
    )
    yield text.table(["Baseline", metric, "Less the selection, 95%"], rows)
    yield ""
    if len(selection.curve) > 1:
        costed = selection.curve[0].cost is not None
        step = -(-len(selection.curve) // 12)
        points = (
            [f"{p.limit:,.4g}", f"{p.size:.1f}"]
            + [text.score(metric, value) for value in (p.score, *p.baselines.values())]
            for p in selection.curve[::-1][::step][::-1]
        )
        limit = "Cost limit" if costed else "Size limit"
        headers = [limit, "Kept", selection.method, *selection.curve[0].baselines]
        yield text.table(headers, points, names=0)
        yield ""
