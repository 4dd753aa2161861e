"""The words of a verdict. Free of pydantic, because the sidecar uses them too."""

from enum import StrEnum
from typing import Any

Json = dict[str, Any]


class Action(StrEnum):
    """What was done about a leak, weakest first."""

    REPORTED = "Reported"
    WOULD_KILL = "WouldKill"
    KILLED = "Killed"

    @property
    def strength(self) -> int:
        return list(Action).index(self)


def gravity(action: Action, unconfirmed: str | None) -> tuple[int, bool]:
    """Of two accounts of one pod's leak, the graver is kept."""
    return action.strength, unconfirmed is None


class Mode(StrEnum):
    """What to do about a pod's leaks."""

    KILL = "Kill"
    DRY_RUN = "DryRun"
    REPORT = "Report"
    IGNORE = "Ignore"

    @property
    def action(self) -> Action:
        return {Mode.KILL: Action.KILLED, Mode.DRY_RUN: Action.WOULD_KILL}.get(self, Action.REPORTED)


class Verdict(StrEnum):
    CLEAN = "Clean"
    LEAKING = "Leaking"
    UNVERIFIED = "Unverified"


class Hold(StrEnum):
    """Why the agent keeps a trainer from starting."""

    OCCUPIED = "GPUOccupied"
    FAULT = "GPUFault"


class Doubt(StrEnum):
    """Why a pod is Unverified. docs/unverified.md gives the remedy for each."""

    # The node.
    AGENT_UNAVAILABLE = "AgentUnavailable"
    PAUSED = "Paused"
    NVML_UNAVAILABLE = "NVMLUnavailable"
    NO_HOST_PID = "NoHostPID"
    NO_PID_TRANSLATION = "NoPIDTranslation"
    # One of its GPUs.
    GPU_UNREADABLE = "GPUUnreadable"
    STALE_SAMPLE = "StaleSample"
    ORPHANED_CONTEXT = "OrphanedContext"
    UNATTRIBUTED_PROCESS = "UnattributedProcess"
    # The pod's assignment.
    NOT_STARTED = "NotStarted"
    KUBELET_UNAVAILABLE = "KubeletUnavailable"
    NOT_LISTED = "NotListed"
    COUNT_MISMATCH = "CountMismatch"
    UNKNOWN_DEVICE = "UnknownDevice"
    UNRESOLVED_CLAIM = "UnresolvedClaim"
    SHARED_NAME = "SharedName"
    ASSIGNMENT_CHANGED = "AssignmentChanged"
    FRACTIONAL_GPU = "FractionalGPU"
    # The pod.
    INIT_CONTAINER = "InitContainer"
    UNCONFIRMED_SIGHTING = "UnconfirmedSighting"
    IGNORED = "Ignored"
    NOT_OBSERVED = "NotObserved"
