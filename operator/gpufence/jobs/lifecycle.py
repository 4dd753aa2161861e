"""A TrainingJob's life cycle: from what is observed to its next status and the steps to take.

A job waits, has an attempt in progress, or has finished. An attempt gets an ending, then its workers are stopped and
their last verdicts awaited, and only then does the job finish or wait again.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from gpufence.api.terms import Action, Doubt
from gpufence.api.trainingjob import Attempt, Ending, Phase, TrainingJobStatus
from gpufence.jobs import endings, verdicts
from gpufence.jobs.conditions import conditions, finished_at
from gpufence.jobs.observed import WorkerPod
from gpufence.jobs.template import InvalidSpecError, gpus_per_worker
from gpufence.jobs.world import World
from gpufence.verify.records import Report
from gpufence.verify.text import printable

SECOND = timedelta(seconds=1)
VERDICT_WAIT = 15 * SECOND
DELETION_SLACK = 5 * SECOND  # A pod still there after its grace period is on a node that cannot be reached.
KILL_SLACK = 10 * SECOND
REPORT_LIFE = 600 * SECOND  # Or a finished pod's report would bring its expired record back.
FIRST_BACK_OFF, LONGEST_BACK_OFF = 2, 300
INVALID_SPEC = "InvalidSpec"


@dataclass
class Steps:
    """The status is stored first. Each step can be repeated, and is until it shows in the world."""

    status: TrainingJobStatus
    record: list[tuple[WorkerPod, Report]] = field(default_factory=list)
    stop: list[WorkerPod] = field(default_factory=list)  # Through the pod's own deadline, which keeps its logs.
    delete: list[WorkerPod] = field(default_factory=list)
    adopt: list[WorkerPod] = field(default_factory=list)
    delete_batch: bool = False
    delete_job: bool = False
    wake_at: datetime | None = None

    def say(self, phase: Phase, reason: str = "", message: str = "") -> None:
        self.status.phase, self.status.reason, self.status.message = phase, reason, printable(message)[:2000]

    def due(self, moment: datetime, now: datetime) -> bool:
        """Whether the moment has come. If not, the job is looked at again then."""
        if moment > now:
            self.wake_at = min(moment, self.wake_at or moment)
        return moment <= now


def wants_to_start(world: World, now: datetime) -> bool:
    job, status = world.job, world.job.status
    idle = not (status.phase.finished or status.current or world.batch or job.spec.suspend or leak(world, status))
    return idle and "deletionTimestamp" not in job.metadata and (status.not_before or now) <= now


def leak(world: World, status: TrainingJobStatus) -> Ending | None:
    return endings.leak(world, {pod.name for pod in world.pods} | {worker.pod for worker in status.workers})


def reconcile(world: World, now: datetime) -> Steps:
    spec, status = world.job.spec, world.job.status.model_copy(deep=True)
    steps = Steps(status)
    status.demand = world.demand or status.demand
    with suppress(InvalidSpecError):
        status.gpus = spec.workers * gpus_per_worker(spec)
    if world.batch and world.batch.attempt > status.attempt and not status.phase.finished:
        status.attempt, status.current, status.workers, status.not_before = world.batch.attempt, Attempt(), [], None
    workers = world.workers(status.attempt)
    status.workers = verdicts.describe_all(world, workers, status.workers, now)
    for pod, report in verdicts.unrecorded_reports(world):
        if status.current or (pod.sidecar_exit and now - pod.sidecar_exit.at < REPORT_LIFE):
            steps.record.append((pod, report))

    if not status.phase.finished and (killed := leak(world, status)):
        finish(steps, Phase.FAILED, killed, now)
    if status.current:
        follow_attempt(world, steps, status.current, workers, now)
    elif not status.phase.finished:
        wait(world, steps, now)
    if not status.current:
        over = {pod.name for pod in workers if pod.ended or pod.delete_by}
        status.workers = [verdicts.without_last_word(each) if each.pod in over else each for each in status.workers]
    status.verdict = verdicts.overall(status.workers, spec.workers)
    status.conditions = conditions(status, now)
    tidy(world, steps, now)
    return steps


def wait(world: World, steps: Steps, now: datetime) -> None:
    status = steps.status
    if world.job.spec.suspend:
        steps.say(Phase.SUSPENDED, "Suspended", "spec.suspend is true; set it to false to queue the job")
    elif status.not_before and not steps.due(status.not_before, now):
        status.phase = Phase.QUEUED
    elif world.waiting:
        steps.say(Phase.FAILED if world.waiting.reason == INVALID_SPEC else Phase.QUEUED, *world.waiting)


def follow_attempt(world: World, steps: Steps, attempt: Attempt, workers: list[WorkerPod], now: datetime) -> None:
    batch, status = world.batch, steps.status
    if attempt.ending is None:
        gang = bool(status.demand and status.demand.gang)
        if batch and not batch.suspended and (gang or any(pod.node for pod in workers)):
            attempt.active_since = attempt.active_since or now
        elif batch:
            stop_clock(status, now)
        attempt.ending = find_ending(world, steps, attempt, workers, now)
    if attempt.ending is None:
        describe_progress(world, steps, workers)
        return
    # The others crash when one is drained, and may be seen to first.
    if attempt.ending.kind == "Crash" and batch and not batch.deleting:
        attempt.ending = endings.disruption(workers, batch) or attempt.ending
    steps.say(
        status.phase, "Stopping", f"waiting for the workers to stop and their last verdicts: {attempt.ending.message}"
    )
    if has_settled(world, steps, attempt, workers, now):
        close(world, steps, endings.unrecorded_leak(world, workers) or attempt.ending, now)


def find_ending(world: World, steps: Steps, attempt: Attempt, workers: list[WorkerPod], now: datetime) -> Ending | None:
    spec, batch = world.job.spec, world.batch
    if ending := endings.disruption(workers, batch):
        return ending
    assert batch
    if ending := endings.by_exit(world, workers, batch) or endings.vanished(workers, batch):
        return ending
    if spec.suspend:
        return Ending(kind="Suspension", reason="Suspended", message="spec.suspend is true")
    if attempt.active_since is None:
        return None
    limit = spec.active_deadline_seconds
    if limit and steps.due(attempt.active_since + (limit - steps.status.active_seconds) * SECOND, now):
        message = f"it held GPUs for more than spec.activeDeadlineSeconds ({limit})"
        return Ending(kind="Failure", reason="DeadlineExceeded", message=message)
    placed = len({pod.index for pod in workers if pod.node} | batch.completed)
    if placed < spec.workers and steps.due(attempt.active_since + spec.start_timeout_seconds * SECOND, now):
        why = next((f": {pod.obstacle.message}" for pod in workers if pod.obstacle and not pod.node), "")
        message = (
            f"{placed} of {spec.workers} workers had a node after {spec.start_timeout_seconds} s, so all were released"
        )
        return Ending(kind="Requeue", reason="StartTimeout", message=message + why)
    return None


def describe_progress(world: World, steps: Steps, workers: list[WorkerPod]) -> None:
    assert world.batch
    assert steps.status.current
    if world.batch.suspended:
        steps.say(
            Phase.QUEUED,
            "JobSuspended",
            f"waiting for Kueue, or whoever suspended Job {world.batch.name}, to resume it",
        )
        return
    started = {pod.index for pod in workers if pod.running or pod.exit} | world.batch.completed
    if len(started) == world.job.spec.workers:
        steps.say(Phase.RUNNING)
        return
    phase = Phase.STARTING if steps.status.current.active_since else Phase.QUEUED
    for pod in (pod for pod in workers if pod.index not in started):
        if pod.obstacle:
            steps.say(phase, pod.obstacle.reason, f"worker {pod.index}: {pod.obstacle.message}")
            return
        if pod.node and not pod.told and (why := verdicts.why_untold(world, pod)):
            message = f"worker {pod.index} waits to hear its GPUs from the agent on {pod.node}, which {why}"
            steps.say(phase, Doubt.AGENT_UNAVAILABLE, message)
            return
    absent = f"waiting for Job {world.batch.name} to create the pods; its events say why if this lasts"
    steps.say(phase, "", absent if len(workers) < world.job.spec.workers else "waiting for the trainers to start")


def has_settled(world: World, steps: Steps, attempt: Attempt, workers: list[WorkerPod], now: datetime) -> bool:
    """A kill can look like any exit, so nothing is concluded before the agent's and the sidecar's last words."""
    placed = [pod for pod in world.pods if pod.attempt == steps.status.attempt and pod.node]
    if not all(pod.ended or (pod.delete_by and steps.due(pod.delete_by + DELETION_SLACK, now)) for pod in placed):
        return False
    attempt.stopped_at = attempt.stopped_at or now
    final = {worker.pod for worker in steps.status.workers if worker.verdict_final}
    awaited = [pod for pod in workers if pod.node in world.reporting and pod.name not in final and not pod.delete_by]
    return not steps.record and (not awaited or steps.due(attempt.stopped_at + VERDICT_WAIT, now))


def stop_clock(status: TrainingJobStatus, now: datetime) -> None:
    if status.current and status.current.active_since:
        status.active_seconds += int((now - status.current.active_since).total_seconds())
        status.current.active_since = None


def finish(steps: Steps, phase: Phase, ending: Ending, now: datetime) -> None:
    stop_clock(steps.status, now)
    steps.status.current = steps.status.demand = steps.status.not_before = None
    steps.say(phase, ending.reason, ending.message)


def close(world: World, steps: Steps, ending: Ending, now: datetime) -> None:
    status, allowed = steps.status, world.job.spec.max_restarts
    if ending.kind in ("Success", "Failure") or (ending.kind == "Crash" and status.restarts >= allowed):
        finish(steps, Phase.SUCCEEDED if ending.kind == "Success" else Phase.FAILED, ending, now)
        return
    stop_clock(status, now)
    status.current = status.demand = None  # The next attempt gets a new dry run: the cluster's rules may have changed.
    if ending.kind == "Suspension":
        steps.say(Phase.QUEUED)
        wait(world, steps, now)
        return
    if ending.kind == "Crash":
        status.restarts, status.last_failed_attempt = status.restarts + 1, status.attempt
        tries, outlook = status.restarts, f"restart {status.restarts} of {allowed}"
    else:
        status.requeues += 1
        tries, outlook = status.requeues, "no restart spent"
    delay = min(FIRST_BACK_OFF * 2 ** min(tries - 1, 10), LONGEST_BACK_OFF)
    status.not_before = now + delay * SECOND
    steps.due(status.not_before, now)
    steps.say(Phase.QUEUED, ending.reason, f"queues again in {delay} s ({outlook}): {ending.message}")


def tidy(world: World, steps: Steps, now: datetime) -> None:
    """Whatever the phase: no pod runs outside a live attempt, and old pods stay only for their logs."""
    status = steps.status
    live = status.attempt if status.current and not status.current.ending else None
    kept = {status.attempt, status.attempt - 1, status.last_failed_attempt}
    for pod in (
        pod for pod in world.pods if pod.attempt != live and pod.attempt <= status.attempt and not pod.delete_by
    ):
        if pod.attempt not in kept or not (pod.node or pod.ended):
            steps.delete.append(pod)
        elif not (pod.ended or pod.stopped) and (pod.exit is None or pod.others_running):
            # A killed pod is ending by itself, and a deadline would give it the wrong reason.
            record = world.leaks.get(pod.name)
            if not record or record.action is not Action.KILLED or steps.due(record.last_seen + KILL_SLACK, now):
                steps.stop.append(pod)
    if world.batch and not status.current and not status.phase.finished and not world.batch.deleting:
        steps.adopt = [
            pod for pod in world.pods if pod.ended and not (pod.adopted or pod.delete_by or pod in steps.delete)
        ]
        steps.delete_batch = True
    ttl, finished = world.job.spec.ttl_seconds_after_finished, finished_at(status)
    steps.delete_job = ttl is not None and finished is not None and steps.due(finished + ttl * SECOND, now)
