"""helm upgrade and uninstall under a running job. UPGRADE_FROM names the commit to start from; the default is HEAD."""

import json
import os

import pytest

from kit.manifests import PRIVILEGED, container, training_job
from kit.scripts import LEAK, LEAK_ON_CUE, OWNER
from sandbox import images
from sandbox.cluster import NAMESPACE
from sandbox.shell import REPO, STATE, run, wait_for

OLD_IMAGE = f"{images.PRODUCT}:previous"
PARTS = ("deployment/gpufence-operator", "daemonset/gpufence-agent")


def helm(*arguments):
    return run(STATE / "helm", "--namespace", NAMESPACE, *arguments)


def rolled_out(sandbox):
    for part in PARTS:
        sandbox.kubectl("rollout", "status", "--namespace", NAMESPACE, "--timeout", "3m", part)


def runs(cluster, job):
    statuses = [p["status"]["containerStatuses"] + p["status"]["initContainerStatuses"] for p in cluster.workers(job)]
    return [(each["containerID"], each["restartCount"], list(each["state"])) for part in statuses for each in part]


@pytest.fixture
def previous(sandbox, cluster, tmp_path):
    """The earlier release, installed afresh in place of this one."""
    run(
        "sh",
        "-c",
        'git -C "$0" archive "$1" | tar -x -C "$2"',
        REPO,
        os.environ.get("UPGRADE_FROM") or "HEAD",
        tmp_path,
    )
    images.from_dockerfile(OLD_IMAGE, tmp_path)
    images.save(OLD_IMAGE, archive := STATE / "previous.tar")
    sandbox.node.execute("ctr", "-n", "k8s.io", "images", "import", archive)
    archive.unlink()
    helm("uninstall", "gpufence", "--wait")
    sandbox.kubectl("delete", "-f", REPO / "crds")
    helm(
        "install",
        "gpufence",
        tmp_path / "charts/gpufence",
        "--set",
        f"image.repository={images.PRODUCT},image.tag=previous",
    )
    rolled_out(sandbox)
    yield
    sandbox.install()


def test_jobs_go_on_through_an_upgrade_and_an_uninstall(sandbox, cluster, previous):
    cluster.create("trainingjobs", training_job("finished"))
    cluster.create("trainingjobs", training_job("leaked", container(LEAK, **PRIVILEGED)))
    cluster.create("trainingjobs", training_job("queued", workers=100))
    cluster.until("finished", phase="Succeeded")
    cluster.until("leaked", phase="Failed", reason="GPULeak")
    for name in ("long", "outlives"):
        cluster.create("trainingjobs", training_job(name, container(OWNER), workers=2))
    for name in ("leaks-later", "leaks-last"):
        cluster.create("trainingjobs", training_job(name, container(LEAK_ON_CUE, **PRIVILEGED)))
    for name in ("long", "outlives", "leaks-later", "leaks-last"):
        cluster.until(name, phase="Running", verdict="Clean")
    before, settled = (
        runs(cluster, "long") + runs(cluster, "outlives"),
        [cluster.status(n) for n in ("finished", "leaked")],
    )
    if file := os.environ.get("SAVE_OBJECTS"):  # Samples for tests/released.
        stored = [each for plural in ("trainingjobs", "gpuleaks", "gpunodes") for each in cluster.list(plural)]
        (REPO / file).write_text(json.dumps(stored))

    helm("upgrade", "gpufence", REPO / "charts/gpufence", "--reuse-values", "--set-string", f"image.tag={sandbox.tag}")
    rolled_out(sandbox)
    wait_for(lambda: cluster.status("long")["workers"][0].get("use"), "the new agent's figures")
    cluster.until("long", phase="Running", verdict="Clean", attempt=1)
    cluster.create("trainingjobs", training_job("new", gpus={"memoryLimit": "9Gi"}, stallTimeoutSeconds=600))
    cluster.until("new", phase="Succeeded")
    cluster.cue(cluster.worker("leaks-later"))
    cluster.until("leaks-later", phase="Failed", reason="GPULeak")
    assert runs(cluster, "long") + runs(cluster, "outlives") == before
    for name, status in zip(("finished", "leaked"), settled, strict=True):
        kept = ("phase", "reason", "message", "verdict", "conditions")
        assert [cluster.status(name)[key] for key in kept] == [status[key] for key in kept]
    for index in (0, 1):
        cluster.cue(cluster.worker("long", index), "end")
    cluster.until("long", phase="Succeeded", verdict="Clean")

    before, records = runs(cluster, "outlives"), len(cluster.list("gpuleaks"))
    helm("uninstall", "gpufence", "--wait")
    wait_for(lambda: not cluster.system.list("pods", "app.kubernetes.io/name=gpufence"), "gpufence to go")
    assert (runs(cluster, "outlives"), len(cluster.list("gpuleaks")), len(cluster.list("trainingjobs"))) == (
        before,
        records,
        8,
    )
    cluster.cue(cluster.worker("leaks-last"))
    cluster.pod_until(cluster.worker("leaks-last"), "Failed")  # Its sidecar goes on in the last mode that it was told.
    cluster.delete("trainingjobs", "outlives")
    wait_for(lambda: not cluster.workers("outlives"), "a job to be deleted with no operator")
    sandbox.install()
    cluster.until("leaks-last", phase="Failed", reason="GPULeak")
