from __future__ import annotations

from typing import Any

import click

from prune_cli.cli.inputs import find_input, input_options, opening
from prune_cli.cli.outputs import Formats, rendered
from prune_cli.diagnostics.findings import check_pool

FORMATS = Formats(rendered("checks.show_check"), {})


@click.command("check")
@click.argument("source", required=False)
@click.option("--strict", is_flag=True, help="Exit 1 if there is any finding.")
@FORMATS.options
@input_options
def command(source: str | None, strict: bool, **flags: Any) -> None:
    """Show what is in predictions and what looks wrong.

    \b
      prune check preds.parquet
      prune check preds.parquet --strict -o check.json

    It finds bad cells, duplicate and constant models, models at chance, signs of a leak or of
    training rows, and too few samples.
    """
    FORMATS.choose(flags)
    with opening(flags) as opener:
        result = check_pool(opener.pool(find_input(source), lenient=True))
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in result.findings))
    FORMATS.emit(
        result, flags, [f"--strict, and the findings are: {kinds}"] if strict and kinds else ()
    )
