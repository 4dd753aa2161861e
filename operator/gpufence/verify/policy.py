"""Which pods are killed, reported or ignored. Only an admin's settings count."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from gpufence.api import names
from gpufence.api.terms import Mode

CHOICES = {mode.lower(): mode for mode in (Mode.KILL, Mode.REPORT, Mode.IGNORE)}
# The GPU Operator changes this label's value while it upgrades the driver or repartitions a card.
NVIDIA_CLIENT_LABEL = "nvidia.com/gpu.deploy.client"


@dataclass(frozen=True, slots=True)
class Policy:
    """The defaults hold until the admin's settings have been read, so they kill nothing."""

    exempt_namespaces: frozenset[str] = frozenset()
    training_jobs: Mode = Mode.REPORT
    other_pods: Mode = Mode.REPORT
    dry_run: bool = True

    def mode(self, namespace: str, labels: Mapping[str, str] | None, training_job: bool) -> Mode:
        """`labels` are the namespace's, or None while they are unknown."""
        if namespace in self.exempt_namespaces:
            return Mode.IGNORE
        if labels is None:
            return Mode.REPORT
        if names.ENFORCE_LABEL in labels:
            mode = CHOICES.get(labels[names.ENFORCE_LABEL].lower(), Mode.REPORT)
        else:
            mode = self.training_jobs if training_job else self.other_pods
        return Mode.DRY_RUN if mode is Mode.KILL and self.dry_run else mode


def read_policy(text: str) -> Policy:
    """Parse the chart's `enforcement` values. Raises ValueError."""
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"enforcement is not JSON: {error}") from None
    if not isinstance(values, dict):
        raise ValueError("enforcement must be a JSON object")
    exempt = values.get("exemptNamespaces")
    if not isinstance(exempt, list) or not all(isinstance(each, str) for each in exempt):
        raise ValueError("enforcement.exemptNamespaces must be a list of names")
    if not isinstance(values.get("dryRun"), bool):
        raise ValueError("enforcement.dryRun must be true or false")
    modes = {key: str(values.get(key)).lower() for key in ("trainingJobs", "otherPods")}
    for key, value in modes.items():
        if value not in CHOICES:
            raise ValueError(f"enforcement.{key} must be Kill, Report or Ignore")
    return Policy(frozenset(exempt), CHOICES[modes["trainingJobs"]], CHOICES[modes["otherPods"]], values["dryRun"])


def is_paused(node_labels: Mapping[str, str]) -> bool:
    by_admin = node_labels.get(names.PAUSE_LABEL, "").lower() == "true"
    return by_admin or node_labels.get(NVIDIA_CLIENT_LABEL, "true") != "true"
