"""Read processes from /proc. Each may vanish between any two reads."""

import ctypes
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from gpufence.api import names
from gpufence.verify.processes import Place, Process

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
NVIDIA_MAJOR = 195
FIRST_PID_NAMESPACE = 0xEFFFFFFC
ENVIRONMENT_LIMIT = 1 << 20
PARENT, FLAGS, THREADS, START_TIME = 1, 6, 17, 19
EXITING = 0x4


def read(path: str, limit: int = 1 << 16) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, limit)
    finally:
        os.close(descriptor)


def stat_fields(folder: str) -> list[bytes]:
    return read(f"{folder}/stat").rpartition(b")")[2].split()


def runs(fields: list[bytes]) -> bool:
    """Under cgroup v1 an exiting process already shows the root cgroup, and would pass for the host's."""
    return bool(fields) and not int(fields[FLAGS]) & EXITING


def living(pid: int) -> tuple[str, list[bytes]]:
    """A folder that describes the process, and its stat fields. Raises OSError if it is dead.

    A process whose first thread has exited looks like a zombie, with no files and no cgroup, while the others run.
    """
    folder = f"/proc/{pid}"
    fields = stat_fields(folder)
    if runs(fields):
        return folder, fields
    for thread in os.listdir(f"{folder}/task") if fields and fields[THREADS] != b"1" else ():
        with suppress(OSError):
            if runs(stat_fields(f"{folder}/task/{thread}")):
                return f"{folder}/task/{thread}", fields
    raise ProcessLookupError(pid)


def cgroups(pid: int) -> str:
    return read(f"{living(pid)[0]}/cgroup").decode(errors="replace")


@contextmanager
def as_owner_of(folder: str) -> Iterator[None]:
    """Root without CAP_SYS_PTRACE may look into another user's process only as that user. Affects this thread."""
    if os.geteuid() or os.access(f"{folder}/root", os.F_OK, effective_ids=True):
        yield
        return
    owner, libc = os.stat(folder), ctypes.CDLL(None)
    group = libc.setfsgid(owner.st_gid)
    libc.setfsuid(owner.st_uid)
    try:
        yield
    finally:
        libc.setfsuid(0)
        libc.setfsgid(group)


class ProcessTable:
    def __init__(self, locate: Callable[[str], Place]) -> None:
        self._locate = lru_cache(maxsize=256)(locate)  # The same processes are asked about every second.

    def get(self, pid: int) -> Process | None:
        try:
            folder, fields = living(pid)
            place = self._locate(read(f"{folder}/cgroup").decode(errors="replace"))
            # A dying process leaves its cgroup, and a PID can pass to another, between the reads.
            if living(pid)[1][START_TIME] != fields[START_TIME]:
                return None
        except OSError:
            return None
        return Process(pid, int(fields[START_TIME]) / TICKS_PER_SECOND, place)

    def in_pods(self) -> list[Process]:
        everyone = (self.get(int(name)) for name in os.listdir("/proc") if name.isdigit())
        return [process for process in everyone if process and process.place.pod]

    def parent(self, process: Process) -> Process | None:
        try:
            return self.get(int(living(process.pid)[1][PARENT]))
        except OSError:
            return None


def holds_gpu(pid: int, minor: int) -> bool:
    """Whether the process has /dev/nvidia<minor> open."""
    try:
        folder = living(pid)[0]
        with as_owner_of(folder):
            return any(is_gpu_file(f"{folder}/fd/{each}", minor) for each in os.listdir(f"{folder}/fd"))
    except OSError:
        return False


def is_gpu_file(link: str, minor: int) -> bool:
    try:
        # The name is only a filter, because stat can hang on a network file system. The numbers decide.
        target = os.readlink(link)
        if not target.startswith("/dev/") and "/nvidia" not in target:
            return False
        found = os.stat(link)
    except OSError:
        return False
    return stat.S_ISCHR(found.st_mode) and found.st_rdev == os.makedev(NVIDIA_MAJOR, minor)


def name_of(pid: int) -> str:
    try:
        return read(f"/proc/{pid}/comm").decode(errors="replace").removesuffix("\n")
    except OSError:
        return ""


def environment(pid: int, prefixes: tuple[str, ...]) -> dict[str, str]:
    """Those of the process's variables, as it got them. Blocks if its memory is locked."""
    try:
        folder = living(pid)[0]
        with as_owner_of(folder):
            entries = read(f"{folder}/environ", ENVIRONMENT_LIMIT).decode(errors="replace").split("\0")
    except OSError:
        return {}
    pairs = (entry.partition("=") for entry in entries if entry.startswith(prefixes))
    return {name: value[:512] for name, _, value in pairs}


def visible_devices(pid: int) -> dict[str, str]:
    return environment(pid, tuple(f"{name}=" for name in names.VISIBLE_DEVICES))


def gpu_files(pid: int) -> frozenset[int]:
    """The minor numbers of the NVIDIA device files in the process's /dev. Raises OSError."""
    with os.scandir(f"{living(pid)[0]}/root/dev") as entries:
        found = [each.stat(follow_symlinks=False) for each in entries if each.name.startswith("nvidia")]
    devices = (each.st_rdev for each in found if stat.S_ISCHR(each.st_mode))
    return frozenset(os.minor(each) for each in devices if os.major(each) == NVIDIA_MAJOR)


def interfaces(pid: int) -> list[str]:
    """Those of the process's network namespace. Raises OSError."""
    with open(f"{living(pid)[0]}/net/dev", errors="replace") as table:
        return [line.rpartition(":")[0].strip() for line in table if ":" in line]


def in_first_pid_namespace() -> bool:
    return os.stat("/proc/self/ns/pid").st_ino == FIRST_PID_NAMESPACE
