"""The simulated kernel driver. It runs in the node's PID namespace and owns the table of contexts.

It also writes a journal, one JSON line for each context that ends, so that tests and benchmarks can learn when a
process was listed, whether it allocated, and when it died, without asking gpufence.
"""

import asyncio
import fcntl
import json
import mmap
import os
import socket
import stat
import struct
import time
from ctypes import sizeof
from pathlib import Path

from gpusim import hardware, table

BARE_CONTEXT = 518 << 20
# On an H200 a killed process stays listed for 97 ms, and listings block for 50 ms or more of that.
TEARDOWN, TEARDOWN_STALL = 0.088, 0.05
NS_GET_PARENT = 0xB702
RUN = Path(hardware.RUN)


def identities(pid):
    """(namespace inode, PID there) for each namespace from this one down to the process's own."""
    line = next(line for line in Path(f"/proc/{pid}/status").read_bytes().splitlines() if line.startswith(b"NSpid"))
    pids = [int(word) for word in line.split()[1:]]
    fds = [os.open(f"/proc/{pid}/ns/pid", os.O_RDONLY)]
    while len(fds) < len(pids):
        fds.append(fcntl.ioctl(fds[-1], NS_GET_PARENT))
    inodes = [os.fstat(fd).st_ino for fd in reversed(fds)]
    for fd in fds:
        os.close(fd)
    return list(zip(inodes, pids, strict=True))


class Driver:
    def __init__(self):
        with open(RUN / "table", "a+b") as file:
            file.truncate(sizeof(table.Table))
            self.table = table.Table.from_buffer(mmap.mmap(file.fileno(), 0))
        self.table.writes = 0
        self.contexts = [[] for _ in hardware.GPUS]
        self.events = [(0, 0) for _ in hardware.GPUS]
        self.configure({})

    def configure(self, changes):
        self.config = hardware.DEFAULTS | changes | {"serial": time.time_ns()}
        (RUN / "settings.new").write_text(json.dumps(self.config))
        (RUN / "settings.new").replace(RUN / "settings.json")
        self.table.driver = self.config["driver"].encode()
        self.table.revoked_before_ns = self.config["revoked_before_ns"]
        for index, xid in self.config["xids"].items():
            self.events[int(index)] = (self.events[int(index)][0] + 1, xid)
        for gpu in hardware.GPUS:
            self.publish(gpu["index"])

    def publish(self, index):
        card, faults = hardware.GPUS[index], self.config["faults"].get(str(index), {})
        gpu = table.Gpu(card["uuid"].encode(), card["pci"].encode(), card["minor"], card["speed_rank"])
        gpu.error, gpu.delay_ms, gpu.crash = (faults.get(name, 0) for name in ("error", "delay_ms", "crash"))
        gpu.events, gpu.xid = self.events[index]
        gpu.utilization, gpu.traffic = self.config["load"].get(str(index), (0, 0)) if self.contexts[index] else (0, 0)
        gpu.stalled_until_ns = self.table.gpu[index].stalled_until_ns
        for each in hardware.instances(card, self.config):
            gpu.instance[gpu.instances] = table.Instance(each["uuid"].encode(), each["gi"], each["ci"], each["cap"])
            gpu.instances += 1
        translates = int(self.config["driver"].split(".")[0]) >= 540
        rows = [
            table.Context(
                each["lists"],
                each["gi"],
                each["ci"],
                len(each["identities"]) if translates else 0,
                each["memory"],
                *zip(*each["identities"], strict=True),
            )
            for each in self.contexts[index]
        ]
        if "phantom_pid" in faults:
            nowhere = table.NO_INSTANCE
            rows.append(table.Context(table.COMPUTE, nowhere, nowhere, 0, BARE_CONTEXT, (), (faults["phantom_pid"],)))
        gpu.contexts = len(rows)
        gpu.context[: len(rows)] = rows
        self.table.writes += 1
        self.table.gpu[index] = gpu
        self.table.writes += 1

    def has_room(self, index, size):
        return sum(each["memory"] for each in self.contexts[index]) + size <= hardware.MEMORY

    async def serve(self, connection):
        loop = asyncio.get_running_loop()
        with connection:
            try:
                verb, _, arguments = (await loop.sock_recv(connection, 65536)).decode().partition(" ")
                if verb == "configure":
                    self.configure(json.loads(arguments))
                    connection.send(b"\1")
                elif verb == "create":
                    await self.hold_context(connection, *map(int, arguments.split()))
            except OSError:
                pass  # The process died in mid-request.

    async def hold_context(self, connection, index, instance, lists):
        if len(self.contexts[index]) >= table.CONTEXTS - 1 or not self.has_room(index, BARE_CONTEXT):
            connection.send(b"\0")
            return
        pid = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        nowhere = {"gi": table.NO_INSTANCE, "ci": table.NO_INSTANCE}
        place = hardware.instances(hardware.GPUS[index], self.config)[instance] if instance >= 0 else nowhere
        context = {
            "gpu": index,
            "gi": place["gi"],
            "ci": place["ci"],
            "lists": lists,
            "memory": BARE_CONTEXT,
            "identities": identities(pid),
            "cgroup": Path(f"/proc/{pid}/cgroup").read_text().splitlines()[0],
            "allocated": False,
        }
        self.contexts[index].append(context)
        self.publish(index)
        context["listed"] = time.monotonic()
        try:
            connection.send(b"\1")
            while request := await asyncio.get_running_loop().sock_recv(connection, 64):
                size = int(request.split()[1])
                if granted := self.has_room(index, size):
                    context["memory"] += size
                    context["allocated"] = True
                    self.publish(index)
                connection.send(bytes([granted]))
        finally:
            await self.tear_down(context)

    async def tear_down(self, context):
        context["closed"] = time.monotonic()
        index = context["gpu"]
        await asyncio.sleep(TEARDOWN - TEARDOWN_STALL)
        self.table.gpu[index].stalled_until_ns = int((time.monotonic() + TEARDOWN_STALL) * 1e9)
        await asyncio.sleep(TEARDOWN_STALL - 0.002)
        self.contexts[index].remove(context)
        self.publish(index)
        write_journal(context)


def write_journal(context):
    with open(RUN / "journal", "a") as journal:
        print(json.dumps(context), file=journal)


def make_device_files(root):
    for path, numbers in hardware.all_device_files().items():
        target = Path(root + path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        os.mknod(target, stat.S_IFCHR | 0o666, os.makedev(*numbers))


def listen():
    os.umask(0)
    RUN.mkdir(exist_ok=True)
    make_device_files(hardware.RUN)
    (RUN / "journal").touch()
    driver = Driver()
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    (RUN / "driver").unlink(missing_ok=True)
    listener.bind(str(RUN / "driver"))
    listener.listen(128)
    listener.setblocking(False)
    return driver, listener


async def serve(driver, listener):
    async with asyncio.TaskGroup() as tasks:
        while True:
            connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            tasks.create_task(driver.serve(connection))


if __name__ == "__main__":
    asyncio.run(serve(*listen()))
