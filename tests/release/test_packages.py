"""What `make dist` builds, used from outside the checkout."""

import json
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest

from kit.control_plane import DIRECT, stop
from kit.manifests import container, training_job
from sandbox.shell import REPO, STATE, run, wait_for

VERSION, DIST = version("gpufence"), REPO / "dist"
UV = Path(sys.executable).with_name("uv")


@pytest.fixture
def without_chart(sandbox, cluster):
    run(STATE / "helm", "uninstall", "gpufence", "--namespace", cluster.system.namespace, "--wait")
    sandbox.kubectl("delete", "-f", REPO / "crds")
    yield
    cluster.clear()
    sandbox.kubectl("delete", "-f", REPO / "crds", check=False)
    sandbox.install()


@pytest.mark.parametrize(
    "source", [str(DIST / f"gpufence-{VERSION}-py3-none-any.whl"), f"git+file://{REPO}"], ids=["wheel", "git"]
)
def test_the_installed_command_runs_a_job_against_a_kubeconfig(sandbox, cluster, without_chart, tmp_path, source):
    run(UV, "venv", "--python", sys.executable, tmp_path / "venv", cwd=tmp_path)
    run(UV, "pip", "install", "--python", tmp_path / "venv", source, cwd=tmp_path)
    command, env = tmp_path / "venv/bin/gpufence", {"KUBECONFIG": str(sandbox.node.kubeconfig), "PATH": DIRECT["PATH"]}
    sandbox.node.execute("ctr", "-n", "k8s.io", "images", "import", DIST / f"gpufence-image-{VERSION}.tar")
    sandbox.kubectl("apply", "-f", "-", stdin=run(command, "crds", cwd=tmp_path, env=env))
    sandbox.kubectl("wait", "crd", "--all", "--for=condition=Established")
    operator = subprocess.Popen(
        [*sandbox.node.reach(), command, "operator", "--host", "127.0.0.1"], cwd=tmp_path, env=env
    )
    try:
        cluster.create("trainingjobs", training_job("job", container("import cuda; cuda.use(0); print('trained')")))
        cluster.until("job", phase="Succeeded", verdict="Unverified")  # There is no agent.
        assert cluster.all_logs("job") == ["trained\n"]
        operator.terminate()
        assert operator.wait(30) == 0
    finally:
        stop(operator)
    assert run(tmp_path / "venv/bin/kubectl-gpufence", "--version").strip() == VERSION
    assert list((tmp_path / "venv").glob("lib/*/site-packages/gpufence/dashboard/**/*.html"))


def test_the_packaged_chart_installs_with_the_packaged_image(sandbox, cluster, without_chart):
    with tarfile.open(image := DIST / f"gpufence-image-{VERSION}.tar") as archive:
        assert json.load(archive.extractfile("manifest.json"))[0]["RepoTags"][0].endswith(f"gpufence:{VERSION}")
    sandbox.node.execute("ctr", "-n", "k8s.io", "images", "import", image)
    run(
        STATE / "helm", "install", "gpufence", DIST / f"gpufence-{VERSION}.tgz", "--namespace", cluster.system.namespace
    )
    sandbox.kubectl("wait", "crd", "--all", "--for=condition=Established")
    wait_for(lambda: [each for each in cluster.list("gpunodes") if each.get("status")], "the agent")
    cluster.node_until("Verifying")
    cluster.create("trainingjobs", training_job("job"))
    cluster.until("job", phase="Succeeded", verdict="Clean")
    run(STATE / "helm", "uninstall", "gpufence", "--namespace", cluster.system.namespace, "--wait")
