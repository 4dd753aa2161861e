"""The GPUNode resource."""

from typing import Literal

from pydantic import Field

from gpufence.api.base import Model, Time
from gpufence.api.terms import Action, Verdict

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 30


class GpuProcess(Model):
    pid: int
    """Its PID on the node."""
    name: str = ""
    """Its name as the kernel has it."""
    kind: Literal["Pod", "Host", "Orphan", "Unattributed"]
    """Host is outside every pod. Orphan is memory whose creator was never seen alive. Unattributed is in a pod's
    cgroup that the agent cannot name."""
    pod: str | None = None
    """namespace/name."""
    device: str
    """The UUID of the GPU or MIG instance."""
    memory_bytes: int | None = None
    """The GPU memory that it holds."""
    foreign: bool = False
    """Its pod was not given this device."""


class GpuStatus(Model):
    index: int
    """NVML's index."""
    uuid: str = ""
    """Empty if the GPU has never answered."""
    product: str = ""
    """The model."""
    health: str
    """Healthy, or why it cannot be read."""
    memory_bytes: int | None = None
    """Total memory."""
    memory_used_bytes: int | None = None
    """Memory in use."""
    utilization_percent: int | None = None
    """The share of time in which a kernel ran."""
    mig_instances: list[str] = Field(default_factory=list)
    """The UUIDs of its MIG instances."""
    owners: list[str] = Field(default_factory=list)
    """The pods that were given it, or an instance of it, as namespace/name."""
    processes: list[GpuProcess] = Field(default_factory=list)
    """What NVML lists on it."""


class PodVerdict(Model):
    pod: str
    """namespace/name."""
    uid: str
    """The pod's UID."""
    gpus: list[str] = Field(default_factory=list)
    """The UUIDs that it was given."""
    verdict: Verdict
    """Whether it keeps to them."""
    reason: str = ""
    """Why it is Unverified."""
    action: Action | None = None
    """What was done about its leak."""
    since: Time
    """When the verdict was reached."""
    final: bool = False
    """The pod has ended."""


class GPUNodeStatus(Model):
    state: str
    """Verifying, or the reason why no pod on the node can be called Clean."""
    message: str = ""
    """The detail behind the state."""
    heartbeat: Time
    """When the agent last reported. Its verdicts expire 30 seconds later."""
    driver_version: str = ""
    """The NVIDIA driver's version."""
    gpu_count: int = 0
    """The number of GPUs."""
    leaking: int = 0
    """The number of running pods that are Leaking."""
    unverified: int = 0
    """The number of running pods that are Unverified, other than ignored ones."""
    alerts: list[str] = Field(default_factory=list)
    """Faults of the node that no pod is to blame for."""
    gpus: list[GpuStatus] = Field(default_factory=list)
    """Each GPU."""
    pods: list[PodVerdict] = Field(default_factory=list)
    """The verdict on each pod that runs here or ended in the last few minutes."""


class GPUNode(Model):
    """What one node's agent sees: its GPUs, their owners and processes, and a verdict on each pod."""

    status: GPUNodeStatus | None = None
    """The agent's latest report."""
