from __future__ import annotations

from typing import Any

import click

from prune_cli.cli import model_options
from prune_cli.cli.outputs import Formats, notify, rendered
from prune_cli.core.errors import OptionError
from prune_cli.core.selection import Selection
from prune_cli.estimators.shrink_report import ShrinkReport
from prune_cli.io.documents import read_document
from prune_cli.io.files import Input
from prune_cli.io.output import STDOUT, atomic, check_output

FORMATS = Formats(rendered("shrink_report.show_shrinkage"), {})


@click.command("shrink")
@click.argument("model")
@click.argument("selection")
@click.option("-o", "--output", metavar="FILE", required=True, help="The smaller model.")
@model_options.trust_pickle
@click.option("--verify", metavar="TABLE", help="Measure agreement and latency on these samples.")
@click.option("--target", metavar="NAME", help="The column of --verify that holds the labels.")
@model_options.other_columns
@click.option(
    "--format",
    type=click.Choice(FORMATS.names),
    help="Of the report. [default: a table on a terminal; else json]",
)
def command(model: str, selection: str, output: str, verify: str | None, **flags: Any) -> None:
    """Write the smaller model that a selection describes.

    \b
      prune shrink forest.joblib selection.json --trust-pickle -o small.joblib
      prune select val.parquet | prune shrink booster.json - -o small.json --verify test.csv

    SELECTION comes from `prune select` on what `prune extract` wrote for this MODEL. The result is
    of the library's own type, loads without prune, and predicts what `prune apply` does. The exit
    code is 1 if --verify finds that it does not.
    """
    from prune_cli.api.samples import TableColumns, without_labels
    from prune_cli.estimators import shrinking
    from prune_cli.estimators.features import Features
    from prune_cli.estimators.model_files import load_model, model_bytes

    if output == STDOUT:
        raise OptionError("stdout carries the report. Name a file for the model with -o.")
    check_output(output, model, selection, verify)
    name, data = model_options.read_model_file(model)
    chosen, verification = read_document(Input.of(selection), Selection), None
    with model_options.chatter_to_stderr():
        ensemble = load_model(data, name, trust_pickle=flags["trust_pickle"])
        notify("Note", ensemble.family.notices)
        written = model_bytes(shrinking.smaller(ensemble, chosen), output, like=data)
        small = load_model(written, output, trust_pickle=True)
        if verify:
            roles = TableColumns(flags["target"], flags["id_column"], exclude=flags["exclude"])
            samples = without_labels(roles.read(verify, ensemble), ensemble, chosen.classes)
            features = Features.of(ensemble, samples.data, verify)
            notify("Note", features.notices)
            verification = shrinking.verify(ensemble, small, chosen, features)
    with atomic(output) as file:
        file.write(written)
    report = ShrinkReport(
        model=ensemble.title,
        output=output,
        combine=chosen.combine,
        members_before=len(ensemble.weights),
        members_after=len(chosen.models),
        members_run=len(small.weights),
        bytes_before=len(data),
        bytes_after=len(written),
        verification=verification,
    )
    FORMATS.emit(report, {"format": flags["format"], "output": None})
    if verification and not verification.passed:
        click.get_current_context().exit(1)
