"""Real processes, read from the real /proc."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from gpufence.host import procfs, signals
from gpufence.verify.processes import Place

from sandbox.shell import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="left out: needs /proc")
TABLE = procfs.ProcessTable(lambda _cgroups: Place())
FIRST_THREAD_LEAVES = """
threading.Thread(target=time.sleep, args=[60]).start()
print(flush=True)
ctypes.CDLL(None).pthread_exit(0)
"""


@pytest.fixture
def start():
    started = []

    def run(script, **options):
        script = f"import ctypes, os, threading, time\n{script}\nprint(flush=True); time.sleep(60)"
        started.append(subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, **options))
        started[-1].stdout.readline()
        return started[-1]

    yield run
    for each in started:
        each.kill()
        each.communicate()


def wait_for_first_thread(child):
    wait_for(lambda: "zombie" in Path(f"/proc/{child.pid}/status").read_text(), "the first thread to end")


def test_a_name_that_mimics_the_stat_line_does_not_confuse(start):
    child = start("open('/proc/self/comm', 'w').write(') Z 1 (')")
    assert TABLE.get(child.pid).pid == child.pid
    assert procfs.name_of(child.pid) == ") Z 1 ("


def test_a_zombie_is_dead_and_a_process_whose_first_thread_left_is_not(start):
    zombie = start("print(flush=True); os._exit(0)")
    leaderless = start(FIRST_THREAD_LEAVES)
    wait_for_first_thread(zombie)
    wait_for_first_thread(leaderless)
    assert TABLE.get(zombie.pid) is None
    assert TABLE.get(leaderless.pid)


def test_only_the_very_process_that_was_seen_is_killed(start):
    child = start("")
    seen = TABLE.get(child.pid)
    assert not signals.kill(TABLE, replace(seen, started=seen.started - 1))
    assert not signals.kill(TABLE, replace(seen, place=Place("another pod")))
    assert child.poll() is None
    assert signals.kill(TABLE, seen)
    assert child.wait() == -9


def test_a_sweep_kills_the_pods_processes_and_one_that_began_meanwhile_but_no_other(start, monkeypatch):
    first, spared, neighbour = (start("") for _ in range(3))
    pods = {first.pid: "pod", spared.pid: "pod", neighbour.pid: "another pod"}
    latecomers = []
    read_text = procfs.read_text

    def cgroup_is_the_pods_name(path):
        read_text(path)  # It fails for a process that has gone.
        return pods.get(int(path.split("/")[2]), "")

    def is_spared(process):
        if not latecomers:
            latecomers.append(start(""))
            pods[latecomers[0].pid] = "pod"
        return process.pid == spared.pid

    monkeypatch.setattr(procfs, "read_text", cgroup_is_the_pods_name)
    signals.sweep(procfs.ProcessTable(lambda name: Place(name or None)), "pod", is_spared)
    assert first.wait(10) == -9
    assert latecomers[0].wait(10) == -9
    assert spared.poll() is None
    assert neighbour.poll() is None


def test_a_sweep_finds_a_process_whose_first_thread_has_left_the_pods_cgroup(start, monkeypatch):
    leaderless = start(FIRST_THREAD_LEAVES)
    wait_for_first_thread(leaderless)

    def only_its_other_thread_is_in_the_pod(path):
        return "pod" if path.startswith(f"/proc/{leaderless.pid}/task/") else ""

    monkeypatch.setattr(procfs, "read_text", only_its_other_thread_is_in_the_pod)
    signals.sweep(procfs.ProcessTable(lambda name: Place(name or None)), "pod", lambda _process: False)
    assert leaderless.wait(10) == -9


def test_only_the_two_variables_are_read(start):
    child = start("", env={"CUDA_VISIBLE_DEVICES": "1" * 600, "TOKEN": "CUDA_VISIBLE_DEVICES=secret"})
    assert procfs.visible_devices(child.pid) == {"CUDA_VISIBLE_DEVICES": "1" * 512}


def test_a_file_that_is_only_named_like_a_gpu_is_not_one(start, tmp_path):
    assert not procfs.holds_gpu(start(f"held = open('{tmp_path}/nvidia0', 'w')").pid, 0)
