"""The sidecar's account of a leak, which leaves the pod as its termination message."""

import json

from gpufence.api.terms import Action, Json, gravity
from gpufence.sidecar.inputs import read_text, write_text

MESSAGE_LIMIT = 1000  # The kubelet divides 12 KiB among a pod's containers.


def weight(report: Json) -> tuple[int, bool]:
    return gravity(Action(report["action"]), report["unconfirmed"])


class Reporter:
    def __init__(self, state: str, termination_log: str) -> None:
        """A restarted container gets a new, empty termination log, so the report is kept in the private volume."""
        self._paths = (f"{state}/report", termination_log)
        self._report: Json | None = None
        try:
            self.note(json.loads(read_text(self._paths[0])))
        except (ValueError, KeyError, TypeError):
            self._report = None

    def note(self, report: Json) -> bool:
        """Keep the weightiest report. Returns whether this is it."""
        if self._report and weight(report) <= weight(self._report):
            return False
        if len(json.dumps(report)) > MESSAGE_LIMIT:
            report = report | {"process": {key: report["process"][key] for key in ("pid", "name")}}
        self._report = report
        for path in self._paths:
            write_text(path, json.dumps(report))
        return True
