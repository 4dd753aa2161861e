"""Make the operator's start-up cheap, since no job starts during a failover."""

import gc
import importlib
import sys

USUAL_THRESHOLDS = gc.get_threshold()
OBJECTS_BETWEEN_COLLECTIONS = 200_000  # More than a page of a list has.


def begin() -> None:
    """Call this before the rest of the operator is imported.

    The imports and the first lists make millions of objects and next to no cycles, and the cycle collector would take
    a fifth of the time. It is not switched off, because a standby may wait for months.
    """
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


def end() -> None:
    """Collect as usual, but never what is there now. That is still freed once nothing refers to it."""
    gc.freeze()
    gc.set_threshold(*USUAL_THRESHOLDS)


def import_kopf_without_client() -> None:
    """kopf imports the large `kubernetes` package if it can, for features that the operator does not use."""
    if "kubernetes" in sys.modules:
        return
    sys.modules["kubernetes"] = None  # type: ignore[assignment]  # This makes its import fail.
    try:
        importlib.import_module("kopf")
    finally:
        del sys.modules["kubernetes"]
