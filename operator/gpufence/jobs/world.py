"""All that is known about one TrainingJob at one moment."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from gpufence.api.gpuleak import GPULeakSpec
from gpufence.api.gpunode import PodVerdict
from gpufence.api.trainingjob import Demand, TrainingJob
from gpufence.jobs.allocation import Waiting
from gpufence.jobs.observed import Batch, WorkerPod


@dataclass(frozen=True)
class World:
    job: TrainingJob
    batch: Batch | None = None
    pods: Sequence[WorkerPod] = ()  # Of every attempt.
    leaks: Mapping[str, GPULeakSpec] = field(default_factory=dict)  # By pod name.
    verdicts: Mapping[str, PodVerdict] = field(default_factory=dict)  # By pod UID.
    reporting: Collection[str] = ()  # Nodes whose agent is heard from.
    # What came of trying to start the job just now.
    demand: Demand | None = None
    waiting: Waiting | None = None

    def workers(self, attempt: int) -> list[WorkerPod]:
        """One pod for each index that has one, without those that the Job controller took back for a suspension."""
        counted = self.batch.failed | self.batch.completed if self.batch else frozenset()
        pods = [p for p in self.pods if p.attempt == attempt and (not p.delete_by or p.tracked or p.index in counted)]
        by_index = {pod.index: pod for pod in sorted(pods, key=lambda pod: pod.delete_by is None)}
        return [by_index[index] for index in sorted(by_index) if index < self.job.spec.workers]
