"""The clock that process start times are on."""

import time


def now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)
