"""The sandbox as a whole: a node of either kind, with the simulation and the chart on it."""

import json
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

from gpusim import device_plugin, hardware
from sandbox import images, programs
from sandbox.kind import KindNode
from sandbox.local import LocalNode
from sandbox.shell import HERE, REPO, STATE, SandboxError, run, step, wait_for

NODES = {"local": LocalNode, "kind": KindNode}
NAMESPACE = "gpufence-system"
CHOICE = STATE / "cluster"


def choose_node():
    existing = CHOICE.read_text() if CHOICE.exists() else None
    name = os.environ.get("CLUSTER") or existing or ("local" if KindNode().obstacle() else "kind")
    if name not in NODES:
        raise SandboxError(f"CLUSTER is {name!r}; use local or kind")
    if existing not in (None, name):
        raise SandboxError(f"a {existing} sandbox exists; run `make sandbox-down` before using CLUSTER={name}")
    return NODES[name]()


class Sandbox:
    def __init__(self):
        self.node = choose_node()
        self.tag = images.product_tag()

    def up(self):
        if obstacle := self.node.obstacle():
            raise SandboxError(obstacle)
        if not self.node.running():
            self.down()
            STATE.mkdir()
            CHOICE.write_text(self.node.name)
            self.node.start()
        self.write_wrappers()
        self.node.load_images()
        # The pods of the chart name the image by its content.
        dev, exact = f"{images.PRODUCT}:dev", f"{images.PRODUCT}:{self.tag}"
        self.node.execute("ctr", "-n", "k8s.io", "images", "tag", "--force", dev, exact)
        with step("Installing the simulated GPUs and the chart"):
            self.kubectl("apply", "-f", HERE / "manifests/gpusim.yaml")
            self.install()
            self.wait_for_devices()

    def down(self):
        if CHOICE.exists():
            self.node.stop()
        if STATE.exists():
            shutil.rmtree(STATE)

    def write_wrappers(self):
        clients = programs.conda(programs.CLIENTS)
        commands = {program: [*self.node.reach(), str(clients / program)] for program in ("kubectl", "helm")}
        commands["dashboard"] = ["env", f"PYTHONPATH={HERE.parent}:{HERE}", sys.executable, "-m", "sandbox.dashboard"]
        for program, command in commands.items():
            wrapper = STATE / program
            wrapper.write_text(
                "#!/bin/sh\n"
                f"export KUBECONFIG={shlex.quote(str(self.node.kubeconfig))}\n"
                f"export KUBECACHEDIR={shlex.quote(str(STATE / 'kubectl-cache'))}\n"
                f'export PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"\n'
                "unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY\n"
                f'exec {shlex.join(command)} "$@"\n'
            )
            wrapper.chmod(0o755)

    def kubectl(self, *arguments, **options):
        return run(STATE / "kubectl", *arguments, **options)

    def install(self, values=None, wait=True):
        """Install or upgrade the chart. Values left out return to the sandbox's defaults."""
        image = f"image.repository={images.PRODUCT},image.tag={self.tag}"
        release = ("gpufence", REPO / "charts/gpufence", "--namespace", NAMESPACE, "--create-namespace")
        options = ("--set-string", image, "--values", "-", "--reset-values")
        run(STATE / "helm", "upgrade", "--install", *release, *options, stdin=json.dumps(values or {}))
        for workload in ("deployment/gpufence-operator", "daemonset/gpufence-agent") if wait else ():
            self.kubectl("rollout", "status", "--namespace", NAMESPACE, "--timeout", "2m", workload)

    def simulate(self, **settings):
        """Make this another kind of GPU node, or a faulty one. See gpusim.hardware.DEFAULTS."""
        before = json.loads(self.node.execute("cat", f"{hardware.RUN}/settings.json"))
        python = ("env", "PYTHONPATH=/var/lib/gpusim", "/var/lib/gpusim/python")
        self.node.execute(*python, "-m", "gpusim.control", json.dumps(settings))
        after = hardware.DEFAULTS | settings
        if device_plugin.advertised(before) != device_plugin.advertised(after):
            time.sleep(0.5)  # New IDs in the same number leave no trace on the Node.
            self.wait_for_devices(after)

    def wait_for_devices(self, settings=hardware.DEFAULTS):
        wanted = {resource: str(len(ids)) for resource, ids in device_plugin.advertised(settings).items()}

        def advertised():
            allocatable = json.loads(self.kubectl("get", "nodes", "-o", "jsonpath={.items[0].status.allocatable}"))
            return wanted.items() <= allocatable.items()

        wait_for(advertised, f"the node to offer {wanted}", interval=0.3)

    def journal(self):
        """The contexts that have ended, as the simulated driver saw them."""
        return [json.loads(line) for line in self.node.execute("cat", f"{hardware.RUN}/journal").splitlines()]
