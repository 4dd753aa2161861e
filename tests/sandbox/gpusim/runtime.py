"""Edit a container's OCI spec as NVIDIA's container toolkit does: add device files and the driver's libraries."""

import json
import os
import sys

from gpusim import hardware

VOLUME_MOUNTS = "/var/run/nvidia-container-devices"


def requested(spec, config, runtime):
    """The names of the devices that the container gets; None if it does not even get the libraries."""
    annotations = spec.get("annotations", {})
    by_cdi = [
        name.removeprefix("nvidia.com/gpu=")
        for key, value in annotations.items()
        if key.startswith("cdi.k8s.io/")
        for name in value.split(",")
    ]
    by_mount = [
        os.path.basename(m["destination"]) for m in spec["mounts"] if m["destination"].startswith(VOLUME_MOUNTS)
    ]
    if names := by_cdi or by_mount or claimed(annotations):
        return names
    if config["strategy"] == "gke" or (config["strategy"] in ("cdi", "dra") and runtime != "runc-nvidia"):
        return None
    value = dict(entry.partition("=")[::2] for entry in spec["process"]["env"]).get("NVIDIA_VISIBLE_DEVICES", "")
    return None if value in ("", "void") else value.split(",")


def claimed(annotations):
    """Devices that the DRA plugin prepared. Older containerd drops CDI devices from CRI, so they come by file."""
    key = "_".join(annotations.get(f"io.kubernetes.cri.{part}", "") for part in ("sandbox-namespace", "sandbox-name"))
    try:
        with open(f"{hardware.RUN}/claims/{key}_{annotations.get('io.kubernetes.cri.container-name')}") as file:
            return file.read().split()
    except FileNotFoundError:
        return []


def bind(source, destination):
    return {"type": "bind", "source": source, "destination": destination, "options": ["rbind", "ro"]}


def edit(spec, config, runtime):
    linux = spec["linux"]
    names = requested(spec, config, runtime)
    files = {} if names is None else hardware.device_files(names, config)
    if any(
        rule["allow"] and "major" not in rule and rule.get("type", "a") == "a" for rule in linux["resources"]["devices"]
    ):
        files = hardware.all_device_files()  # Privileged.
    linux["devices"] = [device for device in linux.get("devices", []) if device["path"] not in files] + [
        {"path": path, "type": "c", "major": major, "minor": minor, "fileMode": 0o666, "uid": 0, "gid": 0}
        for path, (major, minor) in files.items()
    ]
    if names is not None:
        folder = f"/usr/lib/{os.uname().machine}-linux-gnu"
        spec["mounts"] += [bind(f"{hardware.LIBRARIES}/{n}", f"{folder}/{n}") for n in os.listdir(hardware.LIBRARIES)]
    # The way to the driver. A real one is in the kernel, where every container can reach it.
    if all(mount["destination"] != hardware.RUN for mount in spec["mounts"]):
        os.makedirs(hardware.RUN, exist_ok=True)
        spec["mounts"].append(bind(hardware.RUN, hardware.RUN))


if __name__ == "__main__":
    with open(sys.argv[1]) as source:
        oci_spec = json.load(source)
    edit(oci_spec, hardware.settings(), sys.argv[2])
    with open(sys.argv[1], "w") as target:
        json.dump(oci_spec, target)
