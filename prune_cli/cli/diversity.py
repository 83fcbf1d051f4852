from __future__ import annotations

from typing import Any

import click

from prune_cli.api.select import measure_diversity
from prune_cli.cli import options
from prune_cli.cli.inputs import find_input, input_options, opening
from prune_cli.cli.outputs import Formats, rendered
from prune_cli.io import exports

FORMATS = Formats(
    rendered("heatmap.show_matrix"), {"csv": exports.matrix_csv, "parquet": exports.matrix_parquet}
)


@click.command("diversity")
@click.argument("predictions", required=False)
@options.metric
@options.measuring
@options.seed
@FORMATS.options
@input_options
def command(predictions: str | None, **flags: Any) -> None:
    """Measure how much each pair of models differs.

    \b
      prune diversity preds.parquet
      prune diversity preds.parquet --measure pv -o matrix.csv

    pv and label-kappa need no labels.
    """
    FORMATS.choose(flags)
    with opening(flags) as opener:
        pool = opener.pool(find_input(predictions))
        matrix = measure_diversity(pool, **options.given_settings(flags))
    FORMATS.emit(matrix, flags)
