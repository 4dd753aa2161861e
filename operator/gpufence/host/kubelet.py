"""The kubelet's pod-resources API."""

import asyncio
import logging
import socket
import struct
from collections import defaultdict
from typing import Any

from google.protobuf.internal import api_implementation
from google.protobuf.message import DecodeError
from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.const import Status
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError

from gpufence.host.clock import now
from gpufence.host.protobuf import declare
from gpufence.verify.assignments import Claimed, Granted, Listing

log = logging.getLogger(__name__)

LIST = "/v1.PodResourcesLister/List"
MESSAGES = declare(
    {
        "Request": {},
        "Reply": {1: "repeated Pod pods"},
        "Pod": {1: "string name", 2: "string namespace", 3: "repeated Container containers"},
        "Container": {1: "string name", 2: "repeated Devices devices", 5: "repeated Claim claims"},
        "Devices": {1: "string resource", 2: "repeated string ids"},
        "Claim": {2: "string name", 4: "repeated ClaimDevice devices"},
        "ClaimDevice": {2: "string driver", 3: "string pool", 4: "string name"},
    }
)
TIMEOUT = 2.0
# All clients share 100 calls a second.
THROTTLED_PAUSES = (0.01, 0.02, 0.05)


class Reply:
    """Only the pods asked about are converted, because a kill waits for this."""

    def __init__(self, message: Any) -> None:
        self._pods: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for pod in message.pods:
            self._pods[pod.namespace, pod.name].append(pod)

    def listings(self, namespace: str, name: str) -> list[Listing]:
        return [listing(pod) for pod in self._pods.get((namespace, name), ())]


def listing(pod: Any) -> Listing:
    # A device appears once for each NUMA node that it is near.
    granted = {Granted(c.name, each.resource, i) for c in pod.containers for each in c.devices for i in each.ids}
    claimed = {
        Claimed(container.name, claim.name, device.driver, device.pool, device.name)
        for container in pod.containers
        for claim in container.claims
        for device in claim.devices
    }
    return Listing(tuple(sorted(granted)), tuple(sorted(claimed)))


class Kubelet:
    def __init__(self, path: str) -> None:
        self._path = path
        self._channel = Channel(path=path)
        self._list = UnaryUnaryMethod(self._channel, LIST, MESSAGES["Request"], MESSAGES["Reply"])
        self._lock = asyncio.Lock()
        self._began = 0.0
        self._reply: Reply | None = None
        self.error = ""
        if api_implementation.Type() == "python":
            log.warning("protobuf's C extension does not load, which delays each kill; add libstdc++ to the image")

    async def ask(self) -> Reply | None:
        """The answer to a call that began after this one was asked for; None if the kubelet gave none."""
        asked = now()
        async with self._lock:
            if self._began < asked:
                began = now()
                self._reply, self._began = await self._call(), began
            return self._reply

    async def _call(self) -> Reply | None:
        for pause in (*THROTTLED_PAUSES, None):
            try:
                reply = Reply(await self._list(MESSAGES["Request"](), timeout=TIMEOUT))
            except (OSError, GRPCError, ProtocolError, StreamTerminatedError, DecodeError) as error:
                if pause and isinstance(error, GRPCError) and error.status is Status.RESOURCE_EXHAUSTED:
                    await asyncio.sleep(pause)
                    continue
                if not self.error:
                    log.warning("the kubelet does not answer at %s: %r", self._path, error)
                self.error = f"the kubelet does not answer at {self._path}: {error!r}"
                self._channel.close()
                break
            self.error = ""
            return reply
        return None

    def is_visible(self) -> bool | None:
        """Whether the kubelet, and so every pod, is within this PID namespace. None if it is not listening."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.setblocking(False)
            if connection.connect_ex(self._path):
                return None
            pid: int = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
            return pid != 0

    def close(self) -> None:
        self._channel.close()
