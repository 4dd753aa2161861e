"""Send SIGKILL to exactly the processes that were meant."""

import os
import signal
from collections.abc import Callable, Iterable

from gpufence.host.procfs import ProcessTable
from gpufence.verify.processes import Process

SWEEPS = 5


def kill(table: ProcessTable, process: Process) -> bool:
    """The pidfd pins the PID's owner, who is then checked to be the same process in the same pod."""
    try:
        pidfd = os.pidfd_open(process.pid)
    except OSError:
        return False
    try:
        if table.get(process.pid) != process:
            return False
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    except OSError:
        return False
    finally:
        os.close(pidfd)
    return True


def strike(table: ProcessTable, targets: Iterable[Process]) -> bool:
    """Kill the leakers. Returns whether any of them was killed.

    Their ancestors in the container go first, so that no shell is left to turn the kill into exit code 0.
    """
    killed = False
    for target in targets:
        line = [target]
        while (parent := table.parent(line[-1])) and parent.place == target.place and parent not in line:
            line.append(parent)
        if table.get(target.pid) == target:
            # Killing PID 1 of a container takes the rest with it, possibly before their own signal is sent.
            results = [kill(table, each) for each in reversed(line)]
            killed |= results[-1] or (results[0] and table.get(target.pid) != target)
    return killed


def sweep(table: ProcessTable, pod: str, spared: Callable[[Process], bool]) -> None:
    """Kill the rest of the pod, oldest first, and again for whatever was forked meanwhile."""
    done: set[Process] = set()
    for _ in range(SWEEPS):
        left = [each for each in table.in_pods() if each.place.pod == pod and each not in done and not spared(each)]
        if not left:
            return
        for process in sorted(left, key=lambda each: (each.started, each.pid)):
            kill(table, process)
        done.update(left)
