"""What the driver has reported about each GPU, and whether the card or a program is to blame."""

from datetime import datetime, timedelta
from typing import Literal

from gpufence.api.gpunode import GpuEvent
from gpufence.verify.devices import LOST, Sample

HARDWARE_XIDS = {
    48: "uncorrectable ECC error",
    62: "micro-controller halt",
    64: "memory remapping failed",
    74: "NVLink error",
    79: "fallen off the bus",
    94: "contained ECC error",
    95: "uncontained ECC error",
    119: "GSP timeout",
    120: "GSP error",
    140: "unrecovered ECC error",
}
APPLICATION_XIDS = {
    13: "graphics engine exception",
    31: "illegal memory access",
    43: "stopped by a program's fault",
    45: "cleanup after a program ended",
    68: "video decoder exception",
    109: "context switch timeout",
}
FAULT_LIFE = timedelta(hours=1)
EVENTS_KEPT = 10


def classify(xid: int | None) -> tuple[Literal["Hardware", "Application", "Other"], str]:
    """None stands for the driver's event of a double-bit error. An Xid of unknown meaning moves no job."""
    if xid is None:
        return "Hardware", "uncorrectable ECC error"
    if xid in HARDWARE_XIDS:
        return "Hardware", f"Xid {xid} ({HARDWARE_XIDS[xid]})"
    if xid in APPLICATION_XIDS:
        return "Application", f"Xid {xid} ({APPLICATION_XIDS[xid]})"
    return "Other", f"Xid {xid}"


class Health:
    """All by NVML's index."""

    def __init__(self) -> None:
        self.events: dict[int, list[GpuEvent]] = {}
        self.ecc: dict[int, tuple[int, int]] = {}  # Corrected and uncorrected errors.
        self._faults: dict[int, GpuEvent] = {}

    def note(self, index: int, xid: int | None, wall: datetime) -> None:
        kind, what = classify(xid)
        known = self.events.get(index, [])
        event = GpuEvent(at=wall, kind=kind, what=what, count=1 + sum(e.count for e in known if e.what == what))
        self.events[index] = [*(each for each in known if each.what != what), event][-EVENTS_KEPT:]
        if kind == "Hardware":
            self._faults[index] = event

    def forgive(self) -> None:
        """The node is paused, as it is for a reset."""
        self._faults.clear()

    def fault(self, index: int, sample: Sample | None, wall: datetime) -> str | None:
        if (event := self._faults.get(index)) and wall - event.at < FAULT_LIFE:
            return event.what
        return LOST if sample and sample.error == LOST else None
