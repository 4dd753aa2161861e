"""Write the statuses that a kubelet would, for pods on Node objects that have none."""

from datetime import UTC, datetime


def moment():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def container_status(name, state):
    return {"name": name, "image": "image", "imageID": "", "ready": False, "restartCount": 0, "state": state}


def running():
    return {
        "phase": "Running",
        "containerStatuses": [container_status("trainer", {"running": {"startedAt": moment()}})],
    }


def exited(code, sidecar_says="", reason="Error"):
    def ended(code, **more):
        return {"terminated": {"exitCode": code, "finishedAt": moment(), **more}}

    return {
        "phase": "Failed" if code else "Succeeded",
        "containerStatuses": [container_status("trainer", ended(code, reason=reason))],
        "initContainerStatuses": [container_status("gpufence-sidecar", ended(0, message=sidecar_says))],
    }


def set_state(kube, pod, status):
    metadata = pod["metadata"]
    return kube.within(metadata["namespace"]).patch("pods", f"{metadata['name']}/status", {"status": status})
