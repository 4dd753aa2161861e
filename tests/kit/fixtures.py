"""The sandbox as pytest fixtures."""

import pytest

from kit import kube
from kit.cluster import Cluster
from kit.needs import missing
from sandbox.cluster import Sandbox
from sandbox.shell import STATE


@pytest.fixture(scope="session")
def sandbox():
    """One that was up stays up."""
    box = Sandbox()
    if obstacle := box.node.obstacle():
        missing(obstacle)
    was_up = box.node.running()
    try:
        box.up()
        box.simulate()
        yield box
    finally:
        if not was_up:
            box.down()


@pytest.fixture(scope="session")
def admin(sandbox):
    with kube.connect(STATE / "kubectl") as client:
        yield client


@pytest.fixture
def simulate(sandbox):
    changed = []
    yield lambda **settings: changed.append(sandbox.simulate(**settings))
    if changed:
        sandbox.simulate()


@pytest.fixture
def install(sandbox):
    changed = []
    yield lambda values, wait=True: changed.append(sandbox.install(values, wait))
    if changed:
        sandbox.install()


@pytest.fixture
def cluster(admin, sandbox, install, simulate):
    """A fresh namespace. It is emptied before the node, and then the chart, go back to their defaults."""
    namespace = Cluster(admin.new_namespace(), sandbox)
    namespace.node_until("Verifying")
    yield namespace
    namespace.clear()


@pytest.fixture
def strict(cluster):
    """Every pod in it is under Kill."""
    cluster.enforce("Kill")
    return cluster
