from __future__ import annotations

from contextlib import suppress
from typing import Any

import click

from prune_cli.cli.inputs import input_options, opening
from prune_cli.cli.options import given_settings, metric
from prune_cli.cli.outputs import Formats, notify, rendered
from prune_cli.evaluation.evaluate import Gates, evaluate_selection
from prune_cli.io import exports
from prune_cli.io.files import Input

FORMATS = Formats(
    rendered("scores.show_evaluation"),
    {"markdown": rendered("scores.evaluation_markdown"), "csv": exports.evaluation_csv},
)


@click.command("evaluate")
@click.argument("selection")
@click.argument("predictions")
@metric
@click.option("--max-drop", type=float, help="Exit 1 if the full pool is better by more than this.")
@click.option("--min-score", type=float, help="Exit 1 if the score is worse than this.")
@FORMATS.options
@input_options
def command(selection: str, predictions: str, **flags: Any) -> None:
    """Score a selection on other samples, beside the full pool.

    \b
      prune select val.parquet | prune evaluate - test.parquet --max-drop 0.005
      prune evaluate selection.json test.parquet --format markdown >> "$GITHUB_STEP_SUMMARY"

    Gates are in the metric's own units: 0.005 is half a point of accuracy.
    """
    FORMATS.choose(flags)
    gates = Gates(flags["max_drop"], flags["min_score"])
    with opening(flags) as opener:
        chosen = opener.selection(selection)
        pool = opener.pool(Input.of(predictions), like=chosen)
        result = evaluate_selection(
            chosen, pool, chosen.parameters.updated(given_settings(flags)), gates
        )
    # A reader that has gone away must not turn a failed gate into a pass.
    with suppress(BrokenPipeError):
        FORMATS.emit(result, flags)
    if not result.passed:
        notify("Gate failed", result.failures)
        raise click.exceptions.Exit(1)
