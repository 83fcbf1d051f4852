import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def forked():
    """The words that start ``prune`` as a process of its own, without the wait for its imports.

    A test of imports, signals, resource limits or a closed stream needs `shell.PRUNE` instead.
    """
    # A socket's path must be short, which pytest's own folders need not be.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        address = f"{folder}/socket"
        listener.bind(address)
        listener.listen()
        line = [sys.executable, "-P", HERE / "fork_server.py", str(listener.fileno())]
        with subprocess.Popen(
            line, stdin=subprocess.DEVNULL, pass_fds=[listener.fileno()]
        ) as server:
            # If the server dies, a client is then refused, and does not wait for ever.
            listener.close()
            yield [sys.executable, "-I", "-S", str(HERE / "fork_client.py"), address]
            server.terminate()
