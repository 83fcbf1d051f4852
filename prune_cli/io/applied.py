"""A selection's combined predictions, streamed to Parquet or CSV."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa

from prune_cli.core.classes import Label
from prune_cli.core.errors import InputError
from prune_cli.core.predictions import Predictions
from prune_cli.core.restore import selection_predictor
from prune_cli.core.selection import Selection
from prune_cli.io import cells
from prune_cli.io.csv_output import csv_text
from prune_cli.io.parquet.metadata import Metadata
from prune_cli.io.parquet.wide import column, parquet_writer


def applied_tables(selection: Selection, predictions: Predictions) -> Iterator[Any]:
    """An Arrow table for each batch. Samples without ids are numbered from 0."""
    predictor = selection_predictor(selection, predictions)
    classes = _column_ready(predictions.classes)
    names, metadata = column(classes, "classes"), Metadata(classes=classes).encode()
    start, id_type = 0, None
    for batch in predictions.batches(scores=predictor.reads_scores, ids=True):
        combined = predictor.combine(batch)
        ids = batch.columns.get("id", pa.array(np.arange(start, start + len(batch))))
        ids = ids.dictionary_decode() if pa.types.is_dictionary(ids.type) else ids
        id_type = id_type or ids.type
        columns = {"id": ids.cast(id_type), "prediction": names.take(combined.decisions[0])}
        if predictor.reads_scores:
            columns["probabilities"] = column(combined.outputs[0], "probabilities")
        start += len(batch)
        yield pa.table(columns, metadata=metadata)


def _column_ready(classes: tuple[Label, ...]) -> tuple[Label, ...]:
    """The classes, as text if their types differ or one is too large for 64 bits."""
    alike = len({type(label) for label in classes}) == 1
    huge = any(isinstance(label, int) and abs(label) >= 2**63 for label in classes)
    return classes if alike and not huge else tuple(map(str, classes))


def write_parquet(tables: Iterator[Any], file: IO[bytes]) -> None:
    first = next(tables)
    with parquet_writer(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def write_csv(tables: Iterator[Any], file: IO[bytes]) -> None:
    """CSV has no lists, so each class gets a ``prob_<class>`` column."""
    for index, table in enumerate(tables):
        try:
            columns = {name: table[name].to_pylist() for name in ("id", "prediction")}
        except (ValueError, OverflowError) as error:
            raise InputError(f"The ids cannot be written as text: {error}") from error
        if "probabilities" in table.column_names:
            classes = Metadata.of(table.schema, "").classes or ()
            scores, _ = cells.score_rows(table["probabilities"].chunk(0), len(classes))
            columns |= {f"prob_{c}": list(p) for c, p in zip(classes, scores.T, strict=True)}
        header = [] if index else [list(columns)]
        file.write(csv_text([*header, *zip(*columns.values(), strict=True)]).encode())
