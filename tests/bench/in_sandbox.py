"""The installed agent and sidecars on the sandbox's node, with the simulated driver keeping the times."""

import json
import re
import time
from contextlib import contextmanager
from statistics import median

from bench import race
from bench.figures import Figure, ms, show
from kit import kube
from kit.cluster import Cluster
from kit.manifests import container, pod, pod_spec, training_job
from sandbox import images
from sandbox.cluster import Sandbox
from sandbox.shell import HERE, STATE, step, wait_for

USAGE = (HERE.parent / "bench/usage.py").read_text()
AGENT = ("bin/gpufence agent", "gpufence.host.nvml_helper")
SLOT = 1.0
AS_ROOT = {"privileged": True, "runAsUser": 0}
# The trials start at evenly spread points of the 50 ms period, in a shuffled order.
WAIT_FOR_TURN = """
import cuda
cuda.devices()
print('in position')
while not os.path.exists(start := '/run/gpusim/start-{run}'):
    time.sleep(1)
def wait_for_turn(trial, offset=0):
    turn = float(open(start).read()) + trial * {slot} + offset + trial * 37 % 100 * 0.0005
    time.sleep(max(0, turn - time.monotonic()))
    return trial % 8
"""
BARE_TRIALS = """
codes = []
for trial in range({trials}):
    if not (child := os.fork()):
        {rename}
        gpu = wait_for_turn(trial, {slot} / 2); {act}; os._exit(0)
    codes.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
print('killed', codes.count(-9))
"""


@contextmanager
def namespace(admin, sandbox, mode):
    cluster = Cluster(admin.new_namespace({"gpufence.dev/enforce": mode}), sandbox)
    try:
        yield cluster
    finally:
        cluster.clear()


@contextmanager
def installed():
    sandbox = Sandbox()
    was_up = sandbox.node.running()
    try:
        sandbox.up()
        sandbox.simulate()
        with kube.connect(STATE / "kubectl") as admin:
            yield admin, sandbox
    finally:
        if not was_up:
            sandbox.down()


def usage(cluster, seconds, *commands):
    return cluster.on_node(USAGE, str(seconds), *commands)


def line_up(strict, exempt, run, act, trials):
    """One pod for each of the agent's trials, since a kill takes the pod. The bare loop's share one."""
    prelude = WAIT_FOR_TURN.format(run=f"{strict.namespace}-{run}", slot=SLOT)
    bare = BARE_TRIALS.format(trials=trials, slot=SLOT, act=act, rename=race.FOR_BARE_LOOP.strip())
    exempt.create("pods", pod(run, container(prelude + bare)))
    for trial in range(trials):
        strict.create("pods", pod(f"{run}-{trial}", container(f"{prelude}gpu = wait_for_turn({trial}); {act}")))
    wait_for(lambda: len(strict.list("pods", fields="status.phase=Running")) >= trials, "the intruders", 600, 2)
    time.sleep(5)


def let_go(strict, exempt, run, trials):
    """Returns the contexts of the agent's trials and of the bare loop's, and how many each killed."""
    write = "import sys, time; print(t := time.monotonic() + 4); open(sys.argv[1], 'w').write(str(t))"
    began = strict.on_node(write, f"/run/gpusim/start-{strict.namespace}-{run}")
    time.sleep(trials * SLOT + 6)
    by_bare_loop = int(exempt.says(run, "killed").split()[-1])
    uid = exempt.get("pods", run)["metadata"]["uid"][:8]
    contexts = [each for each in strict.sandbox.journal() if each["listed"] > began]
    leaks = [each["spec"] for each in strict.list("gpuleaks")]
    by_agent = sum(each["action"] == "Killed" and each["pod"].startswith(run) for each in leaks)
    strict.delete("pods")
    return [[each for each in contexts if (uid in each["cgroup"]) == bare] for bare in (False, True)], (
        by_agent,
        by_bare_loop,
    )


def signal_times(exempt):
    """When each PID was sent SIGKILL, by its killer's log, on the journal's clock."""
    log = exempt.system.logs(exempt.agent_pod()["metadata"]["name"], "agent")
    asleep = time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
    by_agent = {
        int(pid): float(at) - asleep for pid, at in re.findall(r"SIGKILL for PID (\d+) .* uptime ([\d.]+)", log)
    }
    return by_agent | {each["pid"]: each["killed"] for each in map(json.loads, exempt.logs("loop").splitlines()[1:])}


def sidecar_figures(sidecars):
    memory, cpu, ready = (median(each[key] for each in sidecars) for key in ("mib", "cpu", "ready"))
    return [
        Figure("Sidecar, memory", f"{memory:.0f} MiB", "", "≤ 25 MiB", memory <= 25),
        Figure("Sidecar, CPU", f"{cpu:.2f}%", "", "≤ 1%", cpu <= 1),
        Figure("Sidecar, start → ready", ms(ready), "", "≤ 300 ms", ready <= 0.3),
    ]


def kills(trials):
    with (
        installed() as (admin, sandbox),
        namespace(admin, sandbox, "Ignore") as exempt,
        namespace(admin, sandbox, "Kill") as owners,
        namespace(admin, sandbox, "Kill") as strict,
    ):
        with step(f"Starting 8 owners and {trials} intruders"):
            loop = container(race.BARE_LOOP + "# the bare loop", image=f"{images.PRODUCT}:dev", securityContext=AS_ROOT)
            loop["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
            exempt.create("pods", pod("loop", loop, hostPID=True))
            for index in range(8):
                owners.create(
                    "trainingjobs",
                    training_job(f"owner-{index}", container("import cuda; cuda.use(0); time.sleep(9999)")),
                )
                owners.until(f"owner-{index}", phase="Running")
            line_up(strict, exempt, "allocate", race.ALLOCATE, trials)
        with step("Measuring CPU and memory"):
            *agent, (bare,), sidecars = usage(strict, 30, *AGENT, "# the bare loop", "bin/gpufence-sidecar")
        with step("Racing"):
            contexts, killed = let_go(strict, exempt, "allocate", trials)
            sent = signal_times(exempt)
            line_up(strict, exempt, "shortest", race.SHORTEST, trials)
            _, caught = let_go(strict, exempt, "shortest", trials)
        assert [job["status"]["verdict"] for job in owners.list("trainingjobs")] == ["Clean"] * 8
    stopped = [min(n, sum(not each["allocated"] for each in side)) for n, side in zip(killed, contexts, strict=True)]
    delays = [
        [sent.get(each["identities"][0][1], each["closed"]) - each["listed"] for each in side] for side in contexts
    ]
    overhead = race.overhead_figures(f"Agent with 8 busy GPUs and {trials + 8} pods", [each for (each,) in agent], bare)
    figures = race.kill_figures(trials, stopped, delays, caught) + overhead + sidecar_figures(sidecars)
    show("In the sandbox (simulated GPUs)", "Bare loop", figures)


def start_up(trials):
    """From the request to the first line of the trainer's script."""
    trainer, delays = container("print(time.time())", gpus=1), {"trainingjobs": [], "jobs": []}
    with installed() as (admin, sandbox), namespace(admin, sandbox, "Kill") as cluster, step("Timing starts"):
        for trial in range(trials):
            for plural, found in delays.items():
                name = f"{plural}-{trial}"
                plain = {
                    "metadata": {"name": name},
                    "spec": {"template": {"spec": pod_spec(trainer, restartPolicy="Never")}},
                }
                time.sleep(trial * 0.37 % 1)  # The kubelet looks at its containers once a second.
                began = time.time()
                cluster.create(plural, plain if plural == "jobs" else training_job(name, trainer))
                (made,) = wait_for(lambda name=name: cluster.list("pods", f"job-name={name}"), "its pod")
                cluster.pod_until(made["metadata"]["name"], "Succeeded")
                found.append(json.loads(cluster.logs(made["metadata"]["name"])) - began)
    ours, plain = map(median, delays.values())
    figure = Figure(
        "Apply → trainer running, median",
        f"{ours:.2f} s (+{ours - plain:.2f})",
        f"{plain:.2f} s",
        "≤ +2 s",
        ours - plain <= 2,
    )
    show("Start-up on the real kubelet", "Plain Job", [figure])
