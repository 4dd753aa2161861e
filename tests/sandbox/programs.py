"""Fetch the programs that the sandbox runs: Kubernetes from conda-forge, the container tools from Debian."""

import asyncio
import fcntl
import hashlib
import os
import shutil
from contextlib import contextmanager

import rattler

from sandbox.shell import CACHE, SandboxError, run, step

KUBERNETES = os.environ.get("KUBERNETES") or "1.34.3"
HELM = os.environ.get("HELM") or "4.2"
CLIENTS = (f"kubernetes-client={KUBERNETES}", f"kubernetes-helm={HELM}", "actionlint=1.7")
SERVERS = (f"kubernetes-server={KUBERNETES}", f"kubernetes-node={KUBERNETES}", "etcd=3.4", "coredns=1.8")
KIND = ("kubernetes-kind=0.31",)

# A program or file that shows that the package is there.
COMPILER = {"gcc": "gcc", "/usr/include/stdio.h": "libc6-dev"}
CONTAINER_TOOLS = {
    "buildah": "buildah",
    "containerd": "containerd",
    "ip": "iproute2",
    "iptables": "iptables",
    "mmdebstrap": "mmdebstrap",
    "nsenter": "util-linux",
    "runc": "runc",
    "/usr/lib/cni/bridge": "containernetworking-plugins",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
}
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@contextmanager
def one_at_a_time():
    """Two suites may want programs at once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "programs.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@one_at_a_time()
def conda(specs):
    """The bin folder of a cached environment with these packages."""
    prefix = CACHE / "programs" / hashlib.sha256(" ".join(specs).encode()).hexdigest()[:12]

    async def install():
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=CACHE / "conda", show_progress=False)

    if not (prefix / "complete").exists():
        with step(f"Fetching {', '.join(spec.split('=')[0] for spec in specs)}"):
            try:
                asyncio.run(install())
            except Exception as error:
                raise SandboxError(f"could not install {', '.join(specs)} from conda-forge: {error}") from error
            (prefix / "complete").touch()
    return prefix / "bin"


@one_at_a_time()
def debian(wanted):
    missing = [
        package
        for sign, package in wanted.items()
        if not (shutil.which(sign, path=SYSTEM_PATH) or (sign.startswith("/") and os.path.exists(sign)))
    ]
    if not missing:
        return
    if os.geteuid() or not shutil.which("apt-get"):
        raise SandboxError(f"install these first (Debian's package names): {' '.join(missing)}")
    with step(f"Installing {', '.join(missing)}"):
        run("apt-get", "update", "-qq", check=False)  # One broken third-party source should not stop the rest.
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "install", "-y", "-qq", "--no-install-recommends", *missing, env=quiet)
