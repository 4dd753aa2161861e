"""What the agent has told this pod, read from its downward API volume."""

import json
import os
from typing import NamedTuple

from gpufence.api import names
from gpufence.api.terms import Mode


class Told(NamedTuple):
    devices: tuple[str, ...]
    node_gpus: int


def read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except FileNotFoundError:
        return ""


def write_text(path: str, text: str) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def parse_assignment(text: str, pod_uid: str) -> Told | None:
    try:
        told = json.loads(text)
        if told["podUID"] == pod_uid and isinstance(told["devices"], list):
            return Told(tuple(map(str, told["devices"])), int(told["nodeGPUs"]))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        pass
    return None


class Inputs:
    def __init__(self, pod_uid: str, volume: str, state: str) -> None:
        self._pod_uid, self._volume, self._latch = pod_uid, volume, f"{state}/assignment"

    def assignment(self) -> Told | None:
        """The first assignment is kept, also through a restart: the pod's owner can edit the annotation."""
        if told := parse_assignment(read_text(self._latch), self._pod_uid):
            return told
        text = read_text(f"{self._volume}/assignment")
        if told := parse_assignment(text, self._pod_uid):
            write_text(f"{self._latch}.new", text)
            os.replace(f"{self._latch}.new", self._latch)
        return told

    def hold(self) -> str:
        """Why the agent keeps the trainer from starting, or nothing."""
        return read_text(f"{self._volume}/hold")

    def mode(self) -> Mode | None:
        """None while the node is paused."""
        text = read_text(f"{self._volume}/mode")
        return None if text == names.PAUSED else next((mode for mode in Mode if mode == text), Mode.REPORT)
