"""Keep Python's cycle collector out of the way while a process starts.

Imports and the operator's first lists make many objects and next to no cycles. Collecting them as usual would take up
to a fifth of the time.
"""

import gc

USUAL_THRESHOLDS = gc.get_threshold()
OBJECTS_BETWEEN_RARE_COLLECTIONS = 200_000  # More than a page of a list has.


def collect_rarely() -> None:
    """The collector is not switched off, because a standby operator may wait for months."""
    gc.set_threshold(OBJECTS_BETWEEN_RARE_COLLECTIONS)


def collect_as_usual() -> None:
    gc.set_threshold(*USUAL_THRESHOLDS)


def pass_over_present_objects() -> None:
    """Never collect what is there now. It is still freed once nothing refers to it."""
    gc.freeze()
