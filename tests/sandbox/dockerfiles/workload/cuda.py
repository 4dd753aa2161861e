"""Just enough of the CUDA driver API for a test workload. It runs on a real driver too."""

import ctypes
import uuid

GIB = 1 << 30
library = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    if code := getattr(library, name)(*arguments):
        raise RuntimeError(f"{name} returned {code}")


def devices():
    """The UUID of each visible device, by ordinal, without its GPU- or MIG- prefix."""
    call("cuInit", 0)
    count, raw = ctypes.c_int(), ctypes.create_string_buffer(16)
    call("cuDeviceGetCount", ctypes.byref(count))
    found = []
    for ordinal in range(count.value):
        call("cuDeviceGetUuid", raw, ordinal)
        found.append(str(uuid.UUID(bytes=raw.raw)))
    return found


def use(ordinal, size=GIB):
    """Create a context on a device and allocate there. With size 0 the context stays idle."""
    context, device, pointer = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), ordinal)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    if size:
        call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(size))
