"""When gpufence cannot see, it says so, and keeps watching what it can."""

import signal
import time

import pytest

from gpusim.hardware import GPUS
from kit import outage
from kit.manifests import PRIVILEGED, container, env, pod, training_job
from kit.scripts import LEAK_ON_CUE, OWNER, STRAY
from sandbox.shell import wait_for

GPU_IS_LOST = 15
HOLDERS = """
import glob, json, os
def names():
    for link in glob.glob('/proc/[0-9]*/fd/*'):
        try:
            if os.readlink(link).startswith('/dev/nvidia'):
                yield open(f'/proc/{link.split("/")[2]}/cmdline').read()
        except OSError:
            pass
print(json.dumps([each for each in set(names()) if 'gpufence' in each]))
"""


def restarts(cluster):
    return cluster.agent_pod()["status"]["containerStatuses"][0]["restartCount"]


@pytest.mark.parametrize(
    ("fault", "reason"), [({"error": GPU_IS_LOST}, "GPUUnreadable"), ({"delay_ms": 600000}, "StaleSample")]
)
def test_one_bad_gpu_expires_clean_verdicts_and_the_others_are_still_enforced(strict, simulate, fault, reason):
    strict.create("pods", pod("bystander", container("cue()")))
    aimed = "import cuda; cuda.devices(); cue()\n" + STRAY
    strict.create("pods", pod("stray", container(aimed, **env(CUDA_VISIBLE_DEVICES=GPUS[6]["uuid"]))))
    strict.says("stray", "waiting")
    strict.verdict_until("bystander", "Clean")
    simulate(faults={"0": fault})
    strict.verdict_until("bystander", "Unverified", reason=reason)
    health = [reason] + ["Healthy"] * 7
    wait_for(lambda: [gpu["health"] for gpu in strict.gpu_node()["gpus"]] == health, f"the GPUs to be {health}")
    strict.cue("stray")
    strict.leak("stray", action="Killed", gpu=GPUS[6]["uuid"])
    simulate()
    strict.verdict_until("bystander", "Clean")


def test_an_nvml_crash_takes_neither_the_agent_nor_the_job(cluster, simulate):
    cluster.create("trainingjobs", training_job("job", container(OWNER)))
    cluster.until("job", phase="Running", verdict="Clean")
    before = restarts(cluster)
    simulate(faults={"3": {"crash": 1}, "4": {"crash": 1}})
    cluster.node_until("NVMLUnavailable")
    cluster.until("job", phase="Running", verdict="Unverified")
    simulate()
    cluster.until("job", phase="Running", verdict="Clean")
    assert restarts(cluster) == before


def test_a_new_agent_is_ready_only_once_it_has_reported_what_nvml_says(cluster, simulate):
    simulate(faults={gpu["index"]: {"delay_ms": 400} for gpu in GPUS})
    cluster.restart_agent()
    report = cluster.gpu_node()
    assert report["state"] != "AgentUnavailable"
    assert any(gpu["uuid"] for gpu in report["gpus"])


def test_the_image_decodes_the_kubelets_answers_in_c(cluster):
    which = "from google.protobuf.internal import api_implementation; print(api_implementation.Type())"
    assert cluster.system.kubectl("exec", "ds/gpufence-agent", "--", "python3", "-c", which).stdout == "upb\n"


def test_the_agent_exits_when_its_devices_are_revoked_for_good(cluster, simulate):
    before = restarts(cluster)
    simulate(revoked_before_ns=time.time_ns())
    assert "Unknown Error" in cluster.node_until("GPUUnreadable")["message"]
    wait_for(lambda: restarts(cluster) == before + 1, "the agent to be recreated")
    cluster.node_until("Verifying")


@pytest.mark.parametrize(
    ("label", "value"), [("gpufence.dev/pause", "true"), ("nvidia.com/gpu.deploy.client", "paused-for-driver-upgrade")]
)
def test_a_node_label_makes_the_agent_and_the_sidecars_let_go_of_the_gpus(cluster, label, value):
    cluster.create("trainingjobs", training_job("job", container(LEAK_ON_CUE, **PRIVILEGED)))
    cluster.until("job", phase="Running", verdict="Clean")
    wait_for(lambda: len(cluster.on_node(HOLDERS)) == 2, "both to verify")
    cluster.label_node({label: value})
    try:
        assert cluster.until("job", verdict="Unverified")["workers"][0]["verdictReason"] == "Paused"
        wait_for(lambda: cluster.on_node(HOLDERS) == [], "the device files to be closed")
    finally:
        cluster.label_node({label: None})
    cluster.until("job", verdict="Clean")
    wait_for(lambda: len(cluster.on_node(HOLDERS)) == 2, "both to verify again")
    cluster.cue(cluster.worker("job"))
    cluster.until("job", phase="Failed", reason="GPULeak")


def test_an_agent_without_the_host_pid_namespace_calls_nothing_clean(strict):
    def host_pid(value):
        strict.system.patch("daemonsets", "gpufence-agent", {"spec": {"template": {"spec": {"hostPID": value}}}})

    host_pid(False)
    try:
        assert "PID namespace" in strict.node_until("NoHostPID")["message"]
        strict.create("pods", pod("stray", container(STRAY)))
        strict.says("stray", "allocated")
        strict.verdict_until("stray", "Unverified", reason="NoHostPID")
    finally:
        host_pid(True)
    strict.leak("stray", action="Killed")


def test_verdicts_expire_when_the_agent_goes_silent(cluster):
    cluster.create("trainingjobs", training_job("job", container(OWNER)))
    cluster.until("job", phase="Running", verdict="Clean")
    assert cluster.signal(signal.SIGSTOP, "bin/gpufence agent")
    try:
        assert cluster.until("job", verdict="Unverified")["workers"][0]["verdictReason"] == "AgentUnavailable"
        cluster.verdict_until(cluster.worker("job"), "Unverified", reason="AgentUnavailable")
    finally:
        cluster.signal(signal.SIGCONT, "bin/gpufence agent")
    cluster.until("job", verdict="Clean")


def test_leaks_are_killed_while_the_api_server_is_down_and_recorded_though_the_agent_restarted(strict):
    if strict.sandbox.node.name != "local":
        pytest.skip("only the local sandbox can hold its API server down")
    assert len(outage.leak_during(strict, seconds=0)) == 2
