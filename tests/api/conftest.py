import sys

import pytest

from kit import manifests, pod_states
from kit.control_plane import control_plane
from kit.kube import Kube
from kit.needs import missing
from sandbox.shell import wait_for


class Yard(Kube):
    """A namespace, with nodes whose kubelets the test plays."""

    def add_nodes(self, *names, **fields):
        for name in names:
            self.create("nodes", manifests.node(name, **fields))

    def submit(self, name, *containers, workers=1, gpus=1, **spec):
        gpus = gpus if isinstance(gpus, dict) else {"perWorker": gpus}
        return self.create(
            "trainingjobs", manifests.training_job(name, *containers, workers=workers, gpus=gpus, **spec)
        )

    def bound(self, job, count=None, attempt=1):
        count = count or self.get("trainingjobs", job)["spec"]["workers"]

        def probe():
            pods = [
                p
                for p in self.workers(job, attempt)
                if "nodeName" in p["spec"] and "deletionTimestamp" not in p["metadata"]
            ]
            return len(pods) == count and pods

        try:
            return wait_for(probe, f"{count} pods of {job} to be bound", 30, 0.05)
        except Exception as error:
            error.add_note(f"status: {self.status(job)}")
            raise

    def run(self, job, attempt=1):
        pods = [pod_states.set_state(self, pod, pod_states.running()) for pod in self.bound(job, attempt=attempt)]
        self.until(job, phase="Running", attempt=attempt)
        return pods

    def complete(self, job, attempt=1):
        for pod in self.bound(job, attempt=attempt):
            pod_states.set_state(self, pod, pod_states.exited(0))
        return self.until(job, phase="Succeeded")

    def obey_deadline(self, pod):
        wait_for(
            lambda: self.get("pods", pod["metadata"]["name"])["spec"].get("activeDeadlineSeconds") == 1, "the stop"
        )
        pod_states.set_state(self, pod, pod_states.exited(143) | {"reason": "DeadlineExceeded"})


@pytest.fixture(scope="package")
def plane():
    if sys.platform != "linux":
        missing("the API server's binaries are for Linux")
    with control_plane() as started:
        started.start_operator()
        yield started
        assert "Traceback" not in started.operator_log()


@pytest.fixture
def yard(plane):
    assert plane.operator.poll() is None, plane.operator_log()
    inside = plane.kube.new_namespace()
    yield Yard(inside.socket, inside.command, inside.namespace)
    for plural in ("trainingjobs", "jobs", "nodes", "gpunodes", "pods"):
        inside.delete(plural, grace=0)
    wait_for(lambda: inside.delete("pods", grace=0) or not inside.list("pods"), "the pods to go", interval=0.05)
