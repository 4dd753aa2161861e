"""Hold the trainer until the pod's GPUs are known, then verify it.

The operator sets POD_UID; GPUFENCE_VERIFY, to verify as well as gate; GPUFENCE_WAIT_SECONDS, after which the trainer
starts without an assignment (unset: never); GPUFENCE_POLL_MS; and for MPI, GPUFENCE_PEERS.
"""

import os
import signal
import sys
import threading
import time
from typing import NoReturn

from gpufence.api import names
from gpufence.api.terms import Json
from gpufence.host.clock import now
from gpufence.sidecar import guard, peers
from gpufence.sidecar.inputs import Inputs, Told, read_text, write_text
from gpufence.sidecar.report import Reporter

READY = f"{names.SIDECAR_STATE}/ready"
SESSIONS = f"{names.SIDECAR_STATE}/sessions"
CRASH_LIMIT = 3
NVML_WAIT = 2.0
MODE_PERIOD = 0.25


def say(text: str) -> None:
    print(f"gpufence: {text}", flush=True)


def open_gate() -> None:
    def after_peers() -> None:
        peers.wait(os.environ["GPUFENCE_PEERS"], say)
        write_text(READY, "")

    if os.environ.get("GPUFENCE_PEERS") and os.environ.get("GPUFENCE_WORKER_INDEX") == "0":
        threading.Thread(target=after_peers, daemon=True).start()
    else:
        write_text(READY, "")


def idle() -> NoReturn:
    open_gate()
    while True:
        signal.pause()


def leave_to_agent(why: str) -> NoReturn:
    say(f"leaving verification to the node agent: {why}")
    idle()


def await_assignment(inputs: Inputs, limit: float) -> Told:
    started, pause = now(), 0.02
    say("waiting for the node agent to say which GPUs this pod has")
    while not (told := inputs.assignment()):
        if now() - started > limit and not inputs.hold():
            limit = float("inf")
            say("no word from the node agent; the trainer starts unverified")
            open_gate()
        time.sleep(pause)
        pause = min(pause * 1.02, 0.5)
    say(f"this pod has {', '.join(told.devices)}")
    return told


def await_release(inputs: Inputs) -> None:
    """The operator queues the job again if this lasts."""
    if (why := inputs.hold()) and not os.path.exists(READY):
        say(f"holding the trainer back: {why}")
        while inputs.hold():
            time.sleep(0.05)


def start_over() -> NoReturn:
    """Only a new process image is sure to hold none of NVML's device files."""
    write_text(SESSIONS, "")
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.execv(sys.executable, sys.orig_argv)


def verify(inputs: Inputs, told: Told, reporter: Reporter) -> NoReturn:
    def report(leak: Json) -> None:
        if reporter.note(leak):
            doubt = f" (left to the node agent: {leak['unconfirmed']})" if leak["unconfirmed"] else ""
            say(f"{leak['action']}: PID {leak['process']['pid']} is on {leak['gpu']}, which is not this pod's{doubt}")

    if inputs.mode() is None:
        say("the node is paused")
        open_gate()
        while inputs.mode() is None:
            time.sleep(MODE_PERIOD)
    if len(sessions := read_text(SESSIONS)) >= CRASH_LIMIT:
        leave_to_agent(f"this container has crashed {CRASH_LIMIT} times with NVML open")
    write_text(SESSIONS, f"{sessions}.")
    slow_nvml = threading.Timer(NVML_WAIT, open_gate)
    slow_nvml.start()
    try:
        count = guard.open_nvml(told)
    except guard.CannotVerifyError as error:
        os.environ["GPUFENCE_LEFT_TO_AGENT"] = str(error)
        start_over()
    watcher = guard.Guard(told, count, int(os.environ["GPUFENCE_POLL_MS"]) / 1000, guard.process_table(), report)
    slow_nvml.cancel()
    open_gate()
    say(f"verifying on {count} GPUs")
    unreadable: list[str] = []
    while mode := inputs.mode():
        watcher.current_mode = mode
        watcher.watch(MODE_PERIOD)
        if unreadable != (unreadable := watcher.unreadable()) and unreadable:
            say(f"leaving these to the node agent: {'; '.join(unreadable)}")
    start_over()


def main() -> None:
    # A normal exit would wait for any thread that is stuck in NVML.
    signal.signal(signal.SIGTERM, lambda _signal, _frame: os._exit(0))
    reporter = Reporter(names.SIDECAR_STATE, "/dev/termination-log")
    inputs = Inputs(os.environ["POD_UID"], names.SIDECAR_INPUT, names.SIDECAR_STATE)
    if why := os.environ.get("GPUFENCE_LEFT_TO_AGENT"):
        leave_to_agent(why)
    told = await_assignment(inputs, float(os.environ.get("GPUFENCE_WAIT_SECONDS", "inf")))
    await_release(inputs)
    if not os.environ.get("GPUFENCE_VERIFY"):
        leave_to_agent("the sidecar is GateOnly")
    verify(inputs, told, reporter)
