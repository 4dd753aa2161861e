"""Jobs start and end properly on a real kubelet."""

from kit.manifests import PRIVILEGED, container, training_job
from sandbox.shell import wait_for

MEET = """
import socket
address = os.environ['MASTER_ADDR'], int(os.environ['MASTER_PORT'])
if os.environ['RANK'] == '0':
    print('met', socket.create_server(('', address[1])).accept()[0].recv(99).decode())
else:
    while True:
        try:
            socket.create_connection(address, 1).send(b'rank 1')
            break
        except OSError:
            time.sleep(0.2)
"""
ATTEMPT = {
    "env": [{"name": "ATTEMPT", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['gpufence.dev/attempt']"}}}]
}
WAITING = "waiting for go\n"


def crash_worker_one(cluster):
    cluster.says(cluster.worker("gang", 0), WAITING)
    cluster.cue(cluster.worker("gang", 1))


def test_one_crash_restarts_the_whole_gang_under_the_same_host_names_and_keeps_the_logs(cluster):
    script = f"""
print('attempt', os.environ['ATTEMPT'], 'on', os.uname().nodename)
if os.environ['ATTEMPT'] == '1':
    cue()
    sys.exit(3)
{MEET}"""
    cluster.create("trainingjobs", training_job("gang", container(script, **ATTEMPT), workers=2, maxRestarts=1))
    crash_worker_one(cluster)
    cluster.until("gang", phase="Succeeded", attempt=2, restarts=1, verdict="Clean", timeout=90)
    logs = {n: [cluster.logs(pod["metadata"]["name"]) for pod in cluster.workers("gang", n)] for n in (1, 2)}
    assert logs[1] == [f"attempt 1 on gang-{index}\n{WAITING}" for index in range(2)]
    assert logs[2] == ["attempt 2 on gang-0\nmet rank 1\n", "attempt 2 on gang-1\n"]
    cluster.delete("trainingjobs", "gang")
    wait_for(
        lambda: not cluster.list("pods") + cluster.list("jobs") + cluster.list("services"), "everything to be deleted"
    )


def test_a_crash_with_no_restart_left_fails_the_job_and_names_the_worker(cluster):
    cluster.create("trainingjobs", training_job("gang", container("cue(); sys.exit(3)"), workers=2))
    crash_worker_one(cluster)
    status = cluster.until("gang", phase="Failed", reason="WorkerFailed")
    assert status["message"].startswith(f"worker 1 (pod {cluster.worker('gang', 1)}) exited with code 3")
    assert cluster.all_logs("gang") == [WAITING, WAITING]
    assert [pod["status"]["phase"] for pod in cluster.workers("gang")] == ["Failed", "Failed"]


def test_an_eviction_spends_no_restart_even_if_the_trainer_exits_with_zero(cluster):
    script = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))\nif os.environ['ATTEMPT'] == '1': cue()"
    cluster.create("trainingjobs", training_job("spot", container(script, **ATTEMPT)))
    name = cluster.worker("spot")
    cluster.says(name, "waiting")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    cluster.text("POST", cluster.url("pods", f"{name}/eviction"), eviction)
    cluster.until("spot", phase="Succeeded", attempt=2, restarts=0, requeues=1)


def test_a_job_ends_with_its_trainer_and_slow_init_containers_cause_no_start_timeout(cluster):
    shm = "print(os.statvfs('/dev/shm').f_blocks * os.statvfs('/dev/shm').f_frsize > 64 << 20)"
    download = [container("time.sleep(5)", name="download")]
    proxy = container("time.sleep(600)", name="proxy")
    cluster.create(
        "trainingjobs",
        training_job("meshed", proxy, container(shm), pod={"initContainers": download}, startTimeoutSeconds=3),
    )
    cluster.until("meshed", phase="Succeeded", attempt=1, verdict="Clean")
    assert cluster.all_logs("meshed") == ["True\n"]


def test_a_name_unfit_for_dns_and_a_pasted_template_work(cluster):
    pasted = {
        "hostNetwork": True,
        "restartPolicy": "OnFailure",
        "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}],
    }
    trainer = container("print(sys.argv[1])\n" + MEET, gpus=1, args=["rank=$(RANK)"], **PRIVILEGED)
    trainer["volumeMounts"] = [{"name": "shm", "mountPath": "/dev/shm"}]
    cluster.create("trainingjobs", training_job("7b-llama-3.1", trainer, workers=2, pod=pasted))
    cluster.until("7b-llama-3.1", phase="Succeeded", verdict="Clean")
    assert cluster.all_logs("7b-llama-3.1") == ["rank=0\nmet rank 1\n", "rank=1\n"]


def test_two_gangs_that_each_need_most_of_the_node_run_one_after_the_other(cluster):
    for name in ("first", "second"):
        cluster.create(
            "trainingjobs",
            training_job(name, container("cue()" if name == "first" else "pass"), workers=3, gpus={"perWorker": 2}),
        )
        cluster.until(name, attempt=1) if name == "first" else cluster.until(name, reason="WaitingForRoom")
    assert (
        cluster.status("second")["message"]
        == "needs room for 3 workers with 2 GPUs each; there is room for 1; 1st in line"
    )
    assert cluster.workers("second") == []
    for index in range(3):
        cluster.cue(cluster.worker("first", index))
    for name in ("first", "second"):
        cluster.until(name, phase="Succeeded", attempt=1)


def test_running_out_of_host_memory_and_a_missing_image_are_named(cluster):
    hog = container("data = b'x' * (200 << 20)", resources={"limits": {"memory": "64Mi"}})
    cluster.create("trainingjobs", training_job("hog", hog))
    cluster.create("trainingjobs", training_job("typo", container(image="localhost/absent:1", imagePullPolicy="Never")))
    cluster.until("hog", phase="Failed", reason="OutOfMemory")
    cluster.until("typo", phase="Starting", reason="ErrImageNeverPull")
