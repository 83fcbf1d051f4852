"""The entry point, and the one place where errors become messages and exit codes."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from prune_cli.core.errors import PruneError, printable

# A command's module loads only when it runs, so the summaries live here.
COMMANDS = {
    "diversity": "Measure how much each pair of models differs.",
    "group": "Color the conflict graph into groups of diverse models.",
    "rank": "Rank the groups and keep the best.",
    "select": "Choose the models to keep: all three steps, or another method.",
    "cascade": "Run the costly models only on the samples that need them.",
    "evaluate": "Score a selection on other samples; a gate for CI.",
    "apply": "Write a selection's combined predictions.",
    "export": "Write a Python file that serves a selection or a cascade.",
    "import": "Turn files as people save them into predictions.",
    "check": "Show what is in predictions and what looks wrong.",
    "train": "Train a pool on a table and write its held-out predictions.",
    "extract": "Write the predictions of a fitted ensemble's members.",
    "shrink": "Write the smaller model that a selection describes.",
    "information": "Estimate multi-information diversity.",
    "compare": "Set methods side by side, on one pool or many.",
    "report": "Write one HTML page about a pool and its selection.",
}
_MODULES = {"import": "import_"}

BAD_INPUT = 2
INTERRUPTED = 130


class Failure(click.ClickException):
    exit_code = BAD_INPUT

    def show(self, file: Any = None) -> None:
        with suppress(OSError):
            super().show(file)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"prune_cli.cli.{_MODULES.get(cmd_name, cmd_name)}")
        from prune_cli.cli.common import CommonCommand

        return CommonCommand(module.command, COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            ctx.exit(0)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except MemoryError as error:
            raise Failure("Out of memory. Use fewer models, or a lower --jobs.") from error
        except (PruneError, OSError) as error:
            raise Failure("\n".join(map(printable, str(error).split("\n")))) from error


@click.group(
    "prune",
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ensemble-prune", prog_name="prune")
def cli() -> None:
    """Choose the few models of an ensemble that are worth serving.

    \b
      prune select val.parquet --max-size 5
      prune diversity val.parquet | prune group | prune rank
      prune select val.parquet | prune evaluate - test.parquet --max-drop 0.005

    Results are tables on a terminal and JSON anywhere else. The exit code is 0 when done, 1 when
    a gate that you asked for fails, and 2 for bad usage or input.
    """


def main() -> None:
    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and under nohup it stays ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        cli(prog_name="prune")
    except SystemExit as stop:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:
                # Python would try again as it exits, and then change the exit code.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stop.code in (BAD_INPUT, INTERRUPTED):
            # Scratch files are gone by now, so do not wait for threads that are still reading.
            os._exit(int(stop.code or 0))
        raise
