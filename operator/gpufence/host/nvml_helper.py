"""The process that calls NVML for the agent, so that a hang or a crash there costs only this.

It writes one JSON value a line: {"driver", "gpus"} or {"error"} first, then lists of samples. A sample goes out when
its GPU's processes change or its memory peaks, and all go out each second. {"event"} and {"ecc"} come in between.
Each input line is the index of a GPU to sample at once.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gpufence.host import nvml
from gpufence.host.poller import Poller
from gpufence.host.sample_codec import encode

HEARTBEAT = 1.0
ECC_PERIOD = 60.0


def relay_alerts(count: int, send: Callable[[Any], None]) -> None:
    """Verification goes on where the driver offers no events."""
    with suppress(nvml.NvmlError):
        alerts = nvml.Alerts(count)
        while True:
            send({"ecc": alerts.ecc_errors()})
            try:
                if event := alerts.wait(ECC_PERIOD):
                    send({"event": event})
                time.sleep(0.01)  # A faulty program can raise Xids without end.
            except nvml.NvmlError:
                time.sleep(HEARTBEAT)


def main(period: float) -> None:
    # The library may print, so the pipe to the agent moves off stdout.
    pipe, lock = os.fdopen(os.dup(1), "w"), threading.Lock()
    os.dup2(2, 1)

    def send(message: Any) -> None:
        with lock:
            print(json.dumps(message), file=pipe, flush=True)

    def crash(failure: threading.ExceptHookArgs) -> None:
        threading.__excepthook__(failure)
        os._exit(1)

    threading.excepthook = crash
    try:
        driver, count = nvml.start()
    except nvml.NvmlError as error:
        send({"error": str(error)})
        return
    send({"driver": driver, "gpus": count})
    poller = Poller(count, period, lambda sample: send([encode(sample)]))

    def beat() -> None:
        while True:
            time.sleep(HEARTBEAT)
            send([encode(sample) for sample in poller.latest()])

    poller.start()
    threading.Thread(target=beat, daemon=True).start()
    threading.Thread(target=relay_alerts, args=(count, send), daemon=True).start()
    for line in sys.stdin:
        poller.lanes[int(line)].wake(publish=True)


if __name__ == "__main__":
    main(float(sys.argv[1]))
    os._exit(0)  # Without waiting for a thread that is stuck in the driver.
