"""`kubectl gpufence` with a real kubelet and agent. The sandbox's admin logs in with a client certificate."""

import json
import subprocess

from kit.manifests import PRIVILEGED, container, pod, training_job
from kit.scripts import OWNER, STRAY
from sandbox.shell import wait_for


def words(cluster, *arguments):
    return [*map(str, cluster.command), "gpufence", "-n", cluster.namespace, *arguments]


def run(cluster, *arguments):
    return subprocess.run(words(cluster, *arguments), capture_output=True, text=True, timeout=90)


def test_audit_lists_the_pods_that_can_reach_other_gpus_before_they_leak(cluster):
    cluster.create("pods", pod("honest", container(OWNER, gpus=1)))
    cluster.create("trainingjobs", training_job("job", container("cue()")))
    cluster.on_gpu("honest")
    cluster.says(cluster.worker("job"), "waiting")

    def audit(pods):
        result = run(cluster, "audit", "-o", "json")
        found = json.loads(result.stdout)
        exposed = {each["pod"]: (each["cause"], len(each["gpus"])) for each in found["exposed"]}
        return found["inspected"] == pods and not found["unseen"] and (result.returncode, exposed)

    assert wait_for(lambda: audit(2), "both pods to be inspected") == (0, {})
    cluster.create("pods", pod("image-env", container("cue()")))
    cluster.create("pods", pod("privileged", container("cue()", gpus=1, **PRIVILEGED)))
    wanted = {"image-env": ("ImageRequestsAllGPUs", 8), "privileged": ("PrivilegedContainer", 7)}
    wait_for(lambda: audit(4) == (2, wanted), f"the audit to list {wanted}", 40)
    assert cluster.list("gpuleaks") == []


def test_doctor_passes_and_then_top_and_leaks_show_a_leak(cluster):
    doctor = [*map(str, cluster.command), "gpufence", "doctor"]
    wait_for(lambda: subprocess.run(doctor).returncode == 0, "doctor to pass", 40)
    cluster.create("pods", pod("stray", container(STRAY)))
    cause = cluster.leak("stray")["cause"]
    cluster.on_gpu("stray")
    top = run(cluster, "top")
    assert (top.returncode, f"{cluster.namespace}/stray (not its GPU)" in top.stdout) == (2, True)
    assert cause in run(cluster, "leaks").stdout


def test_logs_follows_a_job_from_the_queue_to_its_end_and_explain_tells_it(cluster):
    script = "print('rank', os.environ['RANK']); time.sleep(1); print('x' * 100000); print('bye', end='')"
    cluster.create("trainingjobs", training_job("job", container(script), workers=2, suspend=True))
    with subprocess.Popen(words(cluster, "logs", "job", "-f"), stdout=-1, stderr=-1, text=True) as following:
        try:
            assert "Waiting" in following.stderr.readline()
            cluster.patch("trainingjobs", "job", {"spec": {"suspend": False}})
            out, err = following.communicate(timeout=90)
        finally:
            following.kill()
    status = cluster.status("job")
    assert (following.returncode, err, status["phase"]) == (0, "", "Succeeded")
    for rank in range(2):
        own = [line.partition("] ")[2] for line in out.splitlines() if line.startswith(f"[worker {rank}] ")]
        assert (own[0], "".join(own[1:-1]), own[-1]) == (f"rank {rank}", "x" * 100000, "bye")
    assert run(cluster, "logs", "job", "-c", "gpufence-sidecar").returncode == 0
    told = run(cluster, "explain", "job").stdout
    assert all(worker["gpus"][0][:12] in told for worker in status["workers"])
