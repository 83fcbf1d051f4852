"""Run the manual's shell commands as at a terminal, with ``prune`` itself in this process.

Starting Python takes longer than most of the examples do. tests/cli/ tests the real pipes.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from click.testing import CliRunner

from prune_cli.cli.main import cli
from tests.docs.exemptions import is_exempt

# A terminal of 100 columns, with no colors.
_SCREEN = {"TERM": "dumb", "NO_COLOR": "1", "COLUMNS": "100", "LINES": "50"}
_OTHER_MACHINE = re.compile(r"\w+://(?!127\.0\.0\.1:)")


@dataclass(frozen=True)
class Output:
    """What one command line left on the screen."""

    stdout: str
    stderr: str


class _TerminalRunner(CliRunner):
    @contextmanager
    def isolation(self, *arguments, **options):
        with super().isolation(*arguments, **options) as streams:
            sys.stdout.isatty = lambda: True
            yield streams


def run_script(script):
    """Run each command in turn, and return their outputs. Every one must exit 0."""
    outputs = []
    for line in script.replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)# .*", "", line)
        for command in map(str.strip, line.split(" && ")):
            if command and not is_exempt(command):
                outputs.append(_run_pipeline(command))
    return outputs


def _run_pipeline(command):
    assert not _OTHER_MACHINE.search(command), f"Give this a local address: {command}"
    *feeding, last = command.split(" | ")
    data, messages = None, ""
    for step in feeding:
        data, own_messages = _run_step(step, data, on_screen=False)
        messages += own_messages
    data, own_messages = _run_step(last, data, on_screen=True)
    screen = "".join(f"{line.rstrip()}\n" for line in data.decode().splitlines())
    return Output(screen, messages + own_messages)


def _run_step(step, stdin, on_screen):
    """The bytes of one program's stdout, and the text of its stderr."""
    program, *arguments = shlex.split(os.path.expandvars(step))
    if program in ("prune", ".venv/bin/prune"):
        return _run_prune(arguments, stdin, on_screen)
    if program == "python":
        with mock.patch.object(sys, "argv", arguments):
            runpy.run_path(arguments[0], run_name="__main__")
        return b"", ""
    done = subprocess.run(["bash", "-c", step], input=stdin or b"", capture_output=True)
    assert done.returncode == 0, f"{step}\n{done.stderr.decode()}"
    return done.stdout, done.stderr.decode()


def _run_prune(arguments, stdin, on_screen):
    file_mode = {">": "wb", ">>": "ab"}.get(arguments[-2]) if len(arguments) > 2 else None
    if file_mode:
        *arguments, _, target = arguments
    runner = _TerminalRunner() if on_screen and not file_mode else CliRunner()
    result = runner.invoke(cli, arguments, stdin, env=_SCREEN, catch_exceptions=False)
    assert result.exit_code == 0, f"prune {shlex.join(arguments)}\n{result.output}"
    if not file_mode:
        return result.stdout_bytes, result.stderr
    with open(target, file_mode) as file:
        file.write(result.stdout_bytes)
    return b"", result.stderr
