"""The facts about a pod that the verifier needs, read from its API object."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from gpufence.api import names
from gpufence.api.terms import Json

STATIC_UID = re.compile(r"[0-9a-f]{32}")
COUNT = re.compile(r"[0-9]{1,19}")
FRACTION_ANNOTATIONS = ("gpu-fraction", "gpu-memory")


@dataclass(frozen=True, slots=True)
class Pod:
    uid: str  # As in its cgroup path.
    namespace: str
    name: str
    acknowledged: bool = True  # The kubelet has admitted it, so its name no longer stands for a predecessor.
    ended: bool = False
    limits: Mapping[str, int] = field(default_factory=dict)  # Device resources, without ordinary init containers'.
    claims: int = 0
    served_by_claim: frozenset[str] = frozenset()  # Device resources that a DRA claim stands in for.
    gpu_init_containers: frozenset[str] = frozenset()
    containers: Mapping[str, str] = field(default_factory=dict)  # Container ID to name.
    training_job: bool = False
    asks_for_fraction: bool = False
    running: frozenset[str] = frozenset()  # Container IDs.
    started: bool = False  # It is past its init containers.
    memory_limit: int | None = None  # A worker's, in bytes on each GPU.


def device_limits(container: Json) -> dict[str, int]:
    limits = container.get("resources", {}).get("limits", {})
    # The API server writes 1000 as "1k"; only memory-like shares of a GPU get that large.
    counts = {name: int(value) if COUNT.fullmatch(value) else -1 for name, value in limits.items() if "/" in name}
    return {name: count for name, count in counts.items() if count}


def claim_names(container: Json) -> set[str]:
    return {claim["name"] for claim in container.get("resources", {}).get("claims", [])}


def all_containers(spec: Json) -> list[Json]:
    return [*spec.get("initContainers", []), *spec["containers"], *spec.get("ephemeralContainers", [])]


def is_privileged(container: Json) -> bool:
    return bool(container.get("securityContext", {}).get("privileged"))


def container_names(status: Json, only_running: bool = False) -> dict[str, str]:
    kinds = ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses")
    statuses = (each for kind in kinds for each in status.get(kind, []))
    statuses = (each for each in statuses if not only_running or "running" in each.get("state", {}))
    return {each["containerID"].rpartition("/")[2]: each["name"] for each in statuses if each.get("containerID")}


def memory_limit(init_containers: list[Json]) -> int | None:
    env = (variable for each in init_containers if each["name"] == names.SIDECAR for variable in each.get("env", []))
    text = next((each.get("value", "") for each in env if each["name"] == names.MEMORY_LIMIT), "")
    return int(text) if text.isdecimal() and len(text) < 21 else None


def cgroup_uid(raw: Json) -> str:
    """A static pod's API object is a mirror with a UID of its own. The hash cannot name an ordinary pod."""
    metadata = raw["metadata"]
    static = metadata.get("annotations", {}).get("kubernetes.io/config.mirror", "")
    return str(static if STATIC_UID.fullmatch(static) else metadata["uid"])


def read_pod(raw: Json) -> Pod:
    metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
    init = spec.get("initContainers", [])
    ordinary = [each for each in init if each.get("restartPolicy") != "Always"]
    lasting = [each for each in init if each not in ordinary] + spec["containers"]
    limits: Counter[str] = Counter()
    for container in lasting:
        limits.update(device_limits(container))
    extended = status.get("extendedResourceClaimStatus", {}).get("requestMappings", [])
    return Pod(
        uid=cgroup_uid(raw),
        namespace=metadata["namespace"],
        name=metadata["name"],
        acknowledged="startTime" in status,
        ended=status.get("phase") in ("Succeeded", "Failed"),
        limits=limits,
        claims=len(set().union(*map(claim_names, lasting))) + bool(extended),
        served_by_claim=frozenset(each["resourceName"] for each in extended),
        gpu_init_containers=frozenset(each["name"] for each in ordinary if device_limits(each) or claim_names(each)),
        containers=container_names(status),
        training_job=any(each["name"] == names.SIDECAR for each in init),
        asks_for_fraction=any(key in metadata.get("annotations", {}) for key in FRACTION_ANNOTATIONS),
        running=frozenset(container_names(status, only_running=True)),
        started=any(each.get("containerID") for each in status.get("containerStatuses", [])),
        memory_limit=memory_limit(init),
    )
