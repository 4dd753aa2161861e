"""The sandbox without Docker: node.sh, in namespaces and cgroups of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from sandbox import cgroups, images, programs, runtimes
from sandbox.shell import HERE, STATE, SandboxError, run, step, wait_for

NODE = STATE / "node"
RECORD = STATE / "local.json"
NAMESPACES = ("--pid", "--fork", "--kill-child", "--mount-proc", "--net", "--uts", "--ipc", "--cgroup")


def start_time(pid):
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if fields[0] == "Z" else fields[19]


class LocalNode:
    name = "local"
    kubeconfig = NODE / "super-admin.conf"

    def obstacle(self):
        if sys.platform != "linux":
            return "the local sandbox needs Linux; with a Docker engine, use CLUSTER=kind"
        if os.geteuid():
            return "the local sandbox needs root; use sudo, or CLUSTER=kind with a Docker engine"
        if subprocess.run(["unshare", *NAMESPACES, "true"], capture_output=True).returncode:
            return "the local sandbox needs to create namespaces (CAP_SYS_ADMIN), which this machine refuses"
        return None

    def init_pid(self):
        """The node's first process, if it still runs. The start time guards against a reused PID."""
        record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
        return record["pid"] if "pid" in record and start_time(record["pid"]) == record["started"] else None

    def running(self):
        return self.init_pid() is not None and (NODE / "ready").exists()

    def reach(self):
        return ["nsenter", "--net", "--target", str(self.init_pid())]

    def execute(self, *command, **options):
        env = {"PATH": programs.SYSTEM_PATH}
        return run("nsenter", "--all", "--target", self.init_pid(), *command, env=env, **options)

    def restart_kubelet(self):
        self.execute("sh", "-c", "kill $(cat /run/kubelet.pid)")

    def crash(self, program):
        """One of those that node.sh supervises. It comes back by itself."""
        self.execute("sh", "-c", f"kill -9 $(cat /run/{program}.pid)", check=False)

    @contextmanager
    def without(self, program):
        self.execute("touch", f"/run/{program}.hold")
        try:
            self.crash(program)
            yield
        finally:
            self.execute("rm", f"/run/{program}.hold")

    def start(self):
        programs.debian(programs.COMPILER | programs.CONTAINER_TOOLS)
        path = f"{programs.conda(programs.CLIENTS)}:{programs.conda(programs.SERVERS)}:{programs.SYSTEM_PATH}"
        archives = images.archives()
        with step("Starting Kubernetes"):
            run(HERE / "gpusim/install", NODE / "lib/gpusim", Path(sys.executable).resolve())
            (NODE / "runtimes.toml").write_text(runtimes.containerd_config(systemd_cgroup=False))
            groups = cgroups.create(f"gpufence-sandbox-{os.getpid()}")
            record = {"cgroups": [str(group) for group in groups]}
            RECORD.write_text(json.dumps(record))
            with open(NODE / "node.log", "w") as log:
                outer = subprocess.Popen(
                    ["unshare", *NAMESPACES, HERE / "node.sh", NODE, *archives],
                    env={"PATH": path, "HOME": str(NODE)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    preexec_fn=lambda: cgroups.join(groups),
                )
            pid = int(wait_for(lambda: self.child_of(outer), "the node's first process", interval=0.01))
            RECORD.write_text(json.dumps(record | {"pid": pid, "started": start_time(pid)}))
            wait_for(lambda: self.child_of(outer) and self.running(), f"the node (logs: {NODE}/log)", timeout=180)
        (NODE / "loaded").write_text(str(archives))

    def child_of(self, outer):
        if outer.poll() is not None:
            raise SandboxError(f"the node stopped while starting:\n{(NODE / 'node.log').read_text()[-3000:]}")
        return Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()

    def load_images(self):
        archives = images.archives()
        loaded = (NODE / "loaded").read_text()
        for archive in archives:
            if str(archive) not in loaded:
                self.execute("ctr", "-n", "k8s.io", "images", "import", archive)
        (NODE / "loaded").write_text(str(archives))

    def stop(self):
        if pid := self.init_pid():
            os.kill(pid, signal.SIGKILL)  # The kernel then ends everything else in its PID namespace.
        if RECORD.exists():
            cgroups.remove(json.loads(RECORD.read_text())["cgroups"])
