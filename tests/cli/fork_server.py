"""Run ``prune`` in forks of a process that has imported it, which saves a second at each start.

fork_client.py sends its arguments, folder, environment and open files. The fork takes them as its
own, so it reads and writes the shell's real pipes.
"""

import fcntl
import json
import os
import signal
import socket
import sys

from prune_cli.__main__ import main
from prune_cli.cli.main import COMMANDS, command_module

# The client's files have lower numbers than this.
FIRST_SPARE_DESCRIPTOR = 256


def fork_for_each_client(listener):
    """Return only in a fork, with its connection. Its parent tells the client how it exited."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        connection, _ = listener.accept()
        if os.fork() == 0:
            break
        connection.close()

    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if os.fork() == 0:
        return connection
    exit_code = os.waitstatus_to_exitcode(os.wait()[1])
    connection.sendall(str(exit_code).encode())
    os._exit(0)


def take_the_clients_place(connection):
    with connection, connection.makefile() as stream:
        _, received, _, _ = socket.recv_fds(connection, 1, FIRST_SPARE_DESCRIPTOR)
        request = json.load(stream)
    # A file may arrive under the number that another must get, so all move out of the way first.
    spares = [fcntl.fcntl(number, fcntl.F_DUPFD, FIRST_SPARE_DESCRIPTOR) for number in received]
    for number in received:
        os.close(number)
    for spare, number in zip(spares, request["descriptors"], strict=True):
        os.dup2(spare, number)
        os.close(spare)
    # The server's own stream objects remember what kind of file they had.
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)

    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv = ["prune", *request["arguments"]]


if __name__ == "__main__":
    for name in COMMANDS:
        command_module(name)
    take_the_clients_place(fork_for_each_client(socket.socket(fileno=int(sys.argv[1]))))
    main()
