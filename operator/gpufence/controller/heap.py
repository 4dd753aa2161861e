"""Give free memory back to the system.

Large, short-lived buffers for TLS and compression leave holes in the C heap. glibc by itself shrinks the heap only from
its end, so the operator would grow by some 0.3 KiB for each job while what it holds stays the same.
"""

import asyncio
import ctypes

TRIM_PERIOD = 10


def trim() -> None:
    """Release the heap's free pages. Without glibc, as on some machines outside a cluster, this does nothing."""
    malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if malloc_trim:
        malloc_trim(ctypes.c_size_t(0))


async def keep_trimmed() -> None:
    while True:
        await asyncio.sleep(TRIM_PERIOD)
        trim()
