"""CPU and memory of processes. Run as a script, it measures those whose command lines contain its arguments."""

import glob
import json
import os
import sys
import time


def read(path):
    with open(path, errors="replace") as file:
        return file.read()


def cpu_seconds(pid):
    """From the process's CPU clock, which counts nanoseconds and threads that have ended."""
    return time.clock_gettime(~pid << 3 | 2)


def mebibytes(pid, field="VmRSS"):
    return (
        next(int(line.split()[1]) for line in read(f"/proc/{pid}/status").splitlines() if line.startswith(field)) / 1024
    )


def seconds_to_ready(pid):
    """For a sidecar: from the runtime's fork to the file that its startup probe waits for."""
    started = int(read(f"/proc/{pid}/stat").rpartition(")")[2].split()[19]) / os.sysconf("SC_CLK_TCK")
    boot = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    try:
        return os.stat(f"/proc/{pid}/root/run/gpufence/ready").st_mtime - boot - started
    except OSError:
        return None


def matching(words):
    for path in glob.glob("/proc/[0-9]*/cmdline"):
        try:
            if words in read(path).replace("\0", " ") and path != f"/proc/{os.getpid()}/cmdline":
                yield int(path.split("/")[2])
        except OSError:
            pass


def measure(pids, seconds):
    before, began = {pid: cpu_seconds(pid) for pid in pids}, time.monotonic()
    time.sleep(seconds)
    elapsed = time.monotonic() - began
    return {
        pid: {
            "cpu": 100 * (cpu_seconds(pid) - before[pid]) / elapsed,
            "mib": mebibytes(pid),
            "ready": seconds_to_ready(pid),
        }
        for pid in pids
    }


if __name__ == "__main__":
    groups = [list(matching(words)) for words in sys.argv[2:]]
    measured = measure([pid for group in groups for pid in group], float(sys.argv[1]))
    print(json.dumps([[measured[pid] for pid in group] for group in groups]))
