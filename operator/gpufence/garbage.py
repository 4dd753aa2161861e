"""Keep Python's cycle collector out of the way while a process starts.

Imports and the operator's first lists make many objects and few cycles. Collecting them as usual would take up to a
fifth of the time.
"""

import gc

USUAL_THRESHOLDS = gc.get_threshold()
OBJECTS_OF_IMPORTS = 200_000


def collect_rarely(objects_between: int = OBJECTS_OF_IMPORTS) -> None:
    """Collect only after so many new objects. It is never off, because a start may wait long for the cluster."""
    gc.set_threshold(objects_between)


def collect_as_usual() -> None:
    """Collect from now on, but never what is there now. That is still freed once nothing refers to it."""
    gc.freeze()
    gc.set_threshold(*USUAL_THRESHOLDS)
