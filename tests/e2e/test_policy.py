"""The admin's settings take effect in running pods."""

from kit.manifests import PRIVILEGED, container, pod, training_job
from kit.scripts import LEAK_ON_CUE, STRAY
from sandbox.shell import wait_for


def mode_in_pod(cluster, name, mode):
    read = ("exec", name, "--", "cat", "/etc/gpufence/mode")
    wait_for(lambda: cluster.kubectl(*read).stdout == mode, f"the sidecar to be told {mode}")


def test_other_pods_are_reported_by_default_and_cannot_exempt_themselves(cluster):
    own_say = {"gpufence.dev/mode": "Ignore", "gpufence.dev/enforce": "Ignore"}
    stray = pod("stray", container(STRAY))
    stray["metadata"] |= {"labels": own_say, "annotations": own_say}
    cluster.create("pods", stray)
    cluster.says("stray", "allocated")
    assert "unconfirmed" not in cluster.leak("stray", action="Reported")
    cluster.verdict_until("stray", "Leaking")
    cluster.enforce("KILL")
    cluster.leak("stray", action="Killed")


def test_leaking_sticks_after_the_leak_ends_and_the_agent_restarts(cluster):
    cluster.create(
        "pods", pod("once", container("import cuda; cuda.use(0); cuda.call('cuDevicePrimaryCtxRelease_v2', 0); cue()"))
    )
    cluster.leak("once")
    cluster.says("once", "waiting")
    cluster.restart_agent()
    cluster.node_until("Verifying")
    assert cluster.verdict("once")["verdict"] == "Leaking"


def test_dry_run_reaches_running_sidecars_and_the_running_agent(cluster, install):
    cluster.create("trainingjobs", training_job("leaker", container(LEAK_ON_CUE, **PRIVILEGED)))
    name, agent = cluster.worker("leaker"), cluster.agent_pod()["metadata"]["uid"]
    cluster.says(name, "waiting for go")
    install({"enforcement": {"dryRun": True}})
    mode_in_pod(cluster, name, "DryRun")
    cluster.cue(name)
    cluster.says(name, "allocated")
    cluster.says(name, "WouldKill: PID", "gpufence-sidecar")
    cluster.leak(name, action="WouldKill")
    cluster.until("leaker", phase="Running", verdict="Leaking")
    install({})
    cluster.until("leaker", phase="Failed", reason="GPULeak")
    assert cluster.agent_pod()["metadata"]["uid"] == agent


def test_an_ignored_job_runs_on_and_is_never_called_clean(cluster):
    cluster.enforce("ignore")
    cluster.create("trainingjobs", training_job("leaker", container(LEAK_ON_CUE, **PRIVILEGED)))
    name = cluster.worker("leaker")
    cluster.cue(name)
    cluster.on_gpu(name)
    cluster.cue(name, "end")
    (worker,) = cluster.until("leaker", phase="Succeeded", verdict="Unverified")["workers"]
    assert worker["verdictReason"] == "Ignored"
    assert cluster.list("gpuleaks") == []


def test_a_pod_cannot_widen_its_assignment_through_its_annotations(cluster):
    cluster.create("trainingjobs", training_job("leaker", container(LEAK_ON_CUE, **PRIVILEGED)))
    name = cluster.worker("leaker")
    target = "GPU-" + cluster.says(name, "waiting for go").split()[2]
    with cluster.agent_stopped():
        told = cluster.get("pods", name)["metadata"]["annotations"]["gpufence.dev/assignment"]
        forged = told.replace('"devices": [', f'"devices": ["{target}", ')
        cluster.patch("pods", name, {"metadata": {"annotations": {"gpufence.dev/assignment": forged}}})
        wait_for(
            lambda: target in cluster.kubectl("exec", name, "--", "cat", "/etc/gpufence/assignment").stdout, "the edit"
        )
        cluster.cue(name)
        cluster.until("leaker", phase="Failed", reason="GPULeak")
