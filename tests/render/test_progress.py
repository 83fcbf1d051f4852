import os
import pty
import subprocess
import sys

import pytest

SHOW = """
import time
from prune_cli.render import progress
progress.DELAY_SECONDS = 0
with progress.progress_bars():
    time.sleep(0.5)
"""


@pytest.mark.parametrize("arrived", [True, False])
def test_in_a_pipeline_only_the_command_that_has_its_input_shows_progress(arrived):
    (screen, terminal), (reader, writer) = pty.openpty(), os.pipe()
    os.write(writer, b"{}" * arrived)
    environment = os.environ | {"TERM": "xterm"}
    command = [sys.executable, "-c", SHOW]
    subprocess.run(command, stdin=reader, stderr=terminal, env=environment, check=True)
    os.write(terminal, b"end")
    assert (b"Working" in os.read(screen, 2**16)) == arrived
    for descriptor in (screen, terminal, reader, writer):
        os.close(descriptor)
