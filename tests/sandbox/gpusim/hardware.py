"""The simulated cards, and the settings that say what kind of GPU node this is."""

import json

RUN = "/run/gpusim"
LIBRARIES = "/var/lib/gpusim/lib"
MEMORY = 80 << 30
MAJOR = 195
CAPS_MAJOR = 236
MIG_MONITOR_CAP = 2
MIG_RESOURCE = "nvidia.com/mig-3g.40gb"

# NVML's index follows the PCI bus. Minor numbers and CUDA's default order differ from it on purpose.
GPUS = [
    {
        "index": index,
        "uuid": f"GPU-{prefix}-51a7-4000-8000-00000000000{index}",
        "pci": f"00000000:{0x18 + 0x10 * index:02X}:00.0",
        "minor": (index * 3 + 2) % 8,
        "speed_rank": (index * 5 + 3) % 8,
    }
    for index, prefix in enumerate(
        ["e41c07d2", "3b9f5a10", "a7025c6e", "0d86f3b4", "c95e2178", "62b0d9af", "f8134e05", "196a8bc3"]
    )
]

DEFAULTS = {
    "strategy": "envvar",  # or volume-mounts, cdi, gke (device files and a driver folder, no toolkit), dra
    "resource": "nvidia.com/gpu",
    "offered": list(range(8)),  # the cards that the device plugin advertises
    "replicas": 1,  # above 1: time-slicing, or MPS
    "mps": False,
    "mig": [],  # the cards that are split into two instances
    "mig_resource": MIG_RESOURCE,
    "driver": "580.178.04",
    "faults": {},  # card index -> {"error": NVML code, "delay_ms": n, "crash": 1, "phantom_pid": n}
    "load": {},  # card index -> [utilisation, memory traffic] in percent, for as long as it has a context
    "xids": {},  # card index -> an Xid that is raised once, or 0 for a double-bit ECC error
    "revoked_before_ns": 0,  # containers older than this get "Unknown Error", as after a systemd reload
}


def settings():
    try:
        with open(f"{RUN}/settings.json") as file:
            return json.load(file)
    except FileNotFoundError:
        return DEFAULTS


def instances(gpu, config):
    if gpu["index"] not in config["mig"]:
        return []
    return [
        {"uuid": f"MIG-{gpu['uuid'][4:-2]}{gi}{gpu['index']}", "gi": gi, "ci": 0, "cap": 10 * (gpu["index"] + 1) + gi}
        for gi in (1, 2)
    ]


def device_files(names, config):
    """Map path to (major, minor) for the cards and MIG instances named by UUID, by index or as "all"."""
    files = {"/dev/nvidiactl": (MAJOR, 255)}
    for gpu in GPUS:
        whole = not {"all", gpu["uuid"], str(gpu["index"])}.isdisjoint(names)
        caps = [each["cap"] for each in instances(gpu, config) if "all" in names or each["uuid"] in names]
        if whole or caps:
            files[f"/dev/nvidia{gpu['minor']}"] = (MAJOR, gpu["minor"])
        files |= {f"/dev/nvidia-caps/nvidia-cap{cap}": (CAPS_MAJOR, cap) for cap in caps}
    return files


def all_device_files():
    """What a privileged container finds, whichever cards are split later."""
    monitor = {f"/dev/nvidia-caps/nvidia-cap{MIG_MONITOR_CAP}": (CAPS_MAJOR, MIG_MONITOR_CAP)}
    return device_files(["all"], {"mig": range(8)}) | monitor
