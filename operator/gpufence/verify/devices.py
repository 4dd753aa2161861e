"""GPUs, samples of what runs on them, and the forms that a device ID takes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

NO_INSTANCE = 0xFFFFFFFF
BY_MINOR = re.compile(r"nvidia(?P<minor>\d{1,9})(/vgpu\d+|/gi(?P<gi>\d{1,9})(/vgpu\d+)?)?", re.ASCII)
OLD_MIG = re.compile(r"MIG-(?P<gpu>GPU-[^/]+)/(?P<gi>\d{1,9})/(?P<ci>\d{1,9})", re.ASCII)
REPLICA = re.compile(r"::\d+\Z", re.ASCII)
UNKNOWN_ERROR, LOST = "Unknown Error", "GPU is lost"


class Instance(NamedTuple):
    """A MIG instance."""

    uuid: str
    gi: int
    ci: int


@dataclass(frozen=True, slots=True)
class Gpu:
    uuid: str
    minor: int
    pci: str
    product: str = ""
    instances: tuple[Instance, ...] = ()

    def device(self, gi: int, ci: int) -> str | None:
        """The UUID of the card or instance that a listed process is on."""
        if gi == NO_INSTANCE and not self.instances:
            return self.uuid
        return next((each.uuid for each in self.instances if (each.gi, each.ci) == (gi, ci)), None)

    @property
    def devices(self) -> tuple[str, ...]:
        return (self.uuid, *(each.uuid for each in self.instances))


class Entry(NamedTuple):
    """One process on one device, whichever of NVML's lists it came from."""

    pid: int
    device: str
    memory: int | None = None
    graphics: bool = False


@dataclass(frozen=True, slots=True)
class Sample:
    """One reading of one GPU. Times are seconds since boot, taken before the first NVML call."""

    index: int
    gpu: Gpu | None
    taken: float
    previous: float = 0.0  # The last good reading before this one.
    entries: tuple[Entry, ...] = ()
    error: str = ""
    memory: tuple[int, int] | None = None  # Used and total.
    utilization: int | None = None  # The percentage of time in which a kernel ran,
    traffic: int | None = None  # and in which memory was read or written.

    @property
    def fault(self) -> str:
        """Why nothing may be concluded from this sample, or nothing."""
        if any(entry.pid in (0, 0xFFFFFFFF) for entry in self.entries):
            return "NVML listed an impossible PID"
        return self.error


def resolve(device_id: str, gpus: Iterable[Gpu]) -> tuple[str, ...]:
    """The UUIDs that a kubelet device ID stands for. None of them if its form or its device is unknown."""
    name = REPLICA.sub("", device_id)
    by_minor, old_mig = BY_MINOR.fullmatch(name), OLD_MIG.fullmatch(name)
    for gpu in gpus:
        if name in gpu.devices:
            return (name,)
        if by_minor and int(by_minor["minor"]) == gpu.minor:
            gi = by_minor["gi"]
            return (gpu.uuid,) if gi is None else tuple(each.uuid for each in gpu.instances if each.gi == int(gi))
        if old_mig and old_mig["gpu"] == gpu.uuid:
            uuid = gpu.device(int(old_mig["gi"]), int(old_mig["ci"]))
            return (uuid,) if uuid else ()
    return ()


def is_share(device_id: str) -> bool:
    """Whether the ID is one of several that stand for the same card."""
    return bool(REPLICA.search(device_id)) or "/vgpu" in device_id


def in_bus_order(devices: Iterable[str], gpus: Iterable[Gpu]) -> tuple[str, ...]:
    wanted = set(devices)
    return tuple(each for gpu in sorted(gpus, key=lambda gpu: gpu.pci) for each in gpu.devices if each in wanted)


def translates_pids(driver_version: str) -> bool:
    """Older drivers list the PIDs of the machine's first namespace to every caller."""
    return [int(part) for part in re.findall(r"\d{1,9}", driver_version)] >= [535, 113, 1]
