"""Processes, and the pod that a cgroup path places one in."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

# A static pod's UID is a hash with no dashes. systemd turns dashes into underscores.
POD = re.compile(r"(?:^|-)pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?:\.slice|$)")
CONTAINER = re.compile(r"(?:^|[-:])([0-9a-f]{64})(?:\.scope)?$")


class Place(NamedTuple):
    pod: str | None = None
    container: str | None = None
    unattributed: bool = False  # Under the kubelet's cgroups, in a layout that names no pod.


@dataclass(frozen=True, slots=True)
class Process:
    """Two are equal if they are the same process in the same place; a reused PID has another start time."""

    pid: int
    started: float
    place: Place


def pods_in(cgroups: str) -> list[str]:
    """Every pod UID in the text of /proc/PID/cgroup, outermost first."""
    found = (POD.search(segment) for line in cgroups.splitlines() for segment in line.split("/"))
    return list(dict.fromkeys(match[1].replace("_", "-") for match in found if match))


def locate(cgroups: str, enclosing: Collection[str] = ()) -> Place:
    """Read /proc/PID/cgroup. `enclosing` are the pods of an outer cluster that this whole node runs in.

    The outermost pod wins, so whatever a pod nests inside its own cgroup stays charged to it.
    """
    unattributed = False
    for line in cgroups.splitlines():
        segments = line.split(":", 2)[-1].split("/")
        for at, segment in enumerate(segments):
            if not (pod := POD.search(segment)):
                unattributed = unattributed or "kubepods" in segment
            elif (uid := pod[1].replace("_", "-")) in enclosing:
                unattributed = False
            else:
                containers = (CONTAINER.search(each) for each in segments[at : at + 2] if "conmon" not in each)
                return Place(uid, next((match[1] for match in containers if match), None))
    return Place(unattributed=unattributed)
