"""Bind the kubelet's device lists, which know pods only by name, to pod UIDs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpufence.api.terms import Doubt
from gpufence.verify.devices import Gpu, in_bus_order, resolve
from gpufence.verify.pods import Pod

# NVIDIA's network devices are under nvidia.com too, and go by these words or by a PCI address.
NETWORK_RESOURCE = re.compile(r"rdma|roce|sriov|hostdev|mlnx|imex|/ib|net")
PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d")


class Granted(NamedTuple):
    """A device from a device plugin."""

    container: str
    resource: str
    id: str


class Claimed(NamedTuple):
    """A device from a DRA claim."""

    container: str
    claim: str
    driver: str
    pool: str
    name: str


class Listing(NamedTuple):
    """What the kubelet's pod-resources API says about one pod."""

    granted: tuple[Granted, ...] = ()
    claimed: tuple[Claimed, ...] = ()


@dataclass(frozen=True, slots=True)
class Node:
    gpus: Sequence[Gpu] = ()
    claimable: Mapping[tuple[str, str, str], str] = field(default_factory=dict)  # (driver, pool, name) to UUID.
    # A scheduler that shares GPUs out behind the kubelet's back: among pods that ask for a fraction, or among all.
    shares_fractions: bool = False
    shares_all: bool = False


@dataclass(frozen=True, slots=True)
class Assignment:
    devices: tuple[str, ...] = ()  # In bus order.
    doubt: Doubt | None = None
    by_container: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ids: frozenset[str] = frozenset()  # As the device plugin names them.
    # Where an init container has GPUs that the kubelet does not list: the containers known to be other ones.
    judged_containers: frozenset[str] | None = None

    def covers(self, gpu: Gpu, device: str) -> bool:
        return device in self.devices or gpu.uuid in self.devices

    def judges(self, container: str | None) -> bool:
        return self.doubt is None and (self.judged_containers is None or container in self.judged_containers)


def is_gpu(resource: str, device_id: str) -> bool:
    """Whether an ID that resolves to nothing should have."""
    if "gpu" in resource.lower() or device_id.startswith(("GPU-", "MIG-", "nvidia")):
        return True
    is_network = NETWORK_RESOURCE.search(resource) or PCI_ADDRESS.fullmatch(device_id)
    return resource.startswith("nvidia.com/") and not is_network


def read_assignment(pod: Pod, listing: Listing, node: Node) -> Assignment:
    if (node.shares_fractions and pod.asks_for_fraction) or (node.shares_all and pod.limits):
        return Assignment(doubt=Doubt.FRACTIONAL_GPU)
    # Every device resource is counted, because a GPU may be offered under any name.
    counts = Counter(each.resource for each in listing.granted)
    for resource in (counts.keys() | pod.limits.keys()) - pod.served_by_claim:
        may_be_gpu = counts[resource] or is_gpu(resource, "")
        if may_be_gpu and counts[resource] != pod.limits.get(resource, 0):
            return Assignment(doubt=Doubt.COUNT_MISMATCH)
    if len({each.claim for each in listing.claimed}) != pod.claims:
        return Assignment(doubt=Doubt.UNRESOLVED_CLAIM)

    by_container: dict[str, set[str]] = defaultdict(set)
    ids = set()
    for granted in listing.granted:
        if uuids := resolve(granted.id, node.gpus):
            by_container[granted.container].update(uuids)
            ids.add(granted.id)
        elif is_gpu(granted.resource, granted.id):
            return Assignment(doubt=Doubt.UNKNOWN_DEVICE)
    for claimed in listing.claimed:
        if uuids := resolve(node.claimable.get((claimed.driver, claimed.pool, claimed.name), ""), node.gpus):
            by_container[claimed.container].update(uuids)
        elif "gpu" in claimed.driver:
            return Assignment(doubt=Doubt.UNRESOLVED_CLAIM)
    return Assignment(
        devices=in_bus_order(set().union(*by_container.values()), node.gpus),
        by_container={name: in_bus_order(devices, node.gpus) for name, devices in by_container.items()},
        ids=frozenset(ids),
    )


class Ledger:
    """The node's pods and what each was given. A pod's first certain assignment is kept for its whole life."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}
        self.deleted: set[str] = set()  # Gone from the API, though their processes may linger.
        self.expected: dict[str, tuple[str, ...]] = {}  # What the agent had bound before it restarted.
        self._named: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._bound: dict[str, Assignment] = {}
        self._doubts: dict[str, Doubt] = {}

    def put(self, pod: Pod) -> bool:
        """Refuses a second pod with a known UID, which can only be a made-up mirror of a static pod."""
        known = self.pods.get(pod.uid)
        if known and (known.namespace, known.name) != (pod.namespace, pod.name):
            return False
        self.pods[pod.uid] = pod
        self.deleted.discard(pod.uid)
        self._named[pod.namespace, pod.name].add(pod.uid)
        return True

    def forget(self, uid: str) -> None:
        pod = self.pods.pop(uid)
        self.deleted.discard(uid)
        self._bound.pop(uid, None)
        self.expected.pop(uid, None)
        self._doubts.pop(uid, None)
        self._named[pod.namespace, pod.name].discard(uid)
        if not self._named[pod.namespace, pod.name]:
            del self._named[pod.namespace, pod.name]

    def is_live(self, uid: str) -> bool:
        return uid in self.pods and not self.pods[uid].ended and uid not in self.deleted

    def owners(self) -> dict[str, set[str]]:
        """The live pods that were given each device."""
        found: dict[str, set[str]] = {}
        for uid, bound in self._bound.items():
            for device in bound.devices if uid not in self._doubts and self.is_live(uid) else ():
                found.setdefault(device, set()).add(uid)
        return found

    def bindings(self) -> dict[str, tuple[str, ...]]:
        return self.expected | {uid: each.devices for uid, each in self._bound.items()}

    def is_bound(self, uid: str) -> bool:
        return uid in self._bound

    def shares_name(self, pod: Pod) -> bool:
        return any(uid != pod.uid and not self.pods[uid].ended for uid in self._named[pod.namespace, pod.name])

    def update(self, uid: str, listings: Sequence[Listing] | None, node: Node) -> Assignment:
        """Take in what the kubelet lists under the pod's name (None: no answer), and return that reading.

        The call must have begun after the kubelet was known to have the pod.
        """
        reading = self._read(self.pods[uid], listings, node)
        if reading.doubt is None and (
            self.expected.get(uid, reading.devices) != reading.devices
            or self._bound.setdefault(uid, reading).devices != reading.devices
        ):
            reading = Assignment(doubt=Doubt.ASSIGNMENT_CHANGED)
        if reading.doubt is None:
            self._doubts.pop(uid, None)
        elif uid not in self._bound or reading.doubt in (Doubt.ASSIGNMENT_CHANGED, Doubt.FRACTIONAL_GPU):
            self._doubts[uid] = reading.doubt
        return reading if reading.doubt else self.assignment(uid)

    def _read(self, pod: Pod, listings: Sequence[Listing] | None, node: Node) -> Assignment:
        if listings is None:
            return Assignment(doubt=Doubt.KUBELET_UNAVAILABLE)
        if pod.uid in self.deleted or pod.ended or not listings:
            return Assignment(doubt=Doubt.NOT_LISTED)
        if len(listings) > 1 or self.shares_name(pod):
            return Assignment(doubt=Doubt.SHARED_NAME)
        return read_assignment(pod, listings[0], node)

    def assignment(self, uid: str) -> Assignment:
        if uid in self._doubts or uid not in self._bound:
            return Assignment(doubt=self._doubts.get(uid, Doubt.NOT_STARTED))
        pod = self.pods[uid]
        if not pod.gpu_init_containers:
            return self._bound[uid]
        others = frozenset(each for each, name in pod.containers.items() if name not in pod.gpu_init_containers)
        return replace(self._bound[uid], judged_containers=others)


def given_twice(assignments: Iterable[Assignment]) -> list[str]:
    """Device IDs that the kubelet gave to several pods. Replicas of a shared card have IDs of their own."""
    return sorted(each for each, count in Counter(i for a in assignments for i in a.ids).items() if count > 1)
