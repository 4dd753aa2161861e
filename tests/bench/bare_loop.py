"""The limit for a polling verifier: list, list again, SIGKILL. It knows its targets by their process name."""

import contextlib
import json
import os
import signal
import time

import pynvml

LISTS = (
    pynvml.nvmlDeviceGetComputeRunningProcesses,
    pynvml.nvmlDeviceGetGraphicsRunningProcesses,
    pynvml.nvmlDeviceGetMPSComputeRunningProcesses,
)


def pids(handle):
    return {process.pid for listing in LISTS for process in listing(handle)}


def is_target(pid):
    with open(f"/proc/{pid}/comm") as name:
        return name.read() == "for-bare-loop\n"


pynvml.nvmlInit()
handles = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
known = [set() for _ in handles]
print("polling", flush=True)
while True:
    for index, handle in enumerate(handles):
        listed = pids(handle)
        for pid in listed - known[index]:
            with contextlib.suppress(OSError):
                if is_target(pid) and pid in pids(handle):
                    killed = time.monotonic()
                    os.kill(pid, signal.SIGKILL)
                    print(json.dumps({"pid": pid, "killed": killed}), flush=True)
        known[index] = listed
    time.sleep(0.05)
