"""Tell from its workers how an attempt ends."""

from gpufence.api.terms import Action
from gpufence.api.trainingjob import Ending
from gpufence.jobs.observed import Batch, WorkerPod
from gpufence.jobs.world import World


def leak(world: World, pods: set[str]) -> Ending | None:
    """A kill ends the job whatever the exit codes say. A leak that was only reported does not."""
    killed = (each for name, each in sorted(world.leaks.items()) if name in pods and each.action is Action.KILLED)
    return next((Ending(kind="Failure", reason="GPULeak", message=each.summary()) for each in killed), None)


def unrecorded_leak(world: World, workers: list[WorkerPod]) -> Ending | None:
    for pod in workers:
        if (verdict := world.verdicts.get(pod.uid)) and verdict.action is Action.KILLED:
            message = f"Pod {pod.name} used a GPU that it was not given. See: kubectl get gpuleaks"
            return Ending(kind="Failure", reason="GPULeak", message=message)
    return None


def disruption(workers: list[WorkerPod], batch: Batch | None) -> Ending | None:
    if batch is None or batch.deleting:
        return Ending(kind="Requeue", reason="Disrupted", message="its batch Job was deleted")
    for pod in workers:
        if pod.disruption and not (pod.stopped and pod.disruption.reason == "Deleted"):
            message = f"worker {pod.index} was disrupted ({pod.disruption.reason}): {pod.disruption.message}"
            return Ending(kind="Requeue", reason="Disrupted", message=message)
    return None


def vanished(workers: list[WorkerPod], batch: Batch) -> Ending | None:
    if gone := batch.failed - {pod.index for pod in workers}:
        return Ending(kind="Requeue", reason="Disrupted", message=f"the pod of worker {min(gone)} was deleted")
    return None


def crash_of(pod: WorkerPod) -> Ending:
    who, ended = f"worker {pod.index} (pod {pod.name})", pod.exit
    if pod.failure and pod.failure.reason:
        return Ending(kind="Crash", reason="WorkerFailed", message=f"{who} failed: {pod.failure.message}")
    if ended is None:
        return Ending(
            kind="Crash", reason="WorkerFailed", message=f"{who} failed. See: kubectl describe pod {pod.name}"
        )
    if ended.reason == "OOMKilled":
        message = f"{who} ran out of host memory in container {ended.container}; raise its resources.limits.memory"
        return Ending(kind="Crash", reason="OutOfMemory", message=message)
    if ended.reason == "StartError":
        return Ending(kind="Crash", reason="WorkerFailed", message=f"{who} could not start: {ended.message}")
    message = f"{who} exited with code {ended.code}. See: kubectl logs {pod.name} -c {ended.container}"
    return Ending(kind="Crash", reason="WorkerFailed", message=message)


def by_exit(world: World, workers: list[WorkerPod], batch: Batch) -> Ending | None:
    spec = world.job.spec
    done = {
        pod.index for pod in workers if pod.exit and pod.exit.code == 0 and not (pod.failure and pod.failure.reason)
    }
    done |= batch.completed - {pod.index for pod in workers}
    # Under MPI only worker 0 does the job's work; the others serve it, and must not end before it.
    needed = {0} if spec.framework == "MPI" else set(range(spec.workers))
    if needed <= done:
        return Ending(kind="Success", reason="Completed", message="the trainers exited with code 0")
    crashed = [pod for pod in workers if (pod.exit or pod.failure) and pod.index not in done & needed]
    first = min(crashed, key=lambda pod: (pod.exit.at.timestamp() if pod.exit else 0, pod.index), default=None)
    return crash_of(first) if first else None
