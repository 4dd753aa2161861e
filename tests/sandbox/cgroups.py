"""Cgroups of the sandbox's own, made below the caller's so that the caller's limits still apply."""

import os
from pathlib import Path

from sandbox.shell import SandboxError, wait_for

ROOT = Path("/sys/fs/cgroup")
NEEDED = {"cpu", "memory", "pids"}


def own():
    """The caller's cgroup folder in each mounted hierarchy."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, path = line.split(":", 2)
        mount = ROOT / (controller.removeprefix("name=") or ("unified" if (ROOT / "unified").exists() else ""))
        if (mount / "cgroup.procs").exists():
            yield mount / path.lstrip("/")


def delegating(group):
    """Under cgroup v2 a group with processes cannot pass controllers down, so use the nearest ancestor that does."""
    for parent in (group, *group.parents):
        if parent.is_relative_to(ROOT) and set((parent / "cgroup.subtree_control").read_text().split()) >= NEEDED:
            return parent
    raise SandboxError(f"no cgroup at or above {group} delegates the cpu, memory and pids controllers")


def create(name):
    unified = (ROOT / "cgroup.controllers").exists()
    groups = [(delegating(parent) if unified else parent) / name for parent in own()]
    for group in groups:
        group.mkdir(parents=True, exist_ok=True)
        if not unified and (group / "cpuset.cpus").exists():
            for each in reversed([group, *group.parents[: name.count("/")]]):
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (each / setting).write_text((each.parent / setting).read_text())
    return groups


def join(groups):
    for group in groups:
        (group / "cgroup.procs").write_text(str(os.getpid()))


def remove(groups):
    def removed(group):
        try:
            for folder, _, _ in os.walk(group, topdown=False):
                os.rmdir(folder)
        except OSError:
            return False
        return True

    for group in groups:
        wait_for(lambda group=group: removed(group), f"the processes in {group} to end", timeout=30)
