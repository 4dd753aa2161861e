"""One pass over one TrainingJob."""

from contextlib import suppress
from datetime import datetime

from gpufence.api.reasons.endings import Progress
from gpufence.api.trainingjob import Attempt, Phase, TrainingJobStatus
from gpufence.jobs.diagnosis import warnings
from gpufence.jobs.lifecycle import (
    avoided_nodes,
    cleanup,
    conditions,
    endings,
    gpu_seconds,
    history,
    kueue,
    progress,
    repairs,
    restarts,
    stopping,
    verdicts,
    waiting,
)
from gpufence.jobs.lifecycle.steps import Steps
from gpufence.jobs.render.template import InvalidSpecError, gpus_per_worker
from gpufence.jobs.snapshot.workers import WorkerPod
from gpufence.jobs.snapshot.world import World


def reconcile(world: World, now: datetime) -> Steps:
    """Return the job's next status, and the steps to take once that is stored."""
    status = TrainingJobStatus.model_validate(world.job.status.model_dump())  # A deep copy takes three times as long.
    steps = Steps(status, now)

    # 1. Take in what has happened since the last pass.
    note_demand(world, steps)
    note_new_attempt(world, steps)
    avoided_nodes.note_withdrawals(world, steps)
    workers = world.workers(status.attempt)
    status.workers = verdicts.describe_all(world, workers, status.workers)
    steps.record = verdicts.reports_to_record(world, status, now)

    # 2. Move the job on.
    if status.current:
        follow_attempt(world, steps, status.current, workers)
    if status.current is None and not status.phase.finished:
        wait_or_finish(world, steps)

    # 3. Bring the rest of the status, and the cluster, in line with that.
    verdicts.conclude(world, steps, workers)
    status.conditions = conditions.conditions(status, now)
    status.history = history.extended(world.job.status, status, now)
    gpu_seconds.account(world, steps, workers)
    cleanup.tidy(world, steps)
    repairs.mend(world, steps)
    kueue.keep_in_step(world, steps)
    return steps


def note_demand(world: World, steps: Steps) -> None:
    """Record what the job asks of the cluster."""
    spec = world.job.spec
    if world.demand:
        steps.status.demand = world.demand
    with suppress(InvalidSpecError):
        steps.status.gpus = spec.workers * gpus_per_worker(spec)


def note_new_attempt(world: World, steps: Steps) -> None:
    """Begin an attempt if there is a batch Job that the status does not know of yet."""
    status = steps.status
    if status.phase.finished or world.batch is None or world.batch.attempt <= status.attempt:
        return
    status.attempt = world.batch.attempt
    status.current = Attempt()
    status.workers = []
    status.not_before = None
    status.prompt_restart = False
    conditions.warn(status, dict.fromkeys(warnings.KINDS), watched=True, now=steps.now)


def follow_attempt(world: World, steps: Steps, attempt: Attempt, workers: list[WorkerPod]) -> None:
    """Let the attempt run until it has an ending, wait for its pods to stop, and then close it."""
    attempt.ending = endings.leak(world, steps.status) or attempt.ending
    if attempt.ending is None:
        progress.run_clock(world, steps, attempt, workers)
        attempt.ending = endings.find(world, steps, attempt, workers)
    if attempt.ending is None:
        progress.describe(world, steps, attempt, workers)
        progress.raise_warnings(world, steps, workers)
        return

    attempt.ending = endings.corrected(world, attempt.ending, workers)
    if attempt.stopping_since is None:
        attempt.stopping_since = steps.now
    steps.status.prompt_restart = restarts.restarts_at_once(world.job.spec, steps.status, attempt, attempt.ending)
    message = f"waiting for the workers to stop and their last verdicts: {attempt.ending.message}"
    steps.say(steps.status.phase, Progress.STOPPING, message)
    if not stopping.has_settled(world, steps, attempt, workers) or kueue.has_workload_to_keep(world, steps):
        return

    ending = endings.last_word(world, steps.status, attempt.ending, workers)
    progress.settle_warnings(world, steps, ending, workers)
    restarts.close_attempt(world, steps, attempt, stopping.with_lost_nodes(ending, workers))
    kueue.bequeath(world, steps)


def wait_or_finish(world: World, steps: Steps) -> None:
    """Between attempts no pod runs, so a cancel, or a kill whose record came late, ends the job at once."""
    failure = endings.leak(world, steps.status) or endings.cancellation(world) or kueue.out_of_time(steps)
    if failure:
        restarts.finish(steps, Phase.FAILED, failure)
    else:
        waiting.wait(world, steps)


def rests_on_absence(world: World, steps: Steps) -> bool:
    """Return whether the steps end an attempt, or delete its Job, while pods of it are missing.

    Pods are also missing from a watch that lags, so the caller then lists them and decides again.
    """
    before = world.job.status
    after = steps.status
    had_attempt = before.current is not None or after.attempt > before.attempt
    goes_on = after.current is not None and after.current.ending is None
    pods_missing = len(world.workers(after.attempt)) < world.job.spec.workers
    return pods_missing and ((had_attempt and not goes_on) or steps.delete_batch)
