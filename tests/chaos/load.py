"""The jobs and leakers, and the account of what became of each."""

import time
from collections import Counter, defaultdict
from contextlib import suppress

from kit.kube import RefusedError
from kit.manifests import PRIVILEGED, container, pod, training_job
from kit.scripts import LEAK

AT_ONCE, STUCK_AFTER = 12, 300
JOB, ATTEMPT, STOPPED = "gpufence.dev/job", "gpufence.dev/attempt", "gpufence.dev/stopped"
WORK = "import cuda; cuda.use(0); time.sleep(0.5)"
KNOWS_ATTEMPT = [{"name": "ATTEMPT", "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{ATTEMPT}']"}}}]


def innocent(name, script=WORK, fields=None, **spec):
    """A dying runtime can fail a container's start, which spends a restart."""
    return training_job(name, container(script, **fields or {}), maxRestarts=5, **spec)


# Kind: weight, and how to make one. The names of the guilty start with "leak".
KINDS = {
    "single": (6, innocent),
    "privileged": (2, lambda name: innocent(name, fields=PRIVILEGED)),
    "gang": (2, lambda name: innocent(name, workers=2)),
    "crasher": (1, lambda name: innocent(name, "sys.exit(os.environ['ATTEMPT'] == '1')", {"env": KNOWS_ATTEMPT})),
    "mpi": (1, lambda name: innocent(name, framework="MPI", mpi={"sshCommand": ["true"]})),
    "leak-job": (2, lambda name: training_job(name, container(LEAK, **PRIVILEGED), maxRestarts=5)),
    "leak-pod": (1, lambda name: pod(name, container("import cuda; cuda.use(0); time.sleep(600)"))),
}


def trainer_state(found):
    return next(iter(found["status"].get("containerStatuses", [])), {}).get("state", {})


class Load:
    def __init__(self, cluster, random):
        self.cluster, self.random = cluster, random
        self.live, self.unsent, self.started = {}, None, 0
        self.tally, self.wrong = Counter(), defaultdict(dict)
        self.successes = defaultdict(set)  # For each job, the attempts and ranks that exited with 0.

    def jobs_done(self):
        return self.tally["succeeded"] + self.tally["failed for its leak"]

    def top_up(self):
        while len(self.live) < AT_ONCE:
            if self.unsent is None:
                self.started += 1
                kind = self.random.choices(list(KINDS), [weight for weight, _ in KINDS.values()])[0]
                self.unsent = KINDS[kind][1](f"{kind}-{self.started}")
            try:
                self.cluster.create(f"{self.unsent['kind'].lower()}s", self.unsent)
            except RefusedError as error:
                if error.code != 409:
                    raise
            self.live[self.unsent["metadata"]["name"]], self.unsent = time.monotonic(), None

    def retire(self, name, outcome, detail=None):
        if detail is None:
            self.tally[outcome] += 1
        else:
            self.wrong[outcome][name] = detail
        del self.live[name]
        while not self.delete(name):
            time.sleep(0.5)

    def delete(self, name):
        with suppress(RefusedError):
            self.cluster.delete("pods" if name.startswith("leak-pod") else "trainingjobs", name)
            return True
        return False

    def check(self):
        jobs = {each["metadata"]["name"]: each for each in self.cluster.list("trainingjobs")}
        pods = defaultdict(list)
        for each in self.cluster.list("pods"):
            pods[each["metadata"].get("labels", {}).get(JOB, each["metadata"]["name"])].append(each)
        for name, since in list(self.live.items()):
            found = pods[name][0] if name.startswith("leak-pod") and pods[name] else jobs.get(name)
            self.check_workers(name, [] if name.startswith("leak") else pods[name])
            if found is None:
                self.retire(name, "lost", "it is gone")
            elif (status := found.get("status", {})).get("phase") in ("Succeeded", "Failed"):
                self.conclude(name, found)
            elif time.monotonic() - since > STUCK_AFTER:
                self.retire(name, "stuck", [status, [each["status"] for each in pods[name]]])

    def check_workers(self, name, pods):
        running = set()
        for each in pods:
            metadata, state = each["metadata"], trainer_state(each)
            place = (metadata["labels"][ATTEMPT], metadata["annotations"]["batch.kubernetes.io/job-completion-index"])
            ended = state.get("terminated", {})
            by_the_cluster = (
                "deletionTimestamp" in metadata or each["status"].get("reason") or STOPPED in metadata["annotations"]
            )
            if "running" in state and (place in running or any(attempt != place[0] for attempt, _ in running)):
                self.wrong["doubled"][name] = "two pods ran for one rank, or two attempts at once"
            elif "running" in state:
                running.add(place)
            elif ended.get("exitCode") == 0:
                self.successes[name].add(place)
            elif (ended.get("exitCode"), ended.get("reason")) == (137, "Error") and not by_the_cluster:
                self.wrong["innocent killed"][name] = each["status"]

    def conclude(self, name, found):
        status = found["status"]
        if name.startswith("leak-pod"):
            killed = trainer_state(found).get("terminated", {}).get("exitCode") == 137
            self.retire(name, "stray pods killed" if killed else "stray pods that never started")
            return
        per_attempt = Counter(attempt for attempt, _ in self.successes.pop(name, ()))
        whole_runs = sum(count == found["spec"]["workers"] for count in per_attempt.values())
        self.tally["requeues"] += status["requeues"]
        if whole_runs > 1 or status["attempt"] != 1 + status["restarts"] + status["requeues"]:
            self.retire(name, "doubled", status)
        elif status["reason"] == ("GPULeak" if name.startswith("leak") else "Completed"):
            self.retire(name, "succeeded" if status["reason"] == "Completed" else "failed for its leak")
        else:
            self.retire(name, "wrong outcome", status)
