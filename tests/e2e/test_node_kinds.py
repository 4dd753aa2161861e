"""On each kind of GPU node, an owner is clean and a leaker is killed."""

import json

import pytest

from gpusim.hardware import GPUS, LIBRARIES, MIG_RESOURCE
from kit.manifests import PRIVILEGED, container, pod, training_job
from kit.needs import need_dra
from kit.scripts import LEAK, OWNER
from sandbox.shell import wait_for

SIDECAR = "gpufence-sidecar"
TELL = "import cuda; print(json.dumps([cuda.devices(), os.environ['CUDA_VISIBLE_DEVICES']])); cuda.use(0); cue('end')"
KINDS = {
    "volume-mounts": ({"strategy": "volume-mounts"}, {}),
    "cdi": ({"strategy": "cdi"}, {"agent": {"runtimeClassName": "nvidia"}}),
    "gke": ({"strategy": "gke"}, {"agent": {"driverDirectory": LIBRARIES}}),
    "gke-time-sharing": ({"strategy": "gke", "replicas": 2}, {"agent": {"driverDirectory": LIBRARIES}}),
    "time-slicing": ({"replicas": 4, "resource": "nvidia.com/gpu.shared"}, {}),
    "mps": ({"replicas": 2, "mps": True}, {}),
}


def owner_and_leaker(cluster, resource, leak=LEAK):
    gpus = {"resource": resource}
    cluster.create("trainingjobs", training_job("owner", container(TELL), gpus=gpus))
    cluster.create("trainingjobs", training_job("leaker", container(leak, **PRIVILEGED), gpus=gpus))
    owner = cluster.worker("owner")
    (shown,) = cluster.on_gpu(owner)
    cluster.until("leaker", phase="Failed", reason="GPULeak")
    cluster.cue(owner, "end")
    (worker,) = cluster.until("owner", phase="Succeeded", verdict="Clean")["workers"]
    (card,), mask = json.loads(cluster.logs(owner).splitlines()[0])
    assert (worker["gpus"], shown["device"][4:], mask) == ([shown["device"]], card, "0")
    return cluster.leak(cluster.worker("leaker"), action="Killed")


@pytest.mark.parametrize("kind", KINDS)
def test_an_owner_is_clean_and_a_leaker_killed(cluster, simulate, install, kind):
    settings, values = KINDS[kind]
    simulate(**settings)
    if values:
        install(values)
    leak = owner_and_leaker(cluster, settings.get("resource", "nvidia.com/gpu"))
    if settings.get("strategy") in ("cdi", "gke"):
        assert "leaving verification to the node agent: NVML" in cluster.logs(cluster.worker("leaker"), SIDECAR)
        assert leak["detectedBy"] == "Agent"


@pytest.mark.parametrize(
    ("resource", "strategy"), [(MIG_RESOURCE, "envvar"), ("nvidia.com/gpu", "envvar"), ("nvidia.com/gpu", "gke")]
)
def test_a_sibling_mig_instance_is_foreign(cluster, simulate, install, resource, strategy):
    simulate(mig=[7], offered=[7], mig_resource=resource, strategy=strategy)
    if strategy == "gke":
        install(KINDS["gke"][1])
    wait_for(lambda: len(cluster.gpu_node()["gpus"][7]["migInstances"]) == 2, "the agent to see the instances")
    sibling = LEAK.replace("if uuid not in", f"if uuid.startswith({GPUS[7]['uuid'][4:12]!r}) and uuid not in")
    leak = owner_and_leaker(cluster, resource, sibling)
    assert sorted([leak["gpu"], *leak["assignedGPUs"]]) == cluster.gpu_node()["gpus"][7]["migInstances"]


def test_two_pods_that_time_slice_one_card_are_both_clean(strict, simulate):
    simulate(replicas=4, offered=[2])
    strict.create("pods", pod("one", container(OWNER, gpus=1)))
    strict.create("trainingjobs", training_job("two", container(TELL, **PRIVILEGED), gpus={"perWorker": 2}))
    for name in ("one", strict.worker("two")):
        strict.on_gpu(name)
        assert strict.verdict_until(name, "Clean")["gpus"] == [GPUS[2]["uuid"]]
    assert json.loads(strict.says(strict.worker("two"), "waiting").splitlines()[0])[1] == GPUS[2]["uuid"]
    assert strict.gpu_node()["alerts"] == []


def test_a_driver_without_pid_translation_is_trusted_only_in_the_first_namespace(cluster, simulate):
    simulate(driver="525.147.05")
    try:
        cluster.restart_agent()
        cluster.node_until("NoPIDTranslation")
        cluster.create("trainingjobs", training_job("job", container("import cuda; cuda.use(0)")))
        assert cluster.until("job", phase="Succeeded")["workers"][0]["verdictReason"] == "NoPIDTranslation"
        assert "does not translate PIDs" in cluster.logs(cluster.worker("job"), SIDECAR)
    finally:
        simulate()
        cluster.restart_agent()


@pytest.fixture
def dra(strict, simulate, install):
    need_dra(strict)
    simulate(strategy="dra")
    install(KINDS["cdi"][1])
    devices = [{"name": f"gpu-{gpu['index']}", "attributes": {"uuid": {"string": gpu["uuid"]}}} for gpu in GPUS[:2]]
    devices.append({"name": "gpu-2", "attributes": {"dynamic": {"bool": True}}})
    pool = {"name": strict.node_name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": "gpu.nvidia.com", "nodeName": strict.node_name, "pool": pool, "devices": devices}
    strict.create("resourceslices", {"metadata": {"name": "gpus"}, "spec": spec})
    for name, attribute in (("whole", "uuid"), ("dynamic", "dynamic")):
        selector = {"cel": {"expression": f"'{attribute}' in device.attributes['gpu.nvidia.com']"}}
        strict.create("deviceclasses", {"metadata": {"name": name}, "spec": {"selectors": [selector]}})
        claim = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": name}}]}}
        strict.create("resourceclaimtemplates", {"metadata": {"name": name}, "spec": {"spec": claim}})

    def claiming(name, template, script, **fields):
        trainer = container(script, resources={"claims": [{"name": "gpu"}]}, **fields)
        strict.create(
            "pods", pod(name, trainer, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": template}])
        )

    yield claiming
    strict.delete("deviceclasses")
    strict.delete("resourceslices", "gpus")


def test_dra_claims_are_resolved_and_one_without_a_uuid_is_doubt(strict, dra):
    dra("owner", "whole", OWNER)
    dra("leaker", "whole", "import cuda; cuda.use(cuda.devices().index(%r)); cue()" % GPUS[5]["uuid"][4:], **PRIVILEGED)  # noqa: UP031
    dra("dynamic", "dynamic", OWNER)
    (shown,) = strict.on_gpu("owner")
    assert strict.verdict_until("owner", "Clean")["gpus"] == [shown["device"]]
    assert strict.leak("leaker", action="Killed")["gpu"] == GPUS[5]["uuid"]
    strict.on_gpu("dynamic")
    strict.verdict_until("dynamic", "Unverified", reason="UnresolvedClaim")
    assert len(strict.list("gpuleaks")) == 1
