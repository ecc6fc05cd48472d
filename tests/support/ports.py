"""Ports for servers that a test starts."""

import contextlib
import os
import random
import socket

# Below the ports that the system gives out, so that no connection takes one while its server is
# down. Each pytest process has a share: a daemon goes on calling a server that has gone.
_process = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_unused = list(
    range(10_000 + _process, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
)
random.SystemRandom().shuffle(_unused)


def new_port() -> int:
    """A free one that this process has not had: a daemon remembers failures by their address."""
    while True:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", _unused.pop())) as s:
            return s.getsockname()[1]
