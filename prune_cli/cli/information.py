from __future__ import annotations

from dataclasses import astuple, fields
from typing import Any

import click

from prune_cli.api.information import information_of
from prune_cli.cli.inputs import find_input, input_options, opening
from prune_cli.cli.outputs import Formats, rendered
from prune_cli.core.selection import Selection
from prune_cli.diversity.information.document import Information
from prune_cli.io.csv_output import csv_text
from prune_cli.io.files import Input


def _csv(result: Information) -> str:
    rows = result.curve or result.estimates
    return csv_text([[field.name for field in fields(rows[0])], *map(astuple, rows)])


FORMATS = Formats(rendered("information.show_information"), {"csv": _csv})


@click.command("information")
@click.argument("predictions", required=False)
@click.option(
    "--estimator",
    metavar="exact|brownK|mtiK|ctK|ctsK",
    multiple=True,
    help="Order K looks at K + 1 models at once. Repeat it, or use commas. [default: ct2]",
)
@click.option("--selection", metavar="FILE", help="Measure only the models that this keeps.")
@click.option("--curve", is_flag=True, help="Error, relevancy and diversity as the models join.")
@FORMATS.options
@input_options
def command(
    predictions: str | None,
    estimator: tuple[str, ...],
    selection: str | None,
    curve: bool,
    **flags: Any,
) -> None:
    """Estimate multi-information diversity.

    \b
      prune information val.parquet
      prune information val.parquet --estimator exact,ct2,brown1
      prune select val.parquet | prune information test.parquet --selection -
      prune information val.parquet --curve -o curve.csv

    What the votes say about the label, I(X;Y), is relevancy plus diversity. The models are also
    clustered by the mistakes that they share. CSV holds the estimates or, with --curve, the curve.
    """
    FORMATS.choose(flags)
    with opening(flags) as opener:
        chosen = opener.document(Input.of(selection), Selection) if selection else None
        pool = opener.pool(find_input(predictions), like=chosen)
        result = information_of(pool, chosen, estimator, curve=curve)
    FORMATS.emit(result, flags)
