"""The layout of the file through which the driver shares its state. Mirrors native/table.h."""

from ctypes import Structure, c_char, c_uint32, c_uint64

COMPUTE, GRAPHICS, MPS = 1, 2, 4
NO_INSTANCE = 0xFFFFFFFF
CONTEXTS = 64


def words(*names):
    return [(name, c_uint32) for name in names]


class Instance(Structure):
    _fields_ = (("uuid", c_char * 48), *words("gi", "ci", "cap"))


class Context(Structure):
    _fields_ = (*words("lists", "gi", "ci", "depth"), ("memory", c_uint64), ("ns", c_uint64 * 4), ("pid", c_uint32 * 4))


class Gpu(Structure):
    _fields_ = (
        ("uuid", c_char * 48),
        ("pci", c_char * 32),
        *words("minor", "speed_rank", "error", "delay_ms", "crash", "instances", "contexts"),
        *words("utilization", "traffic", "events", "xid"),
        ("stalled_until_ns", c_uint64),
        ("instance", Instance * 2),
        ("context", Context * CONTEXTS),
    )


class Table(Structure):
    _fields_ = (*words("writes"), ("driver", c_char * 32), ("revoked_before_ns", c_uint64), ("gpu", Gpu * 8))
