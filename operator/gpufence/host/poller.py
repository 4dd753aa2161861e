"""Sample every GPU each period, so that a slow one delays no other.

Waking a thread costs more than a listing, so one thread sweeps all the GPUs. If it falls behind, an alarm hands
whatever it has not reached to that GPU's own thread, which otherwise sleeps.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from gpufence.host import nvml
from gpufence.host.clock import Alarm, now
from gpufence.verify.devices import Entry, Gpu, Sample

SWEEP_ALLOWANCE = 0.004
ERROR_PAUSE = 0.5
SURVEY_PERIOD = 5.0


class Lane:
    """One GPU's sampling."""

    def __init__(self, index: int, publish: Callable[[Sample], None]) -> None:
        self.index = index
        self.busy = threading.Lock()
        self.visited = 0.0
        self._publish = publish
        self._bell = threading.Lock()
        self._bell.acquire()
        self._asked = False
        self._card: nvml.Card | None = None
        self._gpu: Gpu | None = None
        self._good = self._surveyed = 0.0
        self._usage: nvml.Usage = (None, None, None)
        self._most_memory = 0
        self._last: tuple[float, float, tuple[Entry, ...], str] | None = None

    def latest(self) -> Sample | None:
        return Sample(self.index, self._gpu, *last, *self._usage) if (last := self._last) else None

    def wake(self, publish: bool = False) -> None:
        self._asked |= publish
        with suppress(RuntimeError):  # It is already ringing.
            self._bell.release()

    def serve(self) -> None:
        while self._bell.acquire():
            with self.busy:
                self.visit()

    def visit(self) -> None:
        """Take a sample, and publish it if it was asked for, or lists other processes or more memory than ever.

        Hold `busy`."""
        asked, self._asked = self._asked, False
        self.visited = taken = now()
        last = self._last
        if last and last[3] and taken - last[0] < ERROR_PAUSE and not asked:
            return
        previous, gpu = self._good, self._gpu
        entries, error = self._read(taken)
        self._last = (taken, previous, entries, error)
        same = last and last[3] == error and gpu is self._gpu and same_processes(last[2], entries)
        held = sum(entry.memory or 0 for entry in entries) if entries else 0
        grew, self._most_memory = held > self._most_memory, max(held, self._most_memory) if same else held
        if (asked or grew or not same) and (sample := self.latest()):
            self._publish(sample)

    def _read(self, taken: float) -> tuple[tuple[Entry, ...], str]:
        try:
            if self._card and taken - self._surveyed > SURVEY_PERIOD and self._card.repartitioned():
                self._card = None
            if self._card is None:
                self._card = nvml.Card(self.index)
                self._gpu = self._card.gpu
            if taken - self._surveyed > SURVEY_PERIOD:
                self._usage, self._surveyed = self._card.usage(), taken
            entries = self._card.entries()
        except nvml.NvmlError as error:
            self._card = None
            return (), str(error)
        # A void sample proves nothing about who was absent.
        if all(0 < entry.pid < 0xFFFFFFFF for entry in entries):
            self._good = taken
        return entries, ""


def same_processes(before: tuple[Entry, ...], after: tuple[Entry, ...]) -> bool:
    return before == after or {entry[:2] for entry in before} == {entry[:2] for entry in after}


class Poller:
    """Its threads run until the process ends: only that is sure to close NVML's device files."""

    def __init__(self, count: int, period: float, publish: Callable[[Sample], None]) -> None:
        self.lanes = [Lane(index, publish) for index in range(count)]
        self.watched = self.lanes
        self._period, self._overdue = period, Alarm()
        # The agent and the node's sidecars would otherwise all want the CPU and the driver at the same instant.
        self._phase = period * os.urandom(1)[0] / 256

    def start(self) -> None:
        self._overdue.set(SWEEP_ALLOWANCE, self._period)
        for work in (self._sweep, self._watch, *(lane.serve for lane in self.lanes)):
            threading.Thread(target=work, daemon=True).start()

    def latest(self) -> list[Sample]:
        return [sample for lane in self.lanes if (sample := lane.latest())]

    def _sweep(self) -> None:
        while True:
            for lane in self.watched:
                if lane.busy.acquire(blocking=False):
                    try:
                        lane.visit()
                    finally:
                        lane.busy.release()
            wait = self._period - (now() - self._phase) % self._period
            self._overdue.set(wait + SWEEP_ALLOWANCE, self._period)
            time.sleep(wait)

    def _watch(self) -> None:
        while True:
            self._overdue.wait()
            for lane in self.watched:
                if now() - lane.visited > self._period / 2:
                    lane.wake()
