"""A worker's env and gpus.json say what the kubelet really gave it."""

import json

from gpusim.hardware import GPUS
from kit.manifests import PRIVILEGED, RESTRICTED, container, training_job
from kit.scripts import GRAB_ALL, LEAK

REPORT = """
import cuda
cards = cuda.devices()
for ordinal in range(len(cards)):
    cuda.use(ordinal)
print(json.dumps({'env': dict(os.environ), 'cards': cards, 'file': json.load(open('/etc/gpufence/gpus.json'))}))
"""


def seen_by(cluster, job):
    status = cluster.until(job, phase="Succeeded")
    assert status["verdict"] == "Clean"
    return [json.loads(each) for each in cluster.all_logs(job)], status


def test_env_and_file_match_the_device_plugins_grant(cluster):
    cluster.create("trainingjobs", training_job("two", container(REPORT), workers=2, gpus={"perWorker": 2}))
    reports, status = seen_by(cluster, "two")
    for index, (report, worker) in enumerate(zip(reports, status["workers"], strict=True)):
        granted = report["env"]["NVIDIA_VISIBLE_DEVICES"].split(",")
        in_bus_order = [gpu["uuid"] for gpu in GPUS if gpu["uuid"] in granted]
        assert len(in_bus_order) == 2
        assert report["env"]["GPUFENCE_GPU_UUIDS"].split(",") == worker["gpus"] == in_bus_order
        assert [f"GPU-{card}" for card in report["cards"]] == in_bus_order
        assert [(each["localRank"], each["uuid"]) for each in report["file"]["gpus"]] == list(enumerate(in_bus_order))
        assert (report["env"]["CUDA_VISIBLE_DEVICES"], report["env"]["RANK"]) == ("0,1", str(index))
    for reason in ("Starting", "Succeeded"):
        assert "TrainingJob" in [each["involvedObject"]["kind"] for each in cluster.event("two", reason)]
    assert cluster.kubectl("wait", "tj/two", "--for=condition=Finished", "--timeout=5s").returncode == 0


def test_a_privileged_trainer_that_grabs_every_card_gets_only_its_own(cluster):
    for ids in ("Auto", "Ordinal"):
        cluster.create(
            "trainingjobs",
            training_job(ids.lower(), container(GRAB_ALL, **PRIVILEGED), gpus={"ids": ids, "perWorker": 2}),
        )
    for name in ("auto", "ordinal"):
        (worker,) = cluster.until(name, phase="Succeeded", verdict="Clean")["workers"]
        assert cluster.all_logs(name) == ["".join(f"allocated on {uuid[4:]}\n" for uuid in worker["gpus"])]


def test_a_job_runs_and_is_verified_under_restricted_pod_security(cluster):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.patch("namespaces", cluster.namespace, {"metadata": {"labels": labels}})
    cluster.create("trainingjobs", training_job("careful", container(REPORT, securityContext=RESTRICTED)))
    (report,), status = seen_by(cluster, "careful")
    assert status["workers"][0]["gpus"] == [f"GPU-{report['cards'][0]}"]
    assert "verifying on 8 GPUs" in cluster.logs(cluster.worker("careful"), "gpufence-sidecar")


def test_the_sidecar_has_no_token_and_other_containers_no_gpus(cluster):
    helper = container("print('cards:', glob.glob('/dev/nvidia[0-9]*'))", name="helper")
    cluster.create("trainingjobs", training_job("pair", helper, container("cue()")))
    pod = cluster.worker("pair")
    cluster.says(pod, "cards: []", "helper")
    listing = cluster.kubectl(
        "exec", pod, "-c", "gpufence-sidecar", "--", "ls", "/var/run/secrets/kubernetes.io/serviceaccount"
    )
    assert listing.returncode == 0
    assert "token" not in listing.stdout


def test_with_no_agent_only_an_unprivileged_trainer_starts(cluster):
    with cluster.agent_stopped():
        cluster.create("trainingjobs", training_job("plain", container(GRAB_ALL)))
        cluster.create("trainingjobs", training_job("queued", container(GRAB_ALL, **PRIVILEGED)))
        cluster.create("trainingjobs", training_job("gated", container(LEAK, **PRIVILEGED), admission="Immediate"))
        (worker,) = cluster.until("plain", phase="Succeeded", verdict="Unverified")["workers"]
        assert worker["verdictReason"] == "AgentUnavailable"
        assert cluster.all_logs("plain")[0].count("allocated") == 1
        cluster.until("queued", phase="Queued", reason="AgentUnavailable")
        cluster.until("gated", phase="Starting", reason="AgentUnavailable")
        assert cluster.all_logs("gated") == [""]
    cluster.until("queued", phase="Succeeded", verdict="Clean")
    cluster.until("gated", phase="Failed", reason="GPULeak")
    assert cluster.status("plain")["verdict"] == "Unverified"
