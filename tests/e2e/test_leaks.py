"""Leaks are caught, by either verifier, and leave a record."""

from gpusim.hardware import GPUS
from kit.manifests import PRIVILEGED, RESTRICTED, container, env, pod, pod_spec, training_job
from kit.nesting import create_with_deep_managed_fields
from kit.scripts import FOREIGN, GRAB_ALL, LEAK, LEAK_ON_CUE, OWNER, STRAY, raw_context
from sandbox.shell import wait_for

SIDECAR = "gpufence-sidecar"


def exit_code(cluster, name):
    return cluster.pod_until(name, "Succeeded", "Failed")["status"]["containerStatuses"][0]["state"]["terminated"][
        "exitCode"
    ]


def test_the_sidecar_kills_with_the_agent_stopped(cluster):
    cluster.create("trainingjobs", training_job("root", container(LEAK_ON_CUE, **PRIVILEGED)))
    as_user = {"securityContext": {"privileged": True, "runAsUser": 1000}}
    cluster.create("trainingjobs", training_job("user", container(LEAK_ON_CUE, **as_user)))
    # As an image with a USER line does, this one runs as a user that the pod spec does not declare.
    cluster.create("trainingjobs", training_job("image", container(LEAK_ON_CUE, **PRIVILEGED) | {"command": [
        "setpriv", "--reuid=1234", "--regid=1234", "--clear-groups", *container(LEAK_ON_CUE)["command"]]}))  # fmt: skip
    pods = {job: cluster.worker(job) for job in ("root", "user", "image")}
    for name in pods.values():
        cluster.says(name, "waiting for go")
    with cluster.agent_stopped():
        for name in pods.values():
            cluster.cue(name)
        for job, name in pods.items():
            cluster.until(job, phase="Failed", reason="GPULeak", verdict="Leaking")
            leak = cluster.leak(name, action="Killed", detectedBy="Sidecar")
            assert f"aiming at {leak['gpu'][4:]}" in cluster.logs(name)


def test_the_agent_kills_when_the_sidecar_only_gates(cluster):
    cluster.create(
        "trainingjobs", training_job("leaker", container(LEAK, **PRIVILEGED), sidecar="GateOnly", maxRestarts=3)
    )
    status = cluster.until("leaker", phase="Failed", reason="GPULeak", restarts=0)
    name = cluster.worker("leaker")
    leak = cluster.leak(name, action="Killed", detectedBy="Agent", cause="MaskOverridden", container="trainer")
    assert leak["workload"] == {"kind": "TrainingJob", "name": "leaker"}
    assert leak["assignedGPUs"] == status["workers"][0]["gpus"]
    assert leak["gpu"] not in leak["assignedGPUs"]
    assert exit_code(cluster, name) == 137
    assert "activeDeadlineSeconds" not in cluster.get("pods", name)["spec"]
    assert f"aiming at {leak['gpu'][4:]}" in cluster.logs(name)
    assert "shareProcessNamespace" not in cluster.get("pods", name)["spec"]
    (event,) = cluster.event(name, "GPULeak")
    assert event["message"].startswith("Killed: ")


def test_both_verifiers_leave_one_record_and_the_neighbour_untouched(cluster):
    cluster.create("trainingjobs", training_job("neighbour", container(OWNER), gpus={"perWorker": 5}))
    cluster.on_gpu(cluster.worker("neighbour"))
    jobs = [f"leaker-{n}" for n in range(3)]
    for job in jobs:
        cluster.create("trainingjobs", training_job(job, container(LEAK, **PRIVILEGED)))
    for job in jobs:
        cluster.until(job, phase="Failed", reason="GPULeak")
        cluster.pod_until(cluster.worker(job), "Failed")
    cluster.cue(cluster.worker("neighbour"), "end")
    cluster.until("neighbour", phase="Succeeded", verdict="Clean")
    leaks = [each["spec"] for each in cluster.list("gpuleaks")]
    assert [(each["workload"]["name"], each["action"], each["count"]) for each in leaks] == [
        (j, "Killed", 1) for j in jobs
    ]
    assert "neighbour" not in str(leaks)


def test_a_kill_fails_the_pod_even_behind_a_pipe_and_takes_its_other_containers(strict):
    script = container(f"cue()\n{STRAY}")["command"][-1]
    piped = container() | {"command": ["sh", "-c", 'python3 -uc "$0" | cat; exit 0', script]}
    strict.create("pods", pod("piped", piped, container("print('up'); time.sleep(600)", name="uploader")))
    strict.says("piped", "up", "uploader")
    strict.cue("piped")
    statuses = strict.pod_until("piped", "Failed", "Succeeded")["status"]["containerStatuses"]
    assert [each["state"]["terminated"]["exitCode"] for each in statuses] == [137, 137]


def test_each_way_to_a_foreign_gpu_is_killed_and_its_cause_named(strict):
    idle = "import cuda; cuda.use(0, 0); time.sleep(600)"
    secret = env(NVIDIA_VISIBLE_DEVICES="all", CUDA_DEVICE_ORDER="PCI_BUS_ID", TOKEN="hunter2")
    cases = {
        "no-gpu": (container(STRAY), "ImageRequestsAllGPUs"),
        "zero-gpus": (container(STRAY, resources={"limits": {"nvidia.com/gpu": 0}}), "ImageRequestsAllGPUs"),
        "idle": (container(idle), "ImageRequestsAllGPUs"),
        "pod-spec": (container(GRAB_ALL + "time.sleep(600)", gpus=1, **secret), "PodSetsVisibleDevices"),
        "privileged": (container(GRAB_ALL + "time.sleep(600)", gpus=1, **PRIVILEGED), "PrivilegedContainer"),
        "egl": (container(raw_context(3, lists=2) + "time.sleep(600)", **PRIVILEGED), "GraphicsIgnoresMask"),
        "two-lists": (container(raw_context(4, lists=3) + "time.sleep(600)"), "ImageRequestsAllGPUs"),
        "non-root": (container(STRAY, securityContext=RESTRICTED), "ImageRequestsAllGPUs"),
    }
    for name, (each, _) in cases.items():
        strict.create("pods", pod(name, each))
    for name, (_, cause) in cases.items():
        assert strict.leak(name, action="Killed", count=1)["cause"] == cause
        assert exit_code(strict, name) == 137
    assert strict.leak("egl")["gpu"] == GPUS[3]["uuid"]
    assert "hunter2" not in str(strict.list("gpuleaks"))
    assert "time.sleep" not in str(strict.list("gpuleaks"))


def test_a_pod_that_is_nested_too_deeply_for_python_is_killed_like_any_other(strict):
    restarts = strict.agent_pod()["status"]["containerStatuses"][0]["restartCount"]
    create_with_deep_managed_fields(strict, "pods", pod("deep", container(STRAY)))
    try:
        strict.leak("deep", action="Killed", cause="ImageRequestsAllGPUs")
    finally:
        strict.delete("pods", "deep", grace=0)  # The tests' own client cannot list it.
    assert strict.agent_pod()["status"]["containerStatuses"][0]["restartCount"] == restarts


def test_a_script_that_rewrites_its_mask_is_judged_by_use_alone(cluster):
    inside = "os.environ['CUDA_VISIBLE_DEVICES'] = os.environ['GPUFENCE_GPU_UUIDS'].split(',')[1]\n" + OWNER
    cluster.create("trainingjobs", training_job("inside", container(inside, **PRIVILEGED), gpus={"perWorker": 2}))
    cluster.create("trainingjobs", training_job("outside", container(LEAK, **PRIVILEGED)))
    cluster.on_gpu(cluster.worker("inside"))
    cluster.cue(cluster.worker("inside"), "end")
    cluster.until("inside", phase="Succeeded", verdict="Clean")
    cluster.until("outside", phase="Failed", reason="GPULeak")


def test_a_leaker_that_forked_and_exited_loses_its_child_when_kill_is_turned_on(cluster):
    parent = "import cuda, os, time; cuda.use(0); time.sleep(1); os.fork() or time.sleep(600)"
    cluster.create(
        "pods", pod("forker", container(f"subprocess.run(['python3', '-c', {parent!r}]); print('orphaned'); cue()"))
    )
    cluster.says("forker", "orphaned")
    leak = cluster.leak("forker", action="Reported")
    assert [each["pid"] for each in cluster.on_gpu("forker")] == [leak["process"]["pid"]]
    cluster.enforce("kill")
    cluster.leak("forker", action="Killed", count=1)
    assert exit_code(cluster, "forker") == 137
    wait_for(lambda: not any(gpu["processes"] for gpu in cluster.gpu_node()["gpus"]), "the memory to be freed")


def test_a_deployment_that_leaks_at_every_start_has_one_pod_and_one_record(strict):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec(container(STRAY))}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    strict.create("deployments", {"metadata": {"name": "web"}, "spec": spec})
    (first,) = wait_for(lambda: strict.list("pods"), "its pod")
    leak = strict.leak(first["metadata"]["name"], action="Killed", count=2)
    assert leak["workload"] == {"kind": "Deployment", "name": "web"}
    assert len(strict.list("pods")) == len(strict.list("gpuleaks")) == 1


def test_a_hostile_process_name_stays_text_and_watch_shows_the_leak(cluster):
    rename = "open('/proc/self/comm', 'wb').write(b'[red]\\x1b[2J) \\xff x')\n"
    cluster.create("pods", pod("odd", container(rename + STRAY)))
    assert cluster.leak("odd", action="Reported")["process"]["name"] == "[red]\ufffd[2J) \ufffd x"
    cluster.enforce("Report")
    cluster.verdict_until("odd", "Leaking")
    view = cluster.system.kubectl("exec", "ds/gpufence-agent", "--", "gpufence", "watch", "--once")
    (line,) = (each for each in view.stdout.splitlines() if "[red]" in each)
    assert f"{cluster.namespace}/odd" in line
    assert "Leaking, not its GPU" in line
    assert "\x1b" not in view.stdout
    assert view.returncode == 2


def test_a_sidecars_report_survives_its_restart(cluster):
    cluster.enforce("Report")
    script = f"""{FOREIGN}
cue(); cuda.use(foreign); cuda.call('cuDevicePrimaryCtxRelease_v2', foreign); cue('kill')
for path in glob.glob('/proc/[0-9]*/comm'):
    if os.path.exists(path) and open(path).read().startswith('gpufence'):
        os.kill(int(path.split('/')[2]), 9)
        break
cue('end')"""
    cluster.create("trainingjobs", training_job("sly", container(script, **PRIVILEGED)))
    name = cluster.worker("sly")
    cluster.says(name, "waiting for go")
    with cluster.agent_stopped():
        cluster.cue(name)
        cluster.says(name, "Reported: PID", SIDECAR)
        cluster.cue(name, "kill")

        def restarted():
            (sidecar,) = cluster.get("pods", name)["status"]["initContainerStatuses"]
            return sidecar["restartCount"] == 1 and sidecar["started"]

        wait_for(restarted, "the sidecar to restart")
        cluster.cue(name, "end")
        cluster.until("sly", phase="Succeeded", verdict="Leaking")
        cluster.leak(name, action="Reported", detectedBy="Sidecar")
