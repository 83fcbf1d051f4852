"""Turn every model's scores into probabilities, so that the imported file needs no flags."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prune_cli.core.arrays import Array, link
from prune_cli.core.errors import InputError, examples
from prune_cli.io.importers import words
from prune_cli.io.importers.families import sums_to_one
from prune_cli.io.importers.outputs import Output
from prune_cli.io.score_kinds import SCORE_KINDS, SUM_TOLERANCE

_TELLING_ROWS = 20


@dataclass(frozen=True, eq=False)
class Member:
    """A model on the joined samples. ``row`` says where in ``file`` a sample is."""

    file: str
    output: Output
    row: Callable[[int], str]
    kind: str = "classes"

    def error(self, message: str, bad: Array | None = None) -> InputError:
        """``bad`` is the mask of the samples at fault."""
        rows = "" if bad is None else f", {self.row(int(bad.argmax()))}"
        if bad is not None and bad.sum() > 1:
            rows += f" and {bad.sum() - 1:,} more"
        return InputError(f"{self.file}: model {self.output.model!r}{rows}: {message}")


def to_probabilities(
    members: Sequence[Member], asked: str | None
) -> tuple[list[Member], list[str]]:
    """The members, each with the kind that it was saved as, and notes on what was changed.

    As in the Parquet reader, ``asked`` turns evident probabilities into logits only if the pool
    holds nothing else.
    """
    asked = asked if asked in SCORE_KINDS else None
    evident = {i: _evident(m.output) for i, m in enumerate(members) if m.output.width}
    overruled = asked == "logits" and set(evident.values()) == {"probabilities"}
    result, changed = list(members), dict[str, list[str]]()
    for place, kind in evident.items():
        member = members[place]
        kind = kind if kind == "probabilities" and not overruled else asked or kind
        assert member.output.scores is not None
        scores = member.output.scores
        scores = scores if scores.dtype == np.float32 else scores.astype(np.float64)
        if kind == "logits":
            _refuse_whole_column(member, scores, asked)
            scores, change = _from_logits(member, scores), "Logits, so softmax is applied"
        else:
            scores, change = _checked(member, scores, kind, asked)
        changed.setdefault(change, []).append(member.output.model)
        result[place] = replace(
            member, output=replace(member.output, scores=scores), kind=kind or ""
        )
    return result, [
        f"{change}: {examples(names, 3)}." for change, names in changed.items() if change
    ]


def _evident(output: Output) -> str | None:
    scores = output.scores
    assert scores is not None
    named = "logits" if words.says(output.origin[0], words.LOGITS) else None
    inside = ((scores >= 0) & (scores <= 1 + SUM_TOLERANCE)).all(axis=1)
    if scores.shape[1] == 1:
        return "probabilities" if np.mean(inside) >= 0.9 else named
    if sums_to_one(scores):
        return "probabilities"
    # Counts and percentages are never negative; logits almost always are somewhere.
    return "logits" if scores.dtype.kind == "f" and (scores < -SUM_TOLERANCE).any() else named


def _refuse_whole_column(member: Member, scores: Array, asked: str | None) -> None:
    """Any numbers pass for logits, even labels or ids that were stacked beside them."""
    whole = (scores == scores.round()).all(axis=0) & (scores != scores[0]).any(axis=0)
    if whole.any() and not whole.all() and len(scores) >= _TELLING_ROWS and not asked:
        raise member.error(
            f"column {whole.argmax()} of {member.output.described} holds only whole numbers, like "
            "labels or ids.\nSave those apart. If all are logits, use --scores logits."
        )


def _from_logits(member: Member, scores: Array) -> Array:
    with np.errstate(all="ignore"):
        result = link(scores)
    if (bad := np.isnan(result[:, 0])).any():
        raise member.error("a value is infinite.", bad)
    return result[:, 1:] if scores.shape[1] == 1 else result


def _checked(
    member: Member, scores: Array, kind: str | None, asked: str | None
) -> tuple[Array, str]:
    single = scores.shape[1] == 1
    outside = ~np.isfinite(scores) | (scores < -1e-6) | (single & (scores > 1 + 1e-6))
    if outside.any():
        raise member.error(
            f"{scores[outside][0]:.4g} in {member.output.described} is not a probability.\n"
            "If these are logits, use --scores logits. If they are no model's, use --exclude.",
            np.asarray(outside.any(axis=1)),
        )
    if single:
        return scores.clip(0, 1), ""
    sums = scores.sum(axis=1)
    off = np.abs(sums - 1) > SUM_TOLERANCE
    wrong = np.abs(sums - 1) > max(SUM_TOLERANCE, _rounding_error(scores)) if off.any() else off
    if wrong.any() and asked != "probabilities":
        advice = "To rescale such rows, use --scores probabilities."
        if kind is None:
            advice += " For logits, use --scores logits; for a model a column, --axes sample,model."
        raise member.error(f"the scores sum to {sums[wrong][0]:.4g}, not 1.\n{advice}", wrong)
    if (sums <= 0).any():
        raise member.error("every score is 0, which cannot be rescaled.", sums <= 0)
    return (scores / sums[:, None], "Rescaled to sum to 1") if off.any() else (scores, "")


def _rounding_error(scores: Array) -> float:
    """How far from 1 a row may sum if the scores were saved with just two or three decimals."""
    for decimals in (2, 3):
        if np.allclose(scores, scores.round(decimals), rtol=0, atol=1e-7):
            return min(0.05, 0.5 * 0.1**decimals * int(scores.shape[1])) + 1e-6
    return 0.0
