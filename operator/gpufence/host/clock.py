"""The clock that process start times are on, and an alarm on it."""

import ctypes
import os
import struct
import time


def now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Alarm:
    """A timer that one thread can put off without waking another that waits for it."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = self._libc.timerfd_create(time.CLOCK_BOOTTIME, os.O_CLOEXEC)
        if self._descriptor < 0:
            raise OSError(ctypes.get_errno(), "timerfd_create failed")

    def set(self, after: float, then_every: float) -> None:
        times = (*divmod(int(then_every * 1e9), 10**9), *divmod(int(after * 1e9), 10**9))
        self._libc.timerfd_settime(self._descriptor, 0, struct.pack("4l", *times), None)

    def wait(self) -> None:
        os.read(self._descriptor, 8)
