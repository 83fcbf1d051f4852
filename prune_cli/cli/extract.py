from __future__ import annotations

from typing import Any

import click

from prune_cli.cli import model_options
from prune_cli.cli.inputs import classes_file, read_classes
from prune_cli.cli.outputs import notify
from prune_cli.io.output import STDOUT, atomic, check_output
from prune_cli.io.parquet.wide import write_tables


@click.command("extract")
@click.argument("model")
@click.argument("table")
@model_options.target("The true classes or values. [default: label, if present]")
@click.option("-o", "--output", metavar="FILE", default=STDOUT, help="[default: stdout]")
@model_options.trust_pickle
@click.option(
    "--classes",
    metavar="A,B|@FILE",
    help="The names of classes 0, 1 and so on, for a model fitted on codes.",
)
@click.option("--weight-column", metavar="NAME", help="The sample weights.")
@model_options.table_options
def command(model: str, table: str, output: str, **flags: Any) -> None:
    """Write the predictions of a fitted ensemble's members.

    \b
      prune extract forest.joblib val.csv --target species --trust-pickle -o val.parquet
      prune extract booster.json val.csv --target species | prune select

    MODEL is a pickled classifier or regressor, alone or ending a Pipeline, or an XGBoost, LightGBM
    or CatBoost file. TABLE is CSV or Parquet, with samples that the model was not trained on. Its
    columns are matched to the model's features by name.
    """
    from prune_cli.api.extract import Extraction
    from prune_cli.estimators.model_files import load_model

    model_options.require_parquet(output)
    check_output(output, classes_file(flags), model, table)
    name, data = model_options.read_model_file(model)
    with atomic(output) as file, model_options.chatter_to_stderr():
        ensemble = load_model(data, name, trust_pickle=flags["trust_pickle"])
        samples = model_options.table_columns(flags).read(table, ensemble)
        features = samples.features(ensemble)
        extraction = Extraction.of(ensemble, features, samples, read_classes(flags))
        notify("Note", extraction.notices)
        write_tables(extraction.tables(), file)
    if samples.labels is None:
        notify("Note", ["No labels were written. `prune select` needs them: add --target NAME."])
    if output != STDOUT:
        members = f"{len(ensemble.names):,} {ensemble.family.noun}s"
        notify("Wrote", [f"{members} on {len(features):,} samples to {output}"])
