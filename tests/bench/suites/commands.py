"""The CPU that `top` and `explain` take before they answer, beside `kubectl get`."""

import os
import subprocess
import sys
from statistics import median

from bench.dashboard import populate
from bench.figures import Figure, ms, show
from kit.command import BIN
from kit.control_plane import DIRECT, control_plane
from kit.scenery import run_clean_job
from sandbox.shell import step

NODES = 8
TARGET = 4.0
# What any command pays that uses these libraries, with the settings of `garbage` and `cli.quick_start`.
LIBRARIES_ALONE = """
import gc, os
gc.disable()
os.environ.update(SSL_CERT_FILE=os.devnull, PYDANTIC_DISABLE_PLUGINS="1")
import aiohttp, pydantic, typer, yaml
pydantic.create_model("One", field=(int, 0))
gc.freeze()
"""


def cpu_of(command):
    """Return the seconds of user and system time that one run takes."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=DIRECT)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 3), command
    return used.ru_utime + used.ru_stime


def compare(name, ours, theirs, trials, has_target=True):
    """The two take turns. The first turn fills the caches, and is not counted."""
    turns = [(cpu_of(ours), cpu_of(theirs)) for _ in range(trials + 1)]
    our_time, their_time = (median(times) for times in zip(*turns[1:], strict=True))
    ratio = our_time / their_time
    summary = f"{ms(our_time)} ({ratio:.1f}x)"
    if not has_target:
        return Figure(name, summary, ms(their_time))
    return Figure(name, summary, ms(their_time), f"≤ {TARGET:.0f}x", ratio <= TARGET, ratio)


def run(trials):
    trials = min(trials, 15)
    with control_plane() as plane, step(f"Running each command {trials} times"):
        kube = plane.kube.new_namespace()
        for number in range(NODES - 1):
            populate(kube, number)
        run_clean_job(kube)
        gpufence = [BIN / "gpufence", "--kubeconfig", plane.kubeconfig]
        job = ["train", "-n", kube.namespace]
        get_nodes = [*plane.kubectl, "get", "gpunodes"]
        floor = [sys.executable, "-c", LIBRARIES_ALONE]
        figures = [
            compare("top", [*gpufence, "top"], get_nodes, trials),
            compare("explain", [*gpufence, "explain", *job], [*plane.kubectl, "get", "trainingjob", *job], trials),
            compare("Python, only loading their libraries", floor, get_nodes, trials, has_target=False),
        ]
    show(f"The commands' CPU on {NODES} nodes", "kubectl get", figures)
