"""A TrainingJob's conditions follow from its phase."""

from datetime import datetime

from gpufence.api.trainingjob import Condition, Phase, TrainingJobStatus


def conditions(status: TrainingJobStatus, now: datetime) -> list[Condition]:
    """A condition appears when it first holds, and keeps its time until its status changes."""
    truths = {
        str(phase): status.phase is phase for phase in (Phase.RUNNING, Phase.SUSPENDED, Phase.SUCCEEDED, Phase.FAILED)
    }
    known, result = {each.type: each for each in status.conditions}, []
    for kind, holds in (truths | {"Finished": status.phase.finished}).items():
        before = known.get(kind)
        if before and (before.status == "True") == holds:
            result.append(before)
        elif before or holds:
            result.append(
                Condition(
                    type=kind,
                    status="True" if holds else "False",
                    reason=status.reason or status.phase,
                    message=status.message,
                    last_transition_time=now,
                )
            )
    return result


def finished_at(status: TrainingJobStatus) -> datetime | None:
    return next((each.last_transition_time for each in status.conditions if each.type == "Finished"), None)
