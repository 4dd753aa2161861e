"""Read processes from /proc. Any of them may vanish between two reads."""

import ctypes
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import NamedTuple

from gpufence.api import names
from gpufence.verify.processes import Place, Process

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
NVIDIA_MAJOR = 195
FIRST_PID_NAMESPACE = 0xEFFFFFFC  # The kernel gives the machine's own PID namespace this inode.
ENVIRONMENT_LIMIT = 1 << 20
LONGEST_VALUE = 512
REMEMBERED_PLACES = 1024  # More than a node has containers, since a kill looks at every one of them.

# Positions in /proc/PID/stat, counted from the field after the process's name.
PARENT_FIELD = 1
FLAGS_FIELD = 6
THREADS_FIELD = 17
START_TIME_FIELD = 19
EXITING_FLAG = 0x4


class Stat(NamedTuple):
    """What /proc/PID/stat says about a process or a thread."""

    parent: int
    exiting: bool
    threads: int
    start_ticks: int


class Living(NamedTuple):
    """A process that has a running thread."""

    folder: str  # That thread's folder in /proc.
    stat: Stat


def read(path: str, limit: int = 1 << 16) -> bytes:
    """Read a file with three system calls. `open()` makes twice as many, and a kill waits for these."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, limit)
    finally:
        os.close(descriptor)


def read_text(path: str, limit: int = 1 << 16) -> str:
    return read(path, limit).decode(errors="replace")


def read_stat(folder: str) -> Stat:
    # The name stands in parentheses and may hold any character, so the fields start after the last one.
    _, _, after_name = read(f"{folder}/stat").rpartition(b")")
    fields = after_name.split()
    if not fields:
        raise ProcessLookupError(folder)
    return Stat(
        parent=int(fields[PARENT_FIELD]),
        exiting=bool(int(fields[FLAGS_FIELD]) & EXITING_FLAG),
        threads=int(fields[THREADS_FIELD]),
        start_ticks=int(fields[START_TIME_FIELD]),
    )


def living(pid: int) -> Living:
    """Find a running thread of the process. Raises OSError if there is none.

    An exiting process counts as dead: under cgroup v1 it already shows the root cgroup, and would pass for the host's.
    A process whose first thread has exited looks like a zombie, with no files and no cgroup, while the others run.
    """
    folder = f"/proc/{pid}"
    process = read_stat(folder)
    if not process.exiting:
        return Living(folder, process)
    if process.threads != 1:
        for thread in os.listdir(f"{folder}/task"):
            thread_folder = f"{folder}/task/{thread}"
            with suppress(OSError):
                if not read_stat(thread_folder).exiting:
                    return Living(thread_folder, process)
    raise ProcessLookupError(pid)


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def cgroups(pid: int) -> str:
    """Return the text of /proc/PID/cgroup. Raises OSError."""
    return read_text(f"{living(pid).folder}/cgroup")


@contextmanager
def as_owner_of(folder: str) -> Iterator[None]:
    """Let this thread read files as the user who owns a process's folder.

    Root without CAP_SYS_PTRACE may look into another user's process only as that user.
    """
    is_root = os.geteuid() == 0
    if not is_root or os.access(f"{folder}/root", os.F_OK, effective_ids=True):
        yield
        return
    owner = os.stat(folder)
    libc = ctypes.CDLL(None)
    own_group = libc.setfsgid(owner.st_gid)
    libc.setfsuid(owner.st_uid)
    try:
        yield
    finally:
        libc.setfsuid(0)
        libc.setfsgid(own_group)


class ProcessTable:
    """Says which process has a PID, and which pod and container it is in."""

    def __init__(self, locate: Callable[[str], Place]) -> None:
        """`locate` turns the text of /proc/PID/cgroup into a place."""
        self._locate = lru_cache(maxsize=REMEMBERED_PLACES)(locate)

    def get(self, pid: int) -> Process | None:
        try:
            before = living(pid)
            place = self._locate(read_text(f"{before.folder}/cgroup"))
            after = living(pid)
        except OSError:
            return None
        # Between the reads, a dying process can leave its cgroup and its PID can pass to another.
        if after.stat.start_ticks != before.stat.start_ticks:
            return None
        return Process(pid, before.stat.start_ticks / TICKS_PER_SECOND, place)

    def in_pods(self) -> list[Process]:
        """Return every process that is in a pod. This reads all of /proc."""
        everyone = [self.get(pid) for pid in all_pids()]
        return [process for process in everyone if process and process.place.pod]

    def in_pod(self, pod: str, pids: Iterable[int]) -> list[Process]:
        """Return those of the processes that are in the pod."""
        likely = [self.get(pid) for pid in pids if self._seems_in(pod, pid)]
        return [process for process in likely if process and process.place.pod == pod]

    def _seems_in(self, pod: str, pid: int) -> bool:
        """Say whether the process may be in the pod, mostly from one read.

        A process whose first thread has exited may show no cgroup, so it is not ruled out.
        """
        folder = f"/proc/{pid}"
        try:
            its_pod = self._locate(read_text(f"{folder}/cgroup")).pod
            if its_pod:
                return its_pod == pod
            return read_stat(folder).exiting
        except OSError:
            return False

    def parent(self, process: Process) -> Process | None:
        try:
            return self.get(living(process.pid).stat.parent)
        except OSError:
            return None


def holds_gpu(pid: int, minor: int) -> bool:
    """Return whether the process has /dev/nvidia<minor> open."""
    try:
        folder = living(pid).folder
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
        return read_text(f"/proc/{pid}/comm").removesuffix("\n")
    except OSError:
        return ""


def environment(pid: int, prefixes: tuple[str, ...]) -> dict[str, str]:
    """Return the variables that the process started with and that begin with one of the prefixes.

    This blocks for as long as the process holds the lock on its memory map.
    """
    try:
        folder = living(pid).folder
        with as_owner_of(folder):
            entries = read_text(f"{folder}/environ", ENVIRONMENT_LIMIT).split("\0")
    except OSError:
        return {}
    variables = {}
    for entry in entries:
        if entry.startswith(prefixes):
            name, _, value = entry.partition("=")
            variables[name] = value[:LONGEST_VALUE]
    return variables


def visible_devices(pid: int) -> dict[str, str]:
    """Return the process's CUDA_VISIBLE_DEVICES and NVIDIA_VISIBLE_DEVICES. It can block, as `environment` can."""
    return environment(pid, tuple(f"{name}=" for name in names.VISIBLE_DEVICES))


def gpu_files(pid: int) -> frozenset[int]:
    """Return the minor numbers of the NVIDIA device files in the process's /dev. Raises OSError."""
    minors = set()
    with os.scandir(f"{living(pid).folder}/root/dev") as entries:
        for entry in entries:
            if not entry.name.startswith("nvidia"):
                continue
            found = entry.stat(follow_symlinks=False)
            if stat.S_ISCHR(found.st_mode) and os.major(found.st_rdev) == NVIDIA_MAJOR:
                minors.add(os.minor(found.st_rdev))
    return frozenset(minors)


def interfaces(pid: int) -> list[str]:
    """Return the names of the interfaces in the process's network namespace. Raises OSError."""
    found = []
    with open(f"{living(pid).folder}/net/dev", errors="replace") as table:
        for line in table:
            name, colon, _counters = line.rpartition(":")
            if colon:
                found.append(name.strip())
    return found


def has_nvidia_module() -> bool:
    """Return whether the kernel has NVIDIA's driver loaded, whatever this container was given of it."""
    return os.path.isdir("/sys/module/nvidia")


def in_first_pid_namespace() -> bool:
    """Return whether this process is in the machine's own PID namespace."""
    return os.stat("/proc/self/ns/pid").st_ino == FIRST_PID_NAMESPACE
