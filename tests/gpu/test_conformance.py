"""What gpufence assumes of the driver. The stand-in libraries must pass it as NVIDIA's do."""

import ctypes
import json
import os
import signal

import pynvml
import pytest

from gpufence.host import nvml, procfs

from kit.rig import listed
from sandbox.shell import wait_for

HOLD = "cuda.use(0); print(os.getpid()); input()"


def test_a_context_is_listed_with_its_memory_until_its_process_is_killed(start, gpus):
    process, card = start(HOLD), nvml.Card(0)
    pid = int(process.stdout.readline())
    (entry,) = (each for each in card.entries() if each.pid == pid)
    assert (entry.device, entry.graphics, pid in listed()) == (gpus[0], False, True)
    assert 1 << 30 < entry.memory < 2 << 30
    assert procfs.holds_gpu(pid, card.gpu.minor)
    process.kill()
    wait_for(lambda: pid not in listed(), "the process to be unlisted", timeout=5)


def test_the_row_layout_is_pynvmls():
    assert ctypes.sizeof(pynvml.c_nvmlProcessInfo_v2_t) == nvml.ROW.size


def test_a_list_longer_than_the_buffer_is_read_whole(start, monkeypatch):
    monkeypatch.setattr(nvml, "FIRST_CAPACITY", 1)
    pids = {int(each.stdout.readline()) for each in [start(HOLD) for _ in range(3)]}
    assert pids <= {each.pid for each in nvml.Card(0).entries()}


def test_a_process_is_listed_before_its_context_is_ready(start):
    process = start("cuda.devices(); print(); input(); cuda.use(0, 0); print(); input()")
    process.stdout.readline()
    print(file=process.stdin, flush=True)
    wait_for(lambda: process.pid in listed(), "the process to be listed", interval=0.001)
    process.kill()
    assert process.stdout.read() == ""


@pytest.mark.parametrize(
    "look", ["cuda.devices()", "import pynvml; pynvml.nvmlInit(); pynvml.nvmlDeviceGetHandleByIndex(0)"]
)
def test_looking_opens_the_device_file_but_is_not_listed(start, look):
    process = start(f"{look}; print(); input()")
    process.stdout.readline()
    assert procfs.holds_gpu(process.pid, nvml.Card(0).gpu.minor)
    assert process.pid not in listed()


def test_a_dead_parent_stays_listed_while_its_forked_child_lives(start):
    parent = start("cuda.use(0); child = os.fork(); print(child) if child else time.sleep(60); os._exit(0)")
    child = int(parent.stdout.readline())
    try:
        parent.wait()
        start("time.sleep(0.5)").wait()
        assert (parent.pid in listed(), child in listed()) == (True, False)
        assert procfs.holds_gpu(child, nvml.Card(0).gpu.minor)
    finally:
        os.kill(child, signal.SIGKILL)
    wait_for(lambda: parent.pid not in listed(), "the context to end with the child", timeout=5)


def test_inside_a_pid_namespace_only_its_own_processes_are_listed_by_their_inner_pids(start, pid_namespace):
    start(HOLD).stdout.readline()
    inside = start("from kit import rig; rig.gpu_uuids(); cuda.use(0); print(rig.listed())", *pid_namespace)
    assert json.loads(inside.stdout.readline()) == [1]


@pytest.mark.parametrize(
    ("mask", "result"),
    [
        *((mask, "1") for mask in ("0", "0,", "0,99", "{uuid}", "{uuid:.12}", "{uuid}::1")),
        *((mask, "cuInit returned 100") for mask in ("", "-1", "99", "99,0", "all", "void", "none")),
        ("0,0", "cuInit returned 101"),
    ],
)
def test_how_the_mask_is_read(start, gpus, mask, result):
    script = "try: print(len(cuda.devices()))\nexcept RuntimeError as error: print(error)"
    assert start(script, CUDA_VISIBLE_DEVICES=mask.format(uuid=gpus[0])).stdout.readline().strip() == result


def test_ordinals_follow_the_pci_bus_when_asked_to(start, two_gpus, gpus):
    by_bus = sorted((nvml.Card(index).gpu for index in range(len(gpus))), key=lambda gpu: gpu.pci)
    assert json.loads(start("print(json.dumps(cuda.devices()))").stdout.readline()) == [gpu.uuid[4:] for gpu in by_bus]
