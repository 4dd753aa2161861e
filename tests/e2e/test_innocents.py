"""Under Kill, none of these is harmed or blamed."""

import pytest

from gpusim.hardware import GPUS
from kit.manifests import PRIVILEGED, container, env, pod, training_job
from kit.scripts import OWNER, raw_context
from sandbox.shell import wait_for


@pytest.fixture(autouse=True)
def nobody_is_blamed(strict):
    yield
    assert strict.list("gpuleaks") == []
    statuses = [each for pod in strict.list("pods") for each in pod["status"].get("containerStatuses", [])]
    assert all(each["state"].get("terminated", {}).get("exitCode") != 137 for each in statuses)


def processes(cluster, index):
    return cluster.gpu_node()["gpus"][index]["processes"]


def test_every_rank_opens_a_context_on_the_workers_first_gpu(strict):
    rank = "import cuda, sys, time; cuda.use(0, 0); cuda.use(int(sys.argv[1])); time.sleep(600)"
    script = f"ranks = [subprocess.Popen(['python3', '-c', {rank!r}, str(n)]) for n in range(3)]; cue()"
    strict.create("trainingjobs", training_job("ranks", container(script, **PRIVILEGED), gpus={"perWorker": 3}))
    name = strict.worker("ranks")
    wait_for(lambda: len(strict.on_gpu(name)) == 5, "all five contexts")
    strict.cue(name)
    strict.until("ranks", phase="Succeeded", verdict="Clean")


def test_a_pod_that_only_looks_at_the_gpus_is_clean(strict):
    look = """
        import cuda, ctypes
        ctypes.CDLL('libnvidia-ml.so.1').nvmlInitWithFlags(0)
        print(len(cuda.devices()), 'cards'); cue()
    """
    strict.create("pods", pod("curious", container(look, **PRIVILEGED)))
    strict.create("pods", pod("owner", container(OWNER, gpus=1)))
    strict.says("curious", "8 cards")
    strict.on_gpu("owner")
    strict.cue("curious")
    strict.verdict_until("curious", "Clean", final=True)


def test_an_init_container_may_use_the_gpus_it_asked_for(strict):
    both = "import cuda; cuda.use(0); cuda.use(1); time.sleep(3)"
    warm_up = [container(both, name="warm-up", gpus=2)]
    strict.create("pods", pod("with-gpu", container(OWNER, gpus=1), initContainers=warm_up))
    strict.create("pods", pod("without", container("cue()"), initContainers=warm_up))
    strict.create(
        "trainingjobs", training_job("job", container("import cuda; cuda.use(0)"), pod={"initContainers": warm_up})
    )
    strict.verdict_until("without", "Unverified", reason="InitContainer")
    strict.says("with-gpu", "holding")
    strict.says("without", "waiting")
    for name in ("with-gpu", "without"):
        strict.verdict_until(name, "Clean")
    strict.until("job", phase="Succeeded", verdict="Clean")


def test_a_host_process_is_shown_and_spared(strict):
    script = "import glob, os, time\n" + raw_context(2, lists=2) + "time.sleep(4)"
    start = (
        "import subprocess, sys; print(subprocess.Popen([sys.executable, '-c', sys.argv[1]], stdout=-3, stderr=-3).pid)"
    )
    pid = strict.on_node(start, script)
    (shown,) = wait_for(lambda: processes(strict, 2), "the process to be shown")
    assert (shown["pid"], shown["kind"], shown["foreign"]) == (pid, "Host", False)
    wait_for(lambda: not processes(strict, 2), "it to end")
    (life,) = (each for each in strict.sandbox.journal() if each["identities"][0][1] == pid)
    assert life["closed"] - life["listed"] > 3.5


def test_an_exempt_namespace_is_spared_whatever_its_label(strict):
    system = strict.within("kube-system")
    strict.patch("namespaces", "kube-system", {"metadata": {"labels": {"gpufence.dev/enforce": "Kill"}}})
    system.create("pods", pod("validator", container(OWNER)))
    try:
        wait_for(lambda: "holding" in system.logs("validator"), "the validator to allocate")

        def shown():
            return [each for each in strict.gpu_node()["pods"] if each["pod"] == "kube-system/validator"]

        (verdict,) = wait_for(shown, "its verdict")
        assert (verdict["verdict"], verdict["reason"]) == ("Unverified", "Ignored")
        assert system.get("pods", "validator")["status"]["phase"] in ("Pending", "Running")
        assert system.list("gpuleaks") == []
    finally:
        system.kubectl("delete", "pod", "validator")
        strict.patch("namespaces", "kube-system", {"metadata": {"labels": {"gpufence.dev/enforce": None}}})


def test_a_dead_pid_never_seen_alive_is_orphaned_memory(strict, simulate):
    strict.create("pods", pod("bystander", container("cue()")))
    strict.create("pods", pod("holder", container("import cuda; cuda.devices(); cue()", **PRIVILEGED)))
    strict.says("holder", "waiting")
    simulate(faults={"5": {"phantom_pid": 4000000}})
    strict.verdict_until("holder", "Unverified", reason="OrphanedContext")
    strict.verdict_until("bystander", "Clean")
    assert [each["kind"] for each in processes(strict, 5)] == ["Orphan"]
    assert GPUS[5]["uuid"] in strict.gpu_node()["alerts"][0]


def test_a_listed_pid_that_an_innocent_process_has_since_got_is_orphaned_memory(strict, simulate):
    strict.create(
        "pods",
        pod("heir", container("print('pid', os.getpid()); cue()", **env(NVIDIA_VISIBLE_DEVICES="void")), hostPID=True),
    )
    pid = int(strict.says("heir", "waiting").split()[1])
    with strict.agent_stopped():
        simulate(faults={"5": {"phantom_pid": pid}})
    wait_for(lambda: [each["kind"] for each in processes(strict, 5)] == ["Orphan"], "the orphan to be shown")
    strict.verdict_until("heir", "Clean")


@pytest.mark.parametrize("pid", [0, 4294967295])
def test_an_impossible_pid_voids_the_sample(strict, simulate, pid):
    strict.create("pods", pod("owner", container(OWNER, gpus=1)))
    strict.verdict_until("owner", "Clean")
    simulate(faults={"1": {"phantom_pid": pid}})
    strict.verdict_until("owner", "Unverified", reason="GPUUnreadable")
    simulate()
    strict.verdict_until("owner", "Clean")


def test_a_force_deleted_pods_process_is_not_charged_to_its_namesake(strict):
    stubborn = "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n" + OWNER
    strict.create("pods", pod("same", container(stubborn, gpus=8), terminationGracePeriodSeconds=30))
    strict.on_gpu("same")
    strict.delete("pods", "same", grace=0)
    strict.create("pods", pod("same", container(OWNER, gpus=1)))
    strict.says("same", "holding")
    assert len(strict.verdict_until("same", "Clean")["gpus"]) == 1


def test_a_kubelet_restart_is_not_read_as_having_no_gpus(strict):
    churn = "import cuda, time; cuda.use(0); time.sleep(0.1)"
    script = f"while not os.path.exists('/dev/shm/end'): subprocess.run(['python3', '-c', {churn!r}], check=True)"
    strict.create("pods", pod("busy", container(script, gpus=1)))
    strict.on_gpu("busy")
    before = len(strict.sandbox.journal())
    strict.sandbox.node.restart_kubelet()
    wait_for(lambda: len(strict.sandbox.journal()) > before + 20, "20 more contexts")
    wait_for(lambda: strict.kubectl("exec", "busy", "--", "touch", "/dev/shm/end").returncode == 0, "the kubelet")
    strict.verdict_until("busy", "Clean", final=True)
    strict.sandbox.wait_for_devices()
