"""A device plugin that advertises the simulated cards and answers as NVIDIA's, or GKE's, does."""

import asyncio
import os
from pathlib import Path

from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.const import Cardinality, Handler

from gpusim import hardware, rpc
from gpusim.runtime import VOLUME_MOUNTS

FOLDER = "/var/lib/kubelet/device-plugins"
RESOURCES = ["nvidia.com/gpu", "nvidia.com/gpu.shared", hardware.MIG_RESOURCE]


def advertised(config):
    """Map resource name -> device ID -> UUID."""
    offers = {resource: {} for resource in RESOURCES}
    gke, replicas = config["strategy"] == "gke", config["replicas"]
    for gpu in (hardware.GPUS[index] for index in config["offered"] if config["strategy"] != "dra"):
        name = f"nvidia{gpu['minor']}" if gke else gpu["uuid"]
        if split := hardware.instances(gpu, config):
            offers[config["mig_resource"]] |= {f"{name}/gi{i['gi']}" if gke else i["uuid"]: i["uuid"] for i in split}
        elif replicas > 1:
            offers[config["resource"]] |= {f"{name}{'/vgpu' if gke else '::'}{n}": gpu["uuid"] for n in range(replicas)}
        else:
            offers[config["resource"]][name] = gpu["uuid"]
    return offers


def grant(uuids, config):
    envs = {"CUDA_MPS_PIPE_DIRECTORY": "/mps/nvidia.com/gpu/pipe"} if config["mps"] else {}
    answer = {}
    match config["strategy"]:
        case "envvar":
            envs["NVIDIA_VISIBLE_DEVICES"] = ",".join(uuids)
        case "volume-mounts":
            envs["NVIDIA_VISIBLE_DEVICES"] = VOLUME_MOUNTS
            answer["mounts"] = [{"container_path": f"{VOLUME_MOUNTS}/{u}", "host_path": "/dev/null"} for u in uuids]
        case "cdi":
            envs["NVIDIA_VISIBLE_DEVICES"] = "void"
            names = ",".join(f"nvidia.com/gpu={uuid}" for uuid in uuids)
            answer["annotations"] = [{"key": "cdi.k8s.io/nvidia-device-plugin", "value": names}]
        case "gke":
            answer["mounts"] = [{"container_path": "/usr/local/nvidia/lib64", "host_path": hardware.LIBRARIES}]
            answer["devices"] = [
                {"container_path": path, "host_path": hardware.RUN + path, "permissions": "rwm"}
                for path in hardware.device_files(uuids, config)
            ]
    return answer | {"envs": [{"key": key, "value": value} for key, value in envs.items()]}


def handlers(resource):
    async def list_and_watch(stream):
        await stream.recv_message()
        sent = None
        while True:
            if (config := hardware.settings()) != sent:
                devices = [{"id": name, "health": "Healthy"} for name in advertised(config)[resource]]
                await stream.send_message(rpc.MESSAGES["DeviceList"](devices=devices))
                sent = config
            await asyncio.sleep(0.1)

    async def allocate(request):
        config = hardware.settings()
        uuids = advertised(config)[resource]
        return {"containers": [grant(list(dict.fromkeys(uuids[i] for i in c.ids)), config) for c in request.containers]}

    return {
        "/v1beta1.DevicePlugin/GetDevicePluginOptions": rpc.unary(rpc.nothing, "Empty", "Empty"),
        "/v1beta1.DevicePlugin/Allocate": rpc.unary(allocate, "AllocateRequest", "AllocateResponse"),
        "/v1beta1.DevicePlugin/ListAndWatch": Handler(
            list_and_watch, Cardinality.UNARY_STREAM, rpc.MESSAGES["Empty"], rpc.MESSAGES["DeviceList"]
        ),
    }


async def register(resource, endpoint):
    request = rpc.MESSAGES["RegisterRequest"]
    while True:
        try:
            async with Channel(path=f"{FOLDER}/kubelet.sock") as channel:
                call = UnaryUnaryMethod(channel, "/v1beta1.Registration/Register", request, rpc.MESSAGES["Empty"])
                return await call(request(version="v1beta1", endpoint=endpoint, resource_name=resource), timeout=5)
        except OSError:
            await asyncio.sleep(0.2)


async def run(resource):
    """A kubelet that starts deletes the plugins' sockets, which tells them to register again."""
    path = Path(FOLDER, f"gpusim-{resource.split('/')[1]}.sock")
    while True:
        server = await rpc.serve(str(path), handlers(resource))
        await register(resource, path.name)
        while os.access(path, os.F_OK):
            await asyncio.sleep(0.3)
        server.close()
