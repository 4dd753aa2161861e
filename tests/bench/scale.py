"""The operator against a real API server, scheduler and Job controller, with nodes that have no kubelet."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from bench import usage
from bench.figures import Figure, ms, p99, show
from kit.control_plane import control_plane, stop
from kit.manifests import GPU, container, env, node, pod, pod_spec, training_job
from sandbox.shell import step, wait_for

SETTINGS = env(**{f"SETTING_{n}": f"value-{n}" for n in range(10)})
IDLE_SECONDS = 30


def trainer(gpus):
    return container(resources={"limits": {GPU: gpus}, "requests": {"cpu": "1", "memory": "4Gi"}}, **SETTINGS)


def create_all(kube, plural, bodies):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda body: kube.create(plural, body), bodies))


def time_until_bound(kube, count, act):
    events, bound = kube.watch("pods", fieldSelector="spec.nodeName!="), set()
    began = time.monotonic()
    threading.Thread(target=act).start()
    while len(bound) < count:
        bound.add(next(events)["object"]["metadata"]["uid"])
    events.close()
    return time.monotonic() - began


def cpu_once_idle(pid):
    before = -1
    while (spent := usage.cpu_seconds(pid)) - before > 0.02:
        before = spent
        time.sleep(2)
    return spent


def cpu_to_list(kube):
    began = time.process_time()
    for plural in ("nodes", "pods", "jobs", "trainingjobs"):
        position = {}
        while token := json.loads(kube.text("GET", kube.url(plural), limit=500, **position))["metadata"].get(
            "continue"
        ):
            position = {"continue": token}
    return time.process_time() - began


def start_up(nodes):
    """A full cluster: TrainingJobs hold an eighth of its GPUs and other pods the rest. Most jobs wait."""
    with control_plane() as plane, step(f"Starting the operator with {nodes} nodes"):
        kube = plane.kube.new_namespace()
        create_all(kube, "nodes", [node(f"node-{n}") for n in range(nodes)])
        others = (
            pod(f"other-{n}", trainer(int(n < 7 * nodes)), nodeName=f"node-{n % nodes}") for n in range(9 * nodes)
        )
        create_all(kube, "pods", others)
        plane.start_operator()
        create_all(kube, "trainingjobs", [training_job(f"job-{n}", trainer(1), workers=4) for n in range(2 * nodes)])
        wait_for(lambda: len(kube.list("pods", "gpufence.dev/job", "spec.nodeName!=")) == nodes, "the workers", 600, 3)
        cpu_once_idle(plane.operator.pid)
        plane.restart_operator()
        cpu, memory = cpu_once_idle(plane.operator.pid), usage.mebibytes(plane.operator.pid, "VmHWM")
        assert all(job["status"]["phase"] in ("Queued", "Starting") for job in kube.list("trainingjobs"))
        writes = plane.writes()
        time.sleep(IDLE_SECONDS)
        return cpu, memory, plane.writes() - writes, cpu_to_list(plane.kube), failover(plane)


def failover(plane):
    leader = plane.operator
    plane.start_operator("standby")
    time.sleep(3)
    stop(leader)
    began = time.monotonic()
    wait_for(lambda: "\ngpufence_operator_leader 1" in plane.operator_metrics(), "the standby to lead")
    return time.monotonic() - began


def latency(kube, plural, awaited, bodies):
    delays = []
    with kube.open("GET", kube.url(awaited), watch="true", resourceVersion="0") as events:
        for body in bodies:
            began = time.monotonic()
            kube.create(plural, body)
            while json.loads(events.readline())["type"] != "ADDED":
                pass
            delays.append(time.monotonic() - began)
            time.sleep(0.2)
    return p99(delays)


def plain_job(name, workers):
    template = {"spec": pod_spec(trainer(1), restartPolicy="Never")}
    spec = {"completionMode": "Indexed", "completions": workers, "parallelism": workers, "template": template}
    return {"metadata": {"name": name}, "spec": spec}


def burst(qps):
    seconds = []
    for plural, make in (
        ("trainingjobs", lambda name: training_job(name, trainer(1), workers=4)),
        ("jobs", lambda name: plain_job(name, 4)),
    ):
        with control_plane(qps) as plane, step(f"Creating 200 {plural} at {qps} requests a second"):
            kube = plane.kube.new_namespace()
            create_all(kube, "nodes", [node(f"node-{n}") for n in range(100)])
            plane.start_operator()
            if plural == "jobs":
                stop(plane.operator)
            bodies = [make(f"job-{n}") for n in range(200)]
            seconds.append(time_until_bound(kube, 800, lambda k=kube, p=plural, b=bodies: create_all(k, p, b)))
    ours, plain = seconds
    name = f"200 jobs of 4 workers all bound, controllers at {qps} requests/s"
    return Figure(name, f"{ours:.1f} s ({ours / plain:.2f}x)", f"{plain:.1f} s", "≤ 1.25x", ours <= 1.25 * plain)


def creation():
    with control_plane() as plane, step("Timing single jobs"):
        create_all(plane.kube, "nodes", [node(f"node-{n}") for n in range(100)])
        plane.start_operator()
        ours = latency(
            plane.kube.new_namespace(),
            "trainingjobs",
            "jobs",
            (training_job(f"job-{n}", trainer(1)) for n in range(100)),
        )
        plain = latency(plane.kube.new_namespace(), "jobs", "jobs", (plain_job(f"job-{n}", 1) for n in range(100)))
    return Figure(
        "TrainingJob created → its Job exists, p99", ms(ours), f"{ms(plain)} to create a Job", "≤ 150 ms", ours <= 0.15
    )


def sizes():
    cpu, memory, writes, listing, takeover = start_up(1000)
    small_cpu, small_memory, _, small_listing, small_takeover = start_up(100)
    linear = cpu <= 10 * small_cpu and memory <= 10 * small_memory
    return [
        Figure(
            "Start-up with 1,000 nodes, 10,000 pods and 2,000 jobs, CPU",
            f"{cpu:.1f} s",
            f"{listing:.1f} s to list them",
            "≤ 8 s",
            cpu <= 8,
        ),
        Figure("The same, peak memory", f"{memory:.0f} MiB", "", "≤ 200 MiB", memory <= 200),
        Figure(
            "At a tenth of the size",
            f"{small_cpu:.1f} s, {small_memory:.0f} MiB",
            f"{small_listing:.1f} s",
            "linear at worst",
            linear,
        ),
        Figure(f"API writes in {IDLE_SECONDS} s with nothing changing", f"{writes:.0f}", "", "0", writes == 0),
        Figure(
            "Leader killed → standby at work",
            f"{takeover:.1f} s",
            f"{small_takeover:.1f} s at a tenth",
            "≤ 20 s",
            takeover <= 20,
        ),
    ]


def size():
    show("The operator's size", "Baseline", sizes())


def speed():
    show("The operator's speed", "Plain Indexed Jobs", [creation(), burst(20), burst(500)])
