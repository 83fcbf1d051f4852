"""Join what was gathered into one wide table, with an account of how it was understood."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from prune_cli.core.arrays import Array
from prune_cli.core.errors import InputError, examples
from prune_cli.io import cells
from prune_cli.io.importers.account import ImportedModel, ImportSummary
from prune_cli.io.importers.agreement import agreed, agreed_folds, require_same_samples
from prune_cli.io.importers.class_matching import match_classes
from prune_cli.io.importers.families import loose_key
from prune_cli.io.importers.joining import Join, join
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.pieces import Piece
from prune_cli.io.importers.probabilities import Member, to_probabilities
from prune_cli.io.importers.sheets import SERIES_HEADER
from prune_cli.io.parquet.wide import wide_table
from prune_cli.io.tables import is_index
from prune_cli.io.text_cells import typed


def assemble(pieces: Sequence[Piece], options: ImportOptions) -> tuple[Any, ImportSummary]:
    joined = join(pieces, intersect=options.intersect)
    members = [
        Member(piece.sheet.name, output.take(rows), partial(_row, piece, rows))
        for piece, rows in joined.rows.items()
        for output in piece.outputs
    ]
    members, conversions = to_probabilities(members, options.scores)
    require_same_samples(joined)
    label_role = "label name" if _speak_names(members, joined) else "label"
    labels = {role: agreed(joined, role) for role in ("label", label_role)}[label_role]
    weights = agreed(joined, "weight")
    weights = None if weights is None else typed(weights, amounts=True)
    if weights is not None and not cells.is_number(weights.type):
        raise InputError(
            f"{_source(joined, 'weight')}: weights must be numbers.\n"
            "If it is not the samples' weight, leave it out with --exclude."
        )
    folds, fold_notes = agreed_folds(joined)
    matched = match_classes(members, labels, _source(joined, label_role) or "", options.classes)
    table = wide_table(
        matched.columns,
        matched.labels,
        ids=joined.ids,
        weights=weights,
        folds=folds,
        classes=matched.classes if matched.named else None,
    )
    models = (
        ImportedModel(member.output.model, member.file, member.output.described, member.kind)
        for member in members
    )
    notes = [note for piece in pieces for note in piece.notes]
    notes += [*_join_notes(joined), *conversions, *matched.notes, *fold_notes]
    if labels is None and not matched.named and any(m.output.width == 1 for m in members):
        notes.append("A single score is read as the probability of the second class.")
    return table, ImportSummary(
        samples=table.num_rows,
        dropped=joined.dropped,
        classes=tuple(matched.classes),
        ids=next(("index" if is_index(c.name) else c.name for c in joined.keys.values()), None),
        labels=_source(joined, label_role),
        weights=_source(joined, "weight"),
        folds=None if folds is None else _source(joined, "fold"),
        models=tuple(models),
        ignored=tuple(dict.fromkeys(name for piece in pieces for name in _ignored(piece))),
        notes=tuple(dict.fromkeys(notes)),
    )


def _speak_names(members: Sequence[Member], joined: Join) -> bool:
    """Whether the models use the names of labels that are saved both by number and by name."""
    spelled = (piece.roles["label name"] for piece in joined.rows if "label name" in piece.roles)
    if (column := next(spelled, None)) is None:
        return False
    outputs = [member.output for member in members]
    used = (o.classes or () if o.width else cells.distinct(o.votes)[0] for o in outputs)
    return not set(map(loose_key, column.distinct)).isdisjoint(map(loose_key, chain(*used)))


def _ignored(piece: Piece) -> list[str]:
    rest = piece.rest if piece.outputs else None
    return [] if rest is None else [name for name in (*rest.names, *rest.unread) if name]


def _row(piece: Piece, rows: Array, sample: int) -> str:
    return piece.row(int(rows[sample]))


def _source(joined: Join, role: str) -> str | None:
    """The column and the files that gave the role."""
    pieces = [piece for piece in joined.rows if role in piece.roles]
    if not pieces:
        return None
    files = list(dict.fromkeys(piece.sheet.name for piece in pieces))
    name = pieces[0].roles[role].name
    column = f"{name!r} in " if len(pieces[0].sheet.names) > 1 else ""
    return column + (files[0] if len(files) == 1 else f"{len(files)} files, which agree")


def _join_notes(joined: Join) -> list[str]:
    notes, kept = [], len(next(iter(joined.rows.values())))
    if joined.dropped:
        notes.append(
            f"--intersect dropped {joined.dropped:,} of {kept + joined.dropped:,} rows, which "
            "are not complete in every file."
        )
    for piece in joined.keys:
        if not piece.outputs and len(piece) > kept and not joined.dropped:
            notes.append(f"{piece.name}: {len(piece) - kept:,} labels have no prediction.")
    if all(piece.sheet.may_have_header for piece in joined.rows):
        notes.append(f"{next(iter(joined.rows)).name}: is read with no header. {SERIES_HEADER}")
    labelled = [piece for piece in joined.rows if "label" in piece.roles]
    unproven = [
        piece.name
        for piece in joined.rows
        if piece.outputs and piece not in joined.keys and not (piece in labelled and labelled[1:])
    ]
    if unproven and len(joined.rows) > 1:
        notes.append(
            f"Joined by position, with no ids or labels as proof: {examples(unproven, 2)}."
        )
    return notes
