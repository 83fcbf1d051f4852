"""``fork_client.py SOCKET ARGUMENTS...`` has fork_server.py run ``prune ARGUMENTS...``."""

import json
import os
import socket
import sys

if __name__ == "__main__":
    address, *arguments = sys.argv[1:]
    descriptors = [number for number in range(256) if os.path.exists(f"/dev/fd/{number}")]
    request = {
        "arguments": arguments,
        "folder": os.getcwd(),
        "environment": dict(os.environ),
        "descriptors": descriptors,
    }
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], descriptors)
        server.sendall(json.dumps(request).encode())
        server.shutdown(socket.SHUT_WR)
        sys.exit(int(server.recv(16)))
