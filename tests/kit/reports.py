"""What agents report, for the commands that read it."""

from datetime import UTC, datetime, timedelta

from gpufence.api.base import timestamp


def ago(seconds=0):
    return timestamp(datetime.now(UTC) - timedelta(seconds=seconds))


def uuid(index):
    return f"GPU-{index:08}-0000-0000-0000-000000000000"


def gpu(index=0, *on_it, owner=None, **fields):
    processes = [{"pid": 7, "kind": "Pod", "pod": pod, "device": uuid(index), "foreign": pod != owner} for pod in on_it]
    people = {"owners": [owner] if owner else [], "processes": processes}
    return {"index": index, "uuid": uuid(index), "health": "Healthy", "utilizationPercent": 0} | people | fields


def verdict(pod, exposed_by=None, **fields):
    exposures = [{"container": "main", "gpus": [uuid(0), uuid(1)], "cause": exposed_by}] if exposed_by else []
    said = {"pod": pod, "uid": pod, "verdict": "Clean", "since": ago(), "exposures": exposures} | fields
    return {key: value for key, value in said.items() if value is not None}


def report(*pods, gpus=None, age=0, **fields):
    gpus = [gpu()] if gpus is None else gpus
    status = {"state": "Verifying", "heartbeat": ago(age), "driverVersion": "580.1.2", "gpuCount": len(gpus)}
    return status | {"gpus": gpus, "pods": list(pods)} | fields


def leak(pod, **fields):
    return {
        "pod": pod,
        "podUID": "uid",
        "node": "a",
        "process": {"pid": 7, "name": "python"},
        "gpu": uuid(1),
        "assignedGPUs": [uuid(0)],
        "cause": "PrivilegedContainer",
        "explanation": "It sees every GPU.",
        "fix": "Drop privileged.",
        "action": "Killed",
        "detectedBy": "Agent",
        "firstSeen": ago(),
        "lastSeen": ago(),
    } | fields
