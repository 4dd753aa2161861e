"""Many pod lifetimes under Kill on the real kubelet. Exits with 1 on a wrong kill, a missed leak or growing memory."""

import argparse
import random
import sys
import time
from collections import Counter
from statistics import median

from bench.figures import Figure, show
from bench.in_sandbox import AGENT, installed, namespace, usage
from kit.manifests import PRIVILEGED, container, pod, training_job
from kit.scripts import LEAK
from sandbox.shell import SandboxError, say

AT_ONCE = 10
LEAK_LIMIT = 90  # Seconds, which must cover a restart of the agent or the kubelet.
GROWTH_LIMIT = 3.0  # MiB
OWN = "import cuda; cuda.use(0); time.sleep(0.3)"
STRAY = "import cuda; cuda.use(0); time.sleep(600)"
FORK = "import cuda, os, time; cuda.use(0); os.fork() and os._exit(0); time.sleep({})"
STUBBORN = "signal.signal(signal.SIGTERM, signal.SIG_IGN); import cuda; cuda.use(0); time.sleep(600)"


def forking(seconds):
    return f"subprocess.run(['python3', '-c', {FORK.format(seconds)!r}]); time.sleep({seconds})"


# Kind: weight, and how to make one. The names of the guilty start with "leak".
KINDS = {
    "owner": (6, lambda name: pod(name, container(OWN, gpus=1))),
    "looker": (4, lambda name: pod(name, container("import cuda; cuda.devices(); time.sleep(1)", **PRIVILEGED))),
    "forker": (2, lambda name: pod(name, container(forking(1), gpus=1))),
    "init": (1, lambda name: pod(name, container(), initContainers=[container(OWN, name="init", gpus=1)])),
    "job": (1, lambda name: training_job(name, container(OWN, **PRIVILEGED))),
    "doomed": (2, lambda name: pod(name, container(STUBBORN, gpus=1), terminationGracePeriodSeconds=30)),
    "leak-stray": (3, lambda name: pod(name, container(STRAY))),
    "leak-second-gpu": (
        1,
        lambda name: pod(name, container(STRAY.replace("use(0)", "use(0); cuda.use(1)"), gpus=1, **PRIVILEGED)),
    ),
    "leak-job": (1, lambda name: training_job(name, container(LEAK, **PRIVILEGED))),
}


class Soak:
    def __init__(self, cluster):
        self.cluster, self.random = cluster, random.Random(1)
        self.started, self.tally, self.live = 0, Counter(), {}
        self.running_since, self.memory, self.wrong = {}, [], []

    def start(self, kind, name=None):
        self.started += 1
        body = KINDS[kind][1](name or f"{kind}-{self.started}")
        self.cluster.create(f"{body['kind'].lower()}s", body)
        self.live[body["metadata"]["name"]] = kind

    def retire(self, name, outcome):
        self.tally[outcome] += 1
        self.cluster.delete("trainingjobs" if self.live.pop(name).endswith("job") else "pods", name, grace=0)

    def check(self, found):
        name = (
            found["metadata"]["labels"]["gpufence.dev/job"]
            if "labels" in found["metadata"]
            else found["metadata"]["name"]
        )
        if (kind := self.live.get(name)) is None:
            return
        status, guilty = found["status"], kind.startswith("leak")
        statuses = status.get("containerStatuses", []) + [
            each for each in status.get("initContainerStatuses", []) if each["name"] == "init"
        ]
        ends = [each["state"]["terminated"] for each in statuses if "terminated" in each["state"]]
        if status["phase"] == "Running":
            running = time.monotonic() - self.running_since.setdefault(found["metadata"]["uid"], time.monotonic())
            if kind == "doomed" and running > 0.5:
                self.retire(name, "force-deleted and replaced by a namesake")
                self.start("owner", name)
            elif guilty and running > LEAK_LIMIT:
                self.wrong.append(f"{name} went on leaking")
                self.retire(name, "missed")
        elif status["phase"] == "Succeeded":
            self.retire(name, "missed" if guilty else "finished")
        elif (
            status["phase"] == "Failed"
            and any(each["exitCode"] == 137 and each["reason"] == "Error" for each in ends)
            and not status.get("reason")
        ):
            self.wrong += [] if guilty else [f"{name} was killed"]
            self.retire(name, "killed" if guilty else "wrongly killed")
        elif status["phase"] == "Failed":
            say(f"{name} failed on its own: {status.get('reason') or ends}")
            self.retire(name, "refused")

    def lifetimes(self):
        return self.tally.total() - self.tally["refused"]

    def run(self, total):
        """The agent restarts early, so that its last life is long enough to show growth."""
        restart_kubelet = self.cluster.sandbox.node.restart_kubelet
        shocks = [(share, self.cluster.restart_agent) for share in (0.05, 0.12, 0.2, 0.3)]
        shocks = sorted(
            shocks + [(share, restart_kubelet) for share in (0.1, 0.2, 0.5, 0.7, 0.9)], key=lambda each: each[0]
        )
        while self.lifetimes() < total or self.live:
            while self.lifetimes() < total and len(self.live) < AT_ONCE:
                self.start(self.random.choices(list(KINDS), [weight for weight, _ in KINDS.values()])[0])
            if shocks and self.lifetimes() >= shocks[0][0] * total:
                shocks.pop(0)[1]()
            if self.lifetimes() >= total * (0.45 + 0.05 * len(self.memory)):
                self.memory.append(sum(each["mib"] for group in usage(self.cluster, 0.01, *AGENT) for each in group))
                say(f"{self.lifetimes()} lifetimes; the agent has {self.memory[-1]:.1f} MiB")
            time.sleep(0.3)
            for found in self.cluster.list("pods"):
                self.check(found)


def main():
    parser = argparse.ArgumentParser(prog="make soak SOAK_ARGS=")
    parser.add_argument("--pods", type=int, default=1000)
    total = parser.parse_args().pods
    with installed() as (admin, sandbox), namespace(admin, sandbox, "Kill") as cluster:
        soak = Soak(cluster)
        soak.run(total)
        blamed = [each["spec"] for each in cluster.list("gpuleaks") if not each["spec"]["pod"].startswith("leak")]
    tally, early, late = soak.tally, median(soak.memory[:3]), median(soak.memory[-3:])
    figures = [
        Figure("Pod lifetimes", str(soak.lifetimes()), "", f"≥ {total}", soak.lifetimes() >= total),
        Figure("Force-deleted and replaced by a namesake", str(tally["force-deleted and replaced by a namesake"])),
        Figure("Leakers killed", str(tally["killed"]), "", "> 0", tally["killed"] > 0),
        Figure("Innocents killed", str(tally["wrongly killed"]), "", "0", not tally["wrongly killed"]),
        Figure("Innocents with a GPULeak", str(len(blamed)), "", "0", not blamed),
        Figure("Lasting leaks missed", str(tally["missed"]), "", "0", not tally["missed"]),
        Figure(
            "Agent memory at the end",
            f"{late:.1f} MiB",
            f"{early:.1f} MiB",
            f"≤ +{GROWTH_LIMIT:.0f} MiB",
            late - early <= GROWTH_LIMIT,
        ),
    ]
    show("Soak (simulated GPUs)", "Halfway", figures)
    for line in soak.wrong + blamed:
        say(line)
    return any(each.met is False for each in figures)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SandboxError as error:
        sys.exit(f"soak: {error}")
