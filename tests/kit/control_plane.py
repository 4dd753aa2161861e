"""A real control plane on loopback, with no kubelet. It needs no root."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kit import kube
from sandbox import programs
from sandbox.shell import REPO, SandboxError, run, wait_for

CONTROLLERS = (
    "clusterrole-aggregation-controller,garbage-collector-controller,job-controller,"
    "namespace-controller,resourcequota-controller,serviceaccount-controller"
)
NAMESPACE = "gpufence-system"
DIRECT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def stop(process):
    process.kill()
    process.wait()


def probe(port, path):
    try:
        return (
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}").status
        )
    except OSError as error:
        return getattr(error, "code", None)


class ControlPlane:
    def __init__(self, stack, folder, qps):
        self.stack, self.folder, self.qps, self.port = stack, folder, qps, free_port()
        self.servers, self.clients = programs.conda(programs.SERVERS), programs.conda(programs.CLIENTS)
        token = secrets.token_hex()
        self.kubeconfig = self.write_kubeconfig("admin", token)
        self.kubectl = (self.clients / "kubectl", "--kubeconfig", self.kubeconfig, "--cache-dir", folder / "cache")
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        formats = (
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (folder / "sa.key").write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*formats))

    def write_kubeconfig(self, user, token, server=None):
        server = server or f"https://127.0.0.1:{self.port}"
        cluster = {"server": server, "certificate-authority": f"{self.folder}/apiserver.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        (self.folder / user).write_text(json.dumps(config))
        return self.folder / user

    def spawn(self, program, *arguments, env=None):
        with open(self.folder / f"{Path(program).name}.log", "a") as log:
            command = [str(each) for each in (program, *arguments)]
            process = subprocess.Popen(command, stdout=log, stderr=log, env=DIRECT | (env or {}), cwd=self.folder)
        self.stack.callback(stop, process)
        return process

    def start_api_server(self):
        folder = self.folder
        self.api_server = self.spawn(
            self.servers / "kube-apiserver",
            f"--etcd-servers={self.etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--disable-admission-plugins=TaintNodesByCondition",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={folder}/sa.key",
            f"--service-account-signing-key-file={folder}/sa.key",
        )

        def ready():
            if self.api_server.poll() is not None:
                raise SandboxError((folder / "kube-apiserver.log").read_text()[-2000:])
            return run(*self.kubectl, "get", "--raw", "/readyz", check=False, env=DIRECT) == "ok"

        wait_for(ready, "the API server", interval=0.3)

    def start(self):
        self.etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        urls = (
            f"--listen-client-urls={self.etcd}",
            f"--advertise-client-urls={self.etcd}",
            f"--listen-peer-urls={peer}",
        )
        self.spawn(self.servers / "etcd", "--data-dir=etcd", "--unsafe-no-fsync", *urls)
        self.start_api_server()
        self.kube = self.stack.enter_context(kube.connect(*self.kubectl))
        self.kube.create("namespaces", {"metadata": {"name": NAMESPACE}})
        chart = run(
            self.clients / "helm",
            "template",
            "gpufence",
            REPO / "charts/gpufence",
            "--namespace",
            NAMESPACE,
            "--kube-version",
            programs.KUBERNETES,
        )
        run(*self.kubectl, "apply", "-f", "-", stdin=chart, env=DIRECT)
        run(*self.kubectl, "wait", "crd", "--all", "--for=condition=Established", env=DIRECT)
        (deployment,) = (
            each for each in yaml.load_all(chart, yaml.CSafeLoader) if each and each["kind"] == "Deployment"
        )
        self.settings = json.loads(deployment["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"])
        self.start_controllers()

    def start_controllers(self):
        common = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0")
        rate = (f"--kube-api-qps={self.qps}", f"--kube-api-burst={int(self.qps * 1.5)}")
        self.controllers = [
            self.spawn(self.servers / "kube-controller-manager", *common, *rate, f"--controllers={CONTROLLERS}"),
            self.spawn(self.servers / "kube-scheduler", *common, *rate),
        ]

    def start_operator(self, identity="first", server=None, **settings):
        """The real command, with no more rights than the chart gives it. A known identity resumes its Lease."""
        token = run(*self.kubectl, "create", "token", "gpufence-operator", "-n", NAMESPACE, "--duration=4h", env=DIRECT)
        env = {"KUBECONFIG": str(self.write_kubeconfig(f"operator-{identity}", token.strip(), server))}
        self.probes = free_port()
        options = ("--settings", json.dumps(self.settings | settings), "--host", "127.0.0.1", "--port", self.probes)
        options += ("--identity", identity)
        self.operator = self.spawn(Path(sys.executable).with_name("gpufence"), "operator", *options, env=env)

        def ready():
            assert self.operator.poll() is None, self.operator_log()
            return probe(self.probes, "/readyz") == 200

        wait_for(ready, "the operator", timeout=180, interval=0.05)

    def restart_operator(self, **settings):
        stop(self.operator)
        self.start_operator(**settings)

    def operator_metrics(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://127.0.0.1:{self.probes}/metrics").read().decode()

    def operator_log(self):
        return (self.folder / "gpufence.log").read_text()

    def writes(self):
        """How many writes of any client the API server has handled, leases aside."""
        lines = self.kube.text("GET", "/metrics").splitlines()
        counters = (
            line for line in lines if line.startswith("apiserver_request_total{") and 'resource="leases"' not in line
        )
        return sum(
            float(line.split()[-1])
            for line in counters
            if any(f'verb="{v}"' in line for v in ("POST", "PUT", "PATCH", "DELETE"))
        )


@contextmanager
def control_plane(qps=500):
    with tempfile.TemporaryDirectory(prefix="gpufence-") as folder, ExitStack() as stack:
        plane = ControlPlane(stack, Path(folder), qps)
        plane.start()
        yield plane
