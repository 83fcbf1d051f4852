"""Run the real program, through real pipes."""

import shlex
import subprocess
import sys

PRUNE = [sys.executable, "-m", "prune_cli"]


def shell(line, cwd, program=PRUNE):
    """Run a line of bash in which ``prune`` starts ``program``, and any failure counts."""
    script = f'set -o pipefail; prune() {{ {shlex.join(program)} "$@"; }}; {line}'
    return subprocess.run(
        ["bash", "-c", script],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,  # only a guard against a hang
    )
