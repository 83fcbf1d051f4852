from __future__ import annotations

from dataclasses import fields
from typing import Any

import click

from prune_cli.cli.inputs import input_options, opening
from prune_cli.cli.options import given_settings, metric
from prune_cli.cli.outputs import Formats, rendered
from prune_cli.core.errors import OptionError
from prune_cli.evaluation.baseline import with_baseline
from prune_cli.evaluation.evaluate import evaluate_selection
from prune_cli.evaluation.gates import Gates
from prune_cli.io import exports
from prune_cli.io.files import STDIN, Input

FORMATS = Formats(
    rendered("evaluations.show_evaluation"),
    {"markdown": rendered("evaluations.evaluation_markdown"), "csv": exports.evaluation_csv},
)


@click.command("evaluate")
@click.argument("selection")
@click.argument("predictions")
@click.option("--baseline", metavar="FILE", help="Compare with this selection, not the full pool.")
@click.option("--max-drop", type=float, help="Exit 1 if the score drops by more than this.")
@click.option("--min-score", type=float, help="Exit 1 if the score is worse than this.")
@click.option(
    "--max-class-drop", type=float, help="Exit 1 if a class's recall clearly drops by more."
)
@click.option(
    "--max-slice-drop", type=float, help="Exit 1 if a slice's score clearly drops by more."
)
@click.option("--max-mean-cost", type=float, help="Exit 1 if a sample costs more on average.")
@click.option(
    "--confidence", type=float, help="Pass only if each limit holds this surely, such as 0.95."
)
@metric
@FORMATS.options
@input_options
def command(selection: str, predictions: str, baseline: str | None, **flags: Any) -> None:
    """Score a selection on other samples, beside the full pool.

    \b
      prune select val.parquet | prune evaluate - test.parquet --max-drop 0.005
      prune evaluate new.json test.parquet --baseline old.json --max-class-drop 0.02
      prune evaluate selection.json test.parquet --format markdown >> "$GITHUB_STEP_SUMMARY"

    Gates are in the metric's own units: 0.005 is half a point of accuracy.
    """
    FORMATS.choose(flags)
    gates = Gates(**{field.name: flags.pop(field.name) for field in fields(Gates)})
    if [selection, predictions, baseline].count(STDIN) > 1:
        raise OptionError("Only one input can come from stdin.")
    with opening(flags) as opener:
        earlier = opener.selection(baseline) if baseline else None
        chosen = with_baseline(opener.selection(selection), earlier)
        pool = opener.pool(Input.of(predictions), like=chosen)
        result = evaluate_selection(chosen, pool, given_settings(flags), gates, earlier)
    FORMATS.emit(result, flags, result.failures)
