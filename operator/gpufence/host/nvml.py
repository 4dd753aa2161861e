"""The few things that gpufence asks of NVML. Any call here can hang or crash the process."""

import ctypes
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pynvml

from gpufence.verify.devices import LOST, UNKNOWN_ERROR, Entry, Gpu, Instance

GRAPHICS = "nvmlDeviceGetGraphicsRunningProcesses_v3"
LISTS = ("nvmlDeviceGetComputeRunningProcesses_v3", GRAPHICS, "nvmlDeviceGetMPSComputeRunningProcesses_v3")
TOO_SMALL = pynvml.NVML_ERROR_INSUFFICIENT_SIZE
NOT_AVAILABLE = (1 << 64) - 1
FIRST_CAPACITY = 64
ROW = struct.Struct("IQII")  # PID, memory, GPU instance, compute instance.
Usage = tuple[tuple[int, int] | None, int | None, int | None]


class NvmlError(Exception):
    pass


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except pynvml.NVMLError as error:
        raise NvmlError(describe(error.value)) from None


def describe(code: int) -> str:
    known = {pynvml.NVML_ERROR_UNKNOWN: UNKNOWN_ERROR, pynvml.NVML_ERROR_GPU_IS_LOST: LOST}
    return known.get(code) or str(pynvml.NVMLError(code))


def start() -> tuple[str, int]:
    """Open the session. Returns the driver's version and the number of GPUs."""
    with translated():
        pynvml.nvmlInit()
        driver, count = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlDeviceGetCount()
    if not all(hasattr(pynvml.nvmlLib, name) for name in LISTS):
        raise NvmlError(f"driver {driver} is too old to list processes by MIG instance")
    if not count:
        raise NvmlError("NVML sees no GPU")
    return driver, count


class Card:
    """One GPU. Not for two threads at once."""

    def __init__(self, index: int) -> None:
        with translated():
            self._handle = handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            self.gpu = Gpu(
                uuid=pynvml.nvmlDeviceGetUUID(handle),
                minor=pynvml.nvmlDeviceGetMinorNumber(handle),
                pci=pynvml.nvmlDeviceGetPciInfo(handle).busId,
                product=pynvml.nvmlDeviceGetName(handle),
                instances=self._instances(),
            )
        self._lists = [(getattr(pynvml.nvmlLib, name), name == GRAPHICS) for name in LISTS]
        self._count = ctypes.c_uint()
        self._count_pointer = ctypes.byref(self._count)
        self._reserve(FIRST_CAPACITY)

    def _instances(self) -> tuple[Instance, ...]:
        found = []
        with suppress(pynvml.NVMLError_NotSupported):
            if pynvml.nvmlDeviceGetMigMode(self._handle)[0]:
                for slot in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(self._handle)):
                    with suppress(pynvml.NVMLError_NotFound):
                        each = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(self._handle, slot)
                        gi, ci = pynvml.nvmlDeviceGetGpuInstanceId(each), pynvml.nvmlDeviceGetComputeInstanceId(each)
                        found.append(Instance(pynvml.nvmlDeviceGetUUID(each), gi, ci))
        return tuple(found)

    def repartitioned(self) -> bool:
        with translated():
            return self._instances() != self.gpu.instances

    def _reserve(self, capacity: int) -> None:
        self._capacity = capacity
        # Twice the room, because some 535 drivers write longer rows than their header declares.
        self._rows = ctypes.create_string_buffer(2 * capacity * ROW.size)

    def entries(self) -> tuple[Entry, ...]:
        """The compute, graphics and MPS lists together.

        pynvml's wrappers ask for the size first and build an object per row. One call into a kept buffer costs less
        than half as much, and this runs 20 times a second for every GPU.
        """
        found: dict[tuple[int, str], Entry] = {}
        for function, graphics in self._lists:
            self._count.value = self._capacity
            while (code := function(self._handle, self._count_pointer, self._rows)) == TOO_SMALL:
                self._reserve(2 * max(self._count.value, self._capacity))
                self._count.value = self._capacity
            if code == pynvml.NVML_ERROR_NOT_SUPPORTED and function is not self._lists[0][0]:
                continue  # A card that cannot run such contexts has none.
            if code:
                raise NvmlError(describe(code))
            for row in range(self._count.value):
                pid, memory, gi, ci = ROW.unpack_from(self._rows, row * ROW.size)
                device = self.gpu.device(gi, ci)
                if device is None:
                    raise NvmlError("NVML listed a process on an unknown MIG instance")
                if (pid, device) not in found:
                    found[pid, device] = Entry(pid, device, None if memory == NOT_AVAILABLE else memory, graphics)
        return tuple(found.values())

    def usage(self) -> Usage:
        """Memory used and total, utilisation and memory traffic. A MIG parent gives none of them."""
        memory = utilization = traffic = None
        with suppress(pynvml.NVMLError):
            info = pynvml.nvmlDeviceGetMemoryInfo(self._handle)
            memory = (info.used, info.total)
            rates = pynvml.nvmlDeviceGetUtilizationRates(self._handle)
            utilization, traffic = rates.gpu, rates.memory
        return memory, utilization, traffic


class Alerts:
    """The Xid and ECC events of the GPUs that offer them."""

    def __init__(self, count: int) -> None:
        self._handles = {}
        with translated():
            self._set = pynvml.nvmlEventSetCreate()
        wanted = pynvml.nvmlEventTypeXidCriticalError | pynvml.nvmlEventTypeDoubleBitEccError
        for index in range(count):
            with suppress(pynvml.NVMLError):
                self._handles[index] = handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                offered = pynvml.nvmlDeviceGetSupportedEventTypes(handle)
                pynvml.nvmlDeviceRegisterEvents(handle, wanted & offered, self._set)

    def wait(self, seconds: float) -> tuple[int, int | None] | None:
        """The GPU's index, and the Xid or None for a double-bit error. None if nothing happened."""
        with translated(), suppress(pynvml.NVMLError_Timeout):
            event = pynvml.nvmlEventSetWait_v2(self._set, int(seconds * 1000))
            is_xid = event.eventType == pynvml.nvmlEventTypeXidCriticalError
            for index, handle in self._handles.items():
                # A lost GPU answers no question about itself, so the handles are compared.
                if ctypes.cast(handle, ctypes.c_void_p).value == ctypes.cast(event.device, ctypes.c_void_p).value:
                    return index, event.eventData if is_xid else None
        return None

    def ecc_errors(self) -> list[list[int]]:
        """Each GPU with ECC: its index, and its corrected and uncorrected errors since the driver was loaded."""
        rows, kinds = [], (pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED, pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED)
        for index, handle in self._handles.items():
            with suppress(pynvml.NVMLError):
                counts = (pynvml.nvmlDeviceGetTotalEccErrors(handle, each, pynvml.NVML_VOLATILE_ECC) for each in kinds)
                rows.append([index, *counts])
        return rows
