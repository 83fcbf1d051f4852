"""What `extract`, `shrink` and `train` share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prune_cli.cli.options import F, bundle, text_format, text_options
from prune_cli.cli.outputs import refuse_binary_on_terminal
from prune_cli.core.errors import InputError, OptionError
from prune_cli.io.files import Input
from prune_cli.io.tables import PARQUET

if TYPE_CHECKING:
    from prune_cli.api.sample_table import TableColumns

trust_pickle = click.option(
    "--trust-pickle", is_flag=True, help="Load a pickle or joblib file, which can run any code."
)

seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="Seed for everything random.",
)

table_options = bundle(
    click.option("--id-column", metavar="NAME", help="The sample ids. [default: id]"),
    click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these columns out."),
    text_options,
)


def target(text: str, **options: Any) -> Callable[[F], F]:
    return click.option("--target", metavar="NAME", multiple=True, help=text, **options)


def table_columns(flags: dict[str, Any]) -> TableColumns:
    from prune_cli.api.sample_table import TableColumns

    targets, weight = tuple(dict.fromkeys(flags["target"])), flags.get("weight_column")
    return TableColumns(targets, flags["id_column"], weight, flags["exclude"], text_format(flags))


def read_model_file(path: str) -> tuple[str, bytes]:
    """The file's name for messages, and its contents."""
    source = Input.of(path)
    if source.data is None and not os.path.isfile(path):
        raise InputError(f"{path}: is not a model file on this machine.")
    return source.name, source.read()


def require_parquet(output: str | None) -> None:
    if output is None:
        return
    refuse_binary_on_terminal(output)
    if Path(output).suffix.lower() not in ("", *PARQUET):
        raise OptionError(
            f"{output}: predictions are written as Parquet. End the name in .parquet."
        )


def chatter_to_stderr() -> AbstractContextManager[Any]:
    """Verbose estimators and LightGBM print to stdout, where the result goes."""
    return redirect_stdout(sys.stderr)
