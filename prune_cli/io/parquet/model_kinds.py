"""Probabilities or logits: as a selection recorded, else as they look, else as the flag says."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from prune_cli.core.errors import examples
from prune_cli.core.selection import Selection
from prune_cli.core.task import Task
from prune_cli.io import cells, score_kinds
from prune_cli.io.parquet import survey
from prune_cli.io.parquet.layouts import WideTable


@dataclass(frozen=True)
class KindFinder:
    """``asked`` is this file's own ``--scores``."""

    table: WideTable
    task: Task
    asked: str | None
    like: Selection | None
    lenient: bool
    notices: list[str]

    @property
    def scores(self) -> str | None:
        return self.asked or (self.like.source.options.scores if self.like else None)

    @cached_property
    def recorded(self) -> dict[str, str]:
        """The selection's kinds, unless a ``--scores`` other than its own overrules them."""
        if not self.like or self.scores != self.like.source.options.scores:
            return {}
        return {model.name: model.kind for model in self.like.pool + self.like.models if model.kind}

    def kinds(self, head: dict[str, Any]) -> dict[str, str]:
        evident = {name: self._evident(array) for name, array in head.items()}
        forced = self.scores == "logits" and self._whole_pool_is_logits(evident)
        found, doubtful, overruled = {}, {}, []
        for name, kind in evident.items():
            recorded, array = self.recorded.get(name), head[name]
            if kind == "probabilities":
                summed = self.task.exclusive and score_kinds.list_width(array) > 1
                telling = summed or len(array) >= score_kinds.TELLING_ROWS
                found[name] = "logits" if forced or (recorded == "logits" and not telling) else kind
                overruled += [name] if forced and telling and not self.asked else []
            elif recorded in score_kinds.SCORE_KINDS:
                found[name] = self.asked or kind or recorded
            elif self.task.exclusive:
                doubtful[name] = array
            else:
                found[name] = self.scores or kind or "probabilities"
        found |= score_kinds.score_kinds(
            self.table.name, doubtful, self.scores, lenient=self.lenient
        )
        if overruled:
            self.notices.append(
                f"Model {examples(overruled, 3)}: these look like probabilities, but are read as "
                "logits, as for the selection. If they are not, use --scores probabilities."
            )
        return found

    def note(self, found: dict[str, str]) -> None:
        """Say which models differ from the selection's, and which are taken for logits."""
        changed = [name for name, kind in found.items() if self.recorded.get(name, kind) != kind]
        for now, then in dict.fromkeys((found[name], self.recorded[name]) for name in changed):
            names = [name for name in changed if (found[name], self.recorded[name]) == (now, then)]
            self.notices.append(
                f"Model {examples(names, 3)} is read as {now}; for the selection it gave {then}."
            )
        logits = [n for n, kind in found.items() if kind == "logits" and n not in self.recorded]
        if logits and not self.scores:
            some = f"Model {examples(logits, 3)}: these are"
            who = "All models give" if len(logits) == len(found) else some
            link = "softmax" if self.task.exclusive else "a sigmoid"
            self.notices.insert(0, f"{who} logits, so {link} is applied.")

    def _whole_pool_is_logits(self, evident: dict[str, str | None]) -> bool:
        """Whether ``--scores logits`` covers evident probabilities: only if all models give them.

        The selection's whole pool is judged, so that it does not matter which models are read.
        """
        if evident.keys() <= self.recorded.keys():
            return "probabilities" not in self.recorded.values()
        if set(evident.values()) != {"probabilities"}:
            return False
        types = self.table.types
        others = {model.name for model in self.like.pool} - evident.keys() if self.like else set()
        if others - types.keys() and not self.asked:
            self.notices.append(
                "The selection was made with --scores logits, but these scores look like "
                "probabilities and are read so. If they are not, give that flag again."
            )
            return False
        scored = [n for n in others & types.keys() if cells.is_real(cells.item_type(types[n]))]
        head = survey.read_head(self.table, scored)
        return all(self._evident(array) == "probabilities" for array in head.values())

    def _evident(self, array: Any) -> str | None:
        rows, _ = cells.score_rows(array, score_kinds.list_width(array))
        if self.task.exclusive:
            return score_kinds.evident_kind(rows)
        logits = cells.fractions(rows).any() and (rows < 0).any()
        return score_kinds.evident_kind(rows.reshape(-1, 1)) or ("logits" if logits else None)
