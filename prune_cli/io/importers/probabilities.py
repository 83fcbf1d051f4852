"""Turn every model's scores into probabilities, so that the imported file needs no flags."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prune_cli.core.arrays import Array, link
from prune_cli.core.errors import examples
from prune_cli.core.task import sigmoid
from prune_cli.io.importers import name_words as words
from prune_cli.io.importers.class_columns import probe
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.outputs import Output
from prune_cli.io.importers.parsed_files import ParsedFile
from prune_cli.io.score_kinds import (
    SCORE_KINDS,
    SUM_TOLERANCE,
    TELLING_ROWS,
    evident_kind,
    settle_kinds,
    sums_to_one,
)


def to_probabilities(
    files: Sequence[ParsedFile], options: ImportOptions
) -> tuple[list[ParsedFile], list[str]]:
    """The files, each model with the kind that it was saved as, and notes on what was changed.

    Missing values and rows of zeros pass, since they may yet be dropped.
    """
    for file in files if options.regression else ():
        columns = [probe(output.scores) for output in file.outputs if output.scores is not None]
        if columns[1:] and sums_to_one(np.hstack(columns)):
            raise file.outputs[0].error("it and the others sum to 1, as classes do. Check --task.")
    asked = options.scores if options.scores in SCORE_KINDS else None
    scored = [o for file in files for o in file.outputs if o.width and not o.confidence]
    kinds = settle_kinds({output: _evident(output, options) for output in scored}, asked)
    changed: dict[str, list[str]] = {}

    def converted(file: ParsedFile, output: Output) -> Output:
        if output not in kinds or output.scores is None:
            return output
        scores = output.scores
        scores = scores if scores.dtype == np.float32 else scores.astype(np.float64, copy=False)
        output = replace(
            output, scores=scores, zeros=np.asarray(~scores.any(axis=1)), kind=kinds[output] or ""
        )
        convert = _from_logits if output.kind == "logits" else _checked
        scores, change = (_finite if options.regression else convert)(file, output, scores, options)
        changed.setdefault(change, []).append(output.model)
        return replace(output, scores=scores)

    files = [replace(f, outputs=tuple(converted(f, o) for o in f.outputs)) for f in files]
    return files, [
        f"{change}: {examples(names, 3)}." for change, names in changed.items() if change
    ]


def _evident(output: Output, options: ImportOptions) -> str | None:
    assert output.scores is not None
    if options.regression:
        return "values"
    kind = evident_kind(output.scores.reshape(-1, 1) if options.multilabel else output.scores)
    negative = options.multilabel and (output.scores < 0).any()
    return kind or (
        "logits" if negative or words.has_word(output.origin[0], words.LOGITS) else None
    )


def _finite(
    file: ParsedFile, output: Output, scores: Array, options: ImportOptions
) -> tuple[Array, str]:
    if (infinite := np.isinf(scores)).any() and not options.intersect:
        bad = np.asarray(infinite.any(axis=1))
        raise file.error(output, bad, "a value is infinite.\nTo drop such rows, use --intersect.")
    return np.where(infinite, np.nan, scores) if infinite.any() else scores, ""


def _from_logits(
    file: ParsedFile, output: Output, scores: Array, options: ImportOptions
) -> tuple[Array, str]:
    # Any numbers pass for logits, even labels or ids that were stacked beside them.
    whole = (scores == scores.round()).all(axis=0) & (scores != scores[0]).any(axis=0)
    if whole.any() and not whole.all() and len(scores) >= TELLING_ROWS and not options.scores:
        raise output.error(
            f"column {whole.argmax()} of {output.described} holds only whole numbers, like "
            "labels or ids.\nSave those apart. If all are logits, use --scores logits."
        )
    with np.errstate(all="ignore"):
        result = link(scores)
        bad = np.isinf(scores).any(axis=1) & (options.multilabel | np.isnan(result[:, 0]))
    if bad.any():
        raise file.error(output, bad, "a value is infinite.")
    if options.multilabel:
        return sigmoid(scores), "Logits, so the sigmoid is applied"
    return result[:, 1:] if scores.shape[1] == 1 else result, "Logits, so softmax is applied"


def _checked(
    file: ParsedFile, output: Output, scores: Array, options: ImportOptions
) -> tuple[Array, str]:
    separate = scores.shape[1] == 1 or options.multilabel
    scores = _finite(file, output, scores, options)[0]
    outside = (scores < -1e-6) | (separate & (scores > 1 + 1e-6))
    if outside.any():
        causes = [
            "If these are logits, use --scores logits.",
            "For a quantity, use --task regression.",
        ]
        # Logits are negative somewhere.
        advice = " ".join(causes if (scores < 0).any() else causes[::-1])
        found = f"{scores[outside][0]:.4g} in {output.described} is not a probability"
        message = f"{found}.\n{advice} If they are no model's, use --exclude."
        raise file.error(output, np.asarray(outside.any(axis=1)), message)
    if separate:
        return scores.clip(0, 1), ""
    sums = scores.sum(axis=1)
    sums[sums == 0] = 1
    off = np.abs(sums - 1) > SUM_TOLERANCE
    wrong = np.abs(sums - 1) > max(SUM_TOLERANCE, _rounding_error(scores)) if off.any() else off
    if wrong.any() and options.scores != "probabilities":
        advice = "To rescale such rows, use --scores probabilities."
        if not output.kind:
            advice += (
                " For logits, use --scores logits; for a model a column, --axes sample,model; for "
                "independent labels, --task multilabel."
            )
        raise file.error(output, wrong, f"the scores sum to {sums[wrong][0]:.4g}, not 1.\n{advice}")
    return (scores / sums[:, None], "Rescaled to sum to 1") if off.any() else (scores, "")


def _rounding_error(scores: Array) -> float:
    """How far from 1 a row may sum if the scores were saved with just two or three decimals."""
    for decimals in (2, 3):
        if np.allclose(scores, scores.round(decimals), rtol=0, atol=1e-7, equal_nan=True):
            return min(0.05, 0.5 * 0.1**decimals * int(scores.shape[1])) + 1e-6
    return 0.0
