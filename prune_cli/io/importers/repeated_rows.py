"""Samples that a file predicts more than once: padded, cross-validated again, or once a fold."""

from __future__ import annotations

import shlex
from dataclasses import replace

import numpy as np
import pyarrow as pa

from prune_cli.core.arrays import Array
from prune_cli.core.errors import InputError, examples
from prune_cli.io import cells
from prune_cli.io.importers import name_words as words
from prune_cli.io.importers.outputs import Output
from prune_cli.io.importers.parsed_files import ParsedFile
from prune_cli.io.importers.raw_tables import Column
from prune_cli.io.score_kinds import TELLING_ROWS


def repeated_positions(label: Column | None) -> Column | None:
    """Each row's sample, if the labels run through the same sequence several times."""
    if label is None:
        return None
    values, n_rows = label.values, len(label)
    rounds = np.arange(n_rows // TELLING_ROWS, 1, -1)
    for size in (n_rows // rounds[n_rows % rounds == 0]).tolist():
        if values[size:] == values[:-size]:
            plain = is_regular(cells.distinct(values[:size])[1]) and not label.fractional
            return None if plain else Column("", pa.array(np.arange(n_rows) % size))
    return None


def is_regular(codes: Array) -> bool:
    """Whether labels are sorted or repeat a short pattern, as those of other samples could."""
    count = len(np.unique(codes))
    lags = range(count, max(count + 1, min(TELLING_ROWS, len(codes) // 2)))
    in_turn = any((codes[lag:] == codes[:-lag]).all() for lag in lags)
    return in_turn or bool(np.count_nonzero(np.diff(codes)) < count)


def one_row_each(file: ParsedFile, key: Column, average: bool) -> ParsedFile:
    """The file with a row for each id, in the order in which they first appear."""
    if key.text.null_count:
        raise file.error(key, cells.missing(key.text), "the id is missing.")
    if key.unique or len(key.text.unique()) == len(key):
        return file
    samples = cells.numbers(key.text.dictionary_encode().indices)
    first, counts = np.unique(samples, return_index=True, return_counts=True)[1:]
    varying = {role for role, column in file.roles.items() if not column.is_constant_in(key)}
    conflict = sorted(varying - {"fold", "index", "id"})
    if conflict or not (average or file.table.averaged):
        advice = (
            "If they come from repeated cross-validation, use --average-repeats. If there is a "
            "row for each model and sample, name the model with --model-column"
        )
        if conflict or words.has_word(key.name, words.GROUP):
            advice = f"If they are groups of rows, use --group-column {shlex.quote(key.name)}"
            if conflict:
                name = file.roles[conflict[0]].name
                advice = f"Their {name!r} differs, so they are not the same samples. {advice}"
        elif all(output.take(first[samples]).equals(output) for output in file.outputs):
            advice = "The rows are copies, as a sampler pads. Drop them with --average-repeats"
        raise InputError(
            f"{file.name}: {np.sum(counts > 1):,} of the ids in column {key.name!r} are repeated: "
            f"{examples(key.text.take(first[counts > 1][:3]).to_pylist())}.\n{advice}. Another "
            "id, or two as a,b, is named with --id-column."
        )
    result = file.take(first)
    note = f"{file.name}: {len(file):,} rows are averaged into {len(first):,} samples."
    return replace(
        result,
        table=result.table if file.table.averaged else result.table.noted(note),
        roles={role: column for role, column in result.roles.items() if role not in varying},
        outputs=tuple(_averaged(output, samples, first) for output in file.outputs),
    )


def _averaged(output: Output, samples: Array, first: Array) -> Output:
    """The mean of each sample's scores, and the commonest of its classes."""
    result, agrees = output.take(first), np.ones(len(samples), bool)
    if output.votes is not None:
        names, votes = cells.distinct(output.votes)
        pairs = samples.astype(np.int64) * len(names) + votes
        _, index, support = np.unique(pairs, return_inverse=True, return_counts=True)
        order = np.lexsort((-support[index], samples))
        winners = order[np.searchsorted(samples[order], np.arange(len(first)))]
        result, agrees = output.take(winners), votes == votes[winners][samples]
    if output.scores is None:
        return result
    sums = np.zeros((len(first), output.width))
    np.add.at(
        sums, samples, output.scores * agrees[:, None] if output.confidence else output.scores
    )
    means = (sums / np.bincount(samples)[:, None]).astype(output.scores.dtype)
    zeros = np.bincount(samples, output.zeros) >= (1 if output.width > 1 else np.bincount(samples))
    return replace(
        result, scores=means, zeros=zeros, votes=result.votes if output.confidence else None
    )
