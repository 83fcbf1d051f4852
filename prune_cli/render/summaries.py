"""A selection on a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from prune_cli.core.metrics import metric_label
from prune_cli.core.score_style import Style
from prune_cli.core.selection import Selection
from prune_cli.core.task import Capability
from prune_cli.render import decision, text, wording
from prune_cli.render.estimates import show_estimate
from prune_cli.render.reselection import reselection_notes

_MOST_MODELS = 25


def show_selection(selection: Selection, width: int) -> Iterator[RenderableType]:
    method = selection.method
    if selection.chosen_method != method:
        method += f", which chose {selection.chosen_method}"
    if selection.parameters.published:
        method += ", as published"
    task = selection.task_type
    yield Text.assemble(
        (f"Keep {len(selection.models)} of {len(selection.pool):,} {task.words.member}s", "bold"),
        f" and {wording.rule(selection)} (method: {method})\n",
    )
    if selection.reselection:
        yield from map(text.literal, reselection_notes(selection))
        yield ""
    yield from _kept(selection)
    yield ""
    if decided := decision.sentences(selection):
        yield text.literal(" ".join(decided))
        yield ""
    yield from show_estimate(selection)
    notes = list(wording.fitted(selection))
    if selection.source.effective_size:
        notes.append(f"Importance weights on {text.samples(selection.source)}.")
    if selection.left_out:
        reasons = Counter(entry.reason.split(":")[0] for entry in selection.left_out)
        listed = ", ".join(f"{reason} ({count})" for reason, count in reasons.most_common())
        notes.append(f"Left out: {listed}")
    can_cascade = task.offers(Capability.ONE_CHOICE)
    if can_cascade and (limit := selection.parameters.max_cost) is not None:
        notes.append(
            f"If the limit may hold on average, try `prune cascade --mean-cost {limit:g}`."
        )
    yield from map(text.literal, notes)


def _kept(selection: Selection) -> Iterator[RenderableType]:
    members = sorted(selection.models, key=lambda member: -member.weight)[:_MOST_MODELS]
    # The weights of models on different scales can be far too small for three decimals.
    spec = ".3g" if any(abs(member.weight) < 5e-4 for member in members) else ".3f"
    weights = [format(member.weight, spec) for member in members]
    columns = {"Model": [member.name for member in members], "Weight": weights}
    if scores := [member.score for member in members if member.score is not None]:
        style = Style.of(selection.metric, min(scores, key=abs))
        label = metric_label(selection.metric, selection.parameters.positive_class)
        columns[f"Own {label}"] = list(map(style.score, scores))
    if members[0].cost is not None:
        columns["Cost"] = [f"{m.cost:,.6g}" for m in members]
    if chances := selection.stability:
        columns["Chance on new rows"] = [f"{chances.get(m.name, 0):.0%}" for m in members]
    yield text.table(list(columns), zip(*columns.values(), strict=True))
    if rest := len(selection.models) - len(members):
        yield Text(f"and {rest} more; --format names lists them all", "dim")
    yield from _cost(selection)


def _cost(selection: Selection) -> Iterator[RenderableType]:
    """Where models share steps, a set costs less than the sum, so the recorded total leads."""
    cost, whole = selection.cost, selection.pool_cost
    if cost is None or whole is None:
        cost = sum(member.cost or 0 for member in selection.models)
        whole = sum(member.cost or 0 for member in selection.pool)
    if whole:
        yield Text(f"Cost {cost:,.6g} of the pool's {whole:,.6g} ({cost / whole:.0%})")
    if unit := wording.cost_unit(selection):
        yield text.literal(unit, "dim")
