"""Build the sandbox's images with buildah and no registry, and cache them as archives."""

import hashlib
import os
import ssl
import tempfile
from pathlib import Path

from sandbox.shell import CACHE, HERE, REPO, run, step

BASE_PACKAGES = ("libstdc++6", "python3", "python3-venv")
BASE = f"localhost/gpufence-base:bookworm-{hashlib.sha256(repr(BASE_PACKAGES).encode()).hexdigest()[:8]}"
PRODUCT = "localhost/gpufence"
WORKLOAD = "localhost/gpufence-sim:dev"
WORKLOAD_CONTEXT = HERE / "dockerfiles/workload"
ARCHIVES = CACHE / "images"
BUILDAH = ("buildah", "--root", CACHE / "buildah", "--runroot", CACHE / "buildah-run")


def digest(*paths):
    files = sorted(file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    total = hashlib.sha256()
    for file in files:
        if file.is_file() and "__pycache__" not in file.parts:
            total.update(str(file.relative_to(REPO)).encode() + file.read_bytes())
    return total.hexdigest()[:12]


def product_tag():
    """It changes with the source, so that Helm rolls the pods exactly when there is something new."""
    return digest(*(REPO / name for name in ("operator", "Dockerfile", "pyproject.toml", "requirements/runtime.lock")))


def from_files(name, source, *config):
    container = run(*BUILDAH, "from", "scratch").strip()
    run(*BUILDAH, "add", container, source, "/")
    run(*BUILDAH, "config", *config, container)
    run(*BUILDAH, "commit", "--rm", container, name)


def from_debian(name, *packages):
    with step(f"Building {name} from Debian's packages"), tempfile.TemporaryDirectory() as scratch:
        slim = [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")]
        tar = f"{scratch}/base.tar"
        run("mmdebstrap", "--variant=essential", f"--include={','.join(packages)}", *slim, "bookworm", tar)
        from_files(name, tar, "--env", "PATH=/usr/local/bin:/usr/bin:/bin")


def from_dockerfile(name, context):
    if not run(*BUILDAH, "images", "--quiet", BASE, check=False):
        from_debian(BASE, *BASE_PACKAGES)
    # pip inside the build trusts the authorities, and uses the index, that this machine does.
    authorities = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
    options = ["--volume", f"{authorities}:/etc/ssl/certs/ca-certificates.crt:ro"] if authorities else []
    options += ["--build-arg", "PIP_INDEX_URL"] if "PIP_INDEX_URL" in os.environ else []
    options += ["--isolation", "chroot", "--pull-never", "--layers", "--build-arg", f"BASE_IMAGE={BASE}"]
    with step(f"Building {name}"):
        run(*BUILDAH, "bud", *options, "--tag", name, context)


def build_pause(name):
    with tempfile.TemporaryDirectory() as scratch:
        run("gcc", "-Os", "-static", "-o", f"{scratch}/pause", HERE / "dockerfiles/pause.c")
        from_files(name, f"{scratch}/pause", "--entrypoint", '["/pause"]', "--user", "65535:65535")


def save(name, archive, tag=None):
    partial = Path(f"{archive}.partial")
    partial.unlink(missing_ok=True)
    run(*BUILDAH, "push", name, f"docker-archive:{partial}:{tag or name}")
    partial.rename(archive)


def cached(name, key, build):
    stem = name.split("/")[1].split(":")[0]
    archive = ARCHIVES / f"{stem}.{key}.tar"
    if not archive.exists():
        ARCHIVES.mkdir(parents=True, exist_ok=True)
        for old in ARCHIVES.glob(f"{stem}.*"):
            old.unlink()
        build(name)
        save(name, archive)
    return archive


def archives():
    return [
        cached("localhost/pause:dev", digest(HERE / "dockerfiles/pause.c"), build_pause),
        cached(WORKLOAD, digest(WORKLOAD_CONTEXT), lambda name: from_dockerfile(name, WORKLOAD_CONTEXT)),
        cached(f"{PRODUCT}:dev", product_tag(), lambda name: from_dockerfile(name, REPO)),
    ]
