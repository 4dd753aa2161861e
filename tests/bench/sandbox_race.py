"""Race the installed agent against a bare loop on the sandbox's node. The simulated driver keeps the times."""

import json
import re
import time
from contextlib import contextmanager

from bench import race
from bench.in_sandbox import WAIT_FOR_TURN, installed, namespace
from kit.manifests import container, env, pod, training_job
from sandbox import images
from sandbox.shell import step, wait_for

BARE_LOOP_MARK = "# the bare loop"
DEFAULT_CPU = "100m"  # The chart's request for the agent.
OWNER = "import cuda; cuda.use(0); time.sleep(9999)"
# The bare loop kills only the process, so its intruders can share a pod. They come halfway between the agent's.
BARE_LOOPS_INTRUDERS = """
codes = []
for trial in range({trials}):
    child = os.fork()
    if not child:
        {rename}
        gpu = wait_for_turn(trial, {slot} / 2)
        {act}
        os._exit(0)
    codes.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
print('killed', codes.count(-9))
"""
# The file is moved into place, since an intruder that found it still empty would fail.
START_SOON = """
import os, pathlib, sys, time
start = time.monotonic() + 4
print(start)
draft = pathlib.Path(sys.argv[1] + '.new')
draft.write_text(str(start))
os.replace(draft, sys.argv[1])
"""
SLOT = 1.0  # The seconds from one of the agent's intruders to the next.
KILLED = 137
KILL_IN_LOG = re.compile(r"SIGKILL for PID (\d+) .* uptime ([\d.]+)")


class Track:
    """Three namespaces: one that gpufence ignores, one for the GPUs' owners, and one for the agent's intruders."""

    def __init__(self, exempt, owners, strict, trials):
        self.exempt = exempt
        self.owners = owners
        self.strict = strict
        self.trials = trials

    def start_bare_loop(self, cpu):
        """It asks for as much CPU as the agent, so that the two have equal weight on a busy node."""
        as_root = {"privileged": True, "runAsUser": 0}
        loop = container(
            race.BARE_LOOP + BARE_LOOP_MARK,
            image=f"{images.PRODUCT}:dev",
            securityContext=as_root,
            resources={"requests": {"cpu": cpu}},
            **env(NVIDIA_VISIBLE_DEVICES="all"),
        )
        self.exempt.create("pods", pod("loop", loop, hostPID=True))

    def start_owners(self):
        """One at a time, so that each sidecar's start is timed with the CPUs to itself."""
        for index in range(8):
            name = f"owner-{index}"
            self.owners.create("trainingjobs", training_job(name, container(OWNER)))
            self.owners.until(name, phase="Running")

    def line_up(self, act):
        """Start the intruders, which then wait. Each of the agent's has a pod, since a kill takes the pod."""
        prelude = WAIT_FOR_TURN.format(run=self.strict.namespace, slot=SLOT)
        rename = race.FOR_BARE_LOOP.strip()
        shared = BARE_LOOPS_INTRUDERS.format(trials=self.trials, slot=SLOT, act=act, rename=rename)
        self.exempt.create("pods", pod("intruders", container(prelude + shared)))
        for trial in range(self.trials):
            script = f"{prelude}gpu = wait_for_turn({trial}); {act}"
            self.strict.create("pods", pod(f"intruder-{trial}", container(script)))

        def all_run():
            return len(self.strict.list("pods", fields="status.phase=Running")) >= self.trials

        wait_for(all_run, "the intruders", 600, 2)
        time.sleep(5)

    def let_go(self):
        """Run the race, and return the agent's result and the bare loop's."""
        began = self.strict.on_node(START_SOON, f"/run/gpusim/start-{self.strict.namespace}")
        time.sleep(self.trials * SLOT + 6)
        by_bare_loop = int(self.exempt.says("intruders", "killed").split()[-1])
        by_agent = wait_for(self._exit_codes, "the intruders to end", 120, 2).count(KILLED)
        assert [job["status"]["verdict"] for job in self.owners.list("trainingjobs")] == ["Clean"] * 8

        shared_pod = self.exempt.get("pods", "intruders")["metadata"]["uid"][:8]
        contexts = [each for each in self.strict.sandbox.journal() if each["listed"] > began]
        agents = [each for each in contexts if shared_pod not in each["cgroup"]]
        bare_loops = [each for each in contexts if shared_pod in each["cgroup"]]
        assert len(agents) == len(bare_loops) == self.trials
        return (
            result_of(agents, self._agents_signals(), by_agent),
            result_of(bare_loops, self._bare_loops_signals(), by_bare_loop),
        )

    def _exit_codes(self):
        """Return those of the agent's intruders, or None until all have ended."""
        states = [each["status"]["containerStatuses"][0]["state"] for each in self.strict.list("pods")]
        if not all("terminated" in state for state in states):
            return None
        return [state["terminated"]["exitCode"] for state in states]

    def _agents_signals(self):
        """Return when each PID was sent SIGKILL, on the journal's clock."""
        log = self.exempt.system.logs(self.exempt.agent_pod()["metadata"]["name"], "agent")
        time_asleep = time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
        return {int(pid): float(uptime) - time_asleep for pid, uptime in KILL_IN_LOG.findall(log)}

    def _bare_loops_signals(self):
        _greeting, *lines = self.exempt.logs("loop").splitlines()
        kills = [json.loads(line) for line in lines]
        return {kill["pid"]: kill["killed"] for kill in kills}


def result_of(contexts, signals, killed):
    """`killed` is how many of the intruders ended by SIGKILL."""
    delays = []
    for context in contexts:
        _namespace, pid = context["identities"][0]
        sent = signals.get(pid, 0)
        ended = sent if sent > context["listed"] else context["closed"]
        delays.append(ended - context["listed"])
    never_allocated = sum(not context["allocated"] for context in contexts)
    return race.Result(killed, min(killed, never_allocated), delays)


@contextmanager
def agent_requesting(sandbox, cpu):
    if cpu == DEFAULT_CPU:
        yield
        return
    sandbox.install({"agent": {"resources": {"requests": {"cpu": cpu}}}})
    try:
        yield
    finally:
        sandbox.install()


@contextmanager
def lined_up(act, trials, cpu=DEFAULT_CPU):
    with (
        installed() as (admin, sandbox),
        agent_requesting(sandbox, cpu),
        namespace(admin, sandbox, "Ignore") as exempt,
        namespace(admin, sandbox, "Kill") as owners,
        namespace(admin, sandbox, "Kill") as strict,
    ):
        track = Track(exempt, owners, strict, trials)
        with step(f"Starting 8 owners and {trials} intruders"):
            track.start_bare_loop(cpu)
            track.start_owners()
            track.line_up(act)
        yield track
