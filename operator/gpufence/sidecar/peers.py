"""Hold MPI's worker 0 until the others accept SSH, because mpirun gives up on a name that does not resolve yet."""

import socket
import time
from collections.abc import Callable


def accepts(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=2).close()
    except OSError:
        return False
    return True


def wait(peers: str, say: Callable[[str], None]) -> None:
    """`peers` is NAME:WORKERS:PORT."""
    name, workers, port = peers.split(":")
    for host in (f"{name}-{index}.{name}" for index in range(1, int(workers))):
        if not accepts(host, int(port)):
            say(f"waiting for SSH on {host}:{port}")
            while not accepts(host, int(port)):
                time.sleep(0.25)
