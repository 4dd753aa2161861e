"""The sidecar's container, which holds the trainer back until its GPUs are known and then verifies it.

The chart's policy `visible-devices.yaml` admits exactly this command, probe and set of mounts. Change them together.
"""

from pydantic import Field

from gpufence.api import names
from gpufence.api.base import Model
from gpufence.api.connections import WATCH_VARIABLE
from gpufence.api.terms import Json
from gpufence.api.trainingjob import TrainingJob, TrainingJobSpec
from gpufence.jobs.render.frameworks.environment import watches_connections, worker_index
from gpufence.jobs.render.frameworks.framework import Gang, Variables
from gpufence.jobs.render.labels import uses_kueue
from gpufence.jobs.render.template import memory_limit
from gpufence.jobs.render.variables import annotation_path, from_field, literals
from gpufence.jobs.resources import pod_total, stated
from gpufence.verify.pods import is_privileged

INPUT_VOLUME = "gpufence-input"
STATE_VOLUME = "gpufence-state"
TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
# The files of the input volume, and the annotation that each one shows.
INPUT_FILES = {
    "gpus.json": names.GPUS_JSON,
    "assignment": names.ASSIGNMENT,
    "mode": names.MODE,
    "hold": names.HOLD,
    "fenced": names.FENCED,
}
# The startup probe. It blocks instead of failing, because the kubelet would try again only a second later.
GATE = f"n=0; until [ -e {names.SIDECAR_STATE}/ready ]; do [ $((n += 1)) -lt 100 ] && sleep 0.02 || sleep 0.5; done"
# The fields of the trainer's security context that the sidecar takes over.
IDENTITY_FIELDS = (
    "runAsUser",
    "runAsGroup",
    "runAsNonRoot",
    "capabilities",
    "seccompProfile",
    "seLinuxOptions",
    "appArmorProfile",
)


class SidecarSettings(Model):
    """The chart's `sidecar` values, with its image and its switch for OpenShift."""

    image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: list[Json] = Field(default_factory=list)
    mode: str = "Verify"
    agent_wait_seconds: int = 10
    poll_milliseconds: int = 50
    resources: Json = Field(default_factory=dict)
    openshift: bool = False


def verifies(spec: TrainingJobSpec, settings: SidecarSettings) -> bool:
    """Return whether the sidecar verifies the trainer, for which the pod must share one PID namespace."""
    pod = spec.template["spec"]
    if pod.get("hostPID") or not pod.get("shareProcessNamespace", True):
        return False
    return spec.sidecar == "Verify" and settings.mode == "Verify"


def security_context(pod: Json, trainer: Json, settings: SidecarSettings) -> Json:
    """Give the sidecar the trainer's identity.

    That is enough to signal the trainer and read its open files, and as acceptable to Pod Security as the trainer is.
    """
    trainers_context = trainer.get("securityContext", {})
    context = {field: trainers_context[field] for field in IDENTITY_FIELDS if field in trainers_context}
    declared = pod.get("securityContext", {}) | context
    names_its_user = "runAsUser" in declared or declared.get("runAsNonRoot")
    # OpenShift gives all of an unprivileged pod's containers one user from the namespace's range, and refuses root.
    is_given_a_user = settings.openshift and not is_privileged(trainer)
    if not names_its_user and not is_given_a_user:
        # The trainer runs as its image's user, who is unknown here. Root can signal any.
        context["runAsUser"] = 0
        if "runAsGroup" not in declared:
            context["runAsGroup"] = 0
    if is_privileged(trainer):
        context["capabilities"] = {"add": ["SYS_PTRACE"]}
        context["appArmorProfile"] = {"type": "Unconfined"}
    context["allowPrivilegeEscalation"] = False
    context["readOnlyRootFilesystem"] = True
    return context


def is_guaranteed(container: Json) -> bool:
    """Return whether the container meets the rule of the Guaranteed QoS class. Raises ValueError."""
    requests = stated(container, "requests")
    limits = stated(container, "limits")
    return all(limits.get(name, 0) > 0 and limits[name] == requests[name] for name in ("cpu", "memory"))


def resources(pod: Json, settings: SidecarSettings) -> Json:
    """Return the sidecar's requests and limits. Raises ValueError.

    In a Guaranteed pod they are equal, or the sidecar would cost the pod its class and its exclusive CPUs.
    """
    containers = [*pod["containers"], *pod.get("initContainers", [])]
    guaranteed = [is_guaranteed(container) for container in containers]
    if all(guaranteed) and "limits" in settings.resources:
        return {"limits": settings.resources["limits"], "requests": settings.resources["limits"]}
    return settings.resources


def of_the_pods_kinds(own_resources: Json, pod: Json) -> Json:
    """Return the sidecar's requests and limits, without those for a resource that the user's pod does not request.

    Kueue never admits a pod that requests what its ClusterQueue does not cover, and a limit counts as a request.
    """
    requested = {name for name, amount in pod_total(pod, "requests").items() if amount}
    kept = {}
    for side, quantities in own_resources.items():
        kept[side] = {name: quantity for name, quantity in quantities.items() if name in requested}
    return kept


def variables(spec: TrainingJobSpec, gang: Gang, trainer: Json, settings: SidecarSettings) -> Variables:
    """Return the sidecar's settings, which `sidecar/main.py` reads."""
    values: Variables = {}
    if verifies(spec, settings):
        values["NVIDIA_VISIBLE_DEVICES"] = "all"
        values["NVIDIA_DRIVER_CAPABILITIES"] = "utility"
        values["GPUFENCE_VERIFY"] = "true"
        values["GPUFENCE_POLL_MS"] = settings.poll_milliseconds
    else:
        values["NVIDIA_VISIBLE_DEVICES"] = "void"
    # A privileged trainer can open every card, so it never starts without its mask.
    if not is_privileged(trainer):
        values["GPUFENCE_WAIT_SECONDS"] = settings.agent_wait_seconds
    limit = memory_limit(spec)
    if limit:
        values[names.MEMORY_LIMIT] = limit
    if watches_connections(spec):
        values[WATCH_VARIABLE] = "true"
    if spec.framework == "MPI":
        values["GPUFENCE_PEERS"] = f"{gang.stem}:{gang.workers}:{gang.port}"
    return values


def input_mount() -> Json:
    return {"name": INPUT_VOLUME, "mountPath": names.SIDECAR_INPUT, "readOnly": True}


def container(job: TrainingJob, gang: Gang, pod: Json, trainer: Json, settings: SidecarSettings) -> Json:
    """Return the sidecar, as an init container that keeps running. Raises ValueError for a bad quantity in `pod`."""
    own_resources = resources(pod, settings)
    if uses_kueue(job):
        own_resources = of_the_pods_kinds(own_resources, pod)
    return {
        "name": names.SIDECAR,
        "image": settings.image,
        "imagePullPolicy": settings.image_pull_policy,
        "command": ["gpufence-sidecar"],
        "restartPolicy": "Always",
        "env": [
            from_field("POD_UID", "metadata.uid"),
            worker_index(),
            *literals(variables(job.spec, gang, trainer, settings)),
        ],
        "startupProbe": {
            "exec": {"command": ["sh", "-c", GATE]},
            "periodSeconds": 1,
            "timeoutSeconds": 60,
            "failureThreshold": 1_000_000,
        },
        "resources": own_resources,
        "securityContext": security_context(pod, trainer, settings),
        "volumeMounts": [
            input_mount(),
            {"name": STATE_VOLUME, "mountPath": names.SIDECAR_STATE},
            # A container that mounts anything here is given no service account token.
            {"name": STATE_VOLUME, "mountPath": TOKEN_PATH, "readOnly": True},
        ],
    }


def volumes() -> list[Json]:
    """Return the volume through which the agent speaks to the pod, and the sidecar's private one."""
    items = [{"path": path, "fieldRef": {"fieldPath": annotation_path(key)}} for path, key in INPUT_FILES.items()]
    return [
        {"name": INPUT_VOLUME, "downwardAPI": {"items": items}},
        {"name": STATE_VOLUME, "emptyDir": {"medium": "Memory"}},
    ]
