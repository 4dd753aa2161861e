"""Build the wheel, the chart's package and the image's archive into dist/."""

import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from sandbox import images, programs
from sandbox.kind import KindNode
from sandbox.shell import REPO, run, say

DIST = REPO / "dist"


def build():
    shutil.rmtree(DIST, ignore_errors=True)
    run(Path(sys.executable).with_name("hatchling"), "build", "--target", "wheel", "--directory", DIST, cwd=REPO)
    run(programs.conda(programs.CLIENTS) / "helm", "package", REPO / "charts/gpufence", "--destination", DIST)
    tag, archive = f"gpufence:{version('gpufence')}", DIST / f"gpufence-image-{version('gpufence')}.tar"
    if KindNode().obstacle():  # No Docker engine, and perhaps no registry: the base comes from Debian's packages.
        programs.debian(programs.COMPILER | programs.CONTAINER_TOOLS)
        images.from_dockerfile(f"{images.PRODUCT}:dist", REPO)
        images.save(f"{images.PRODUCT}:dist", archive, f"docker.io/library/{tag}")
    else:
        run("docker", "build", "--tag", tag, REPO)
        run("docker", "save", "--output", archive, tag)
    for each in sorted(DIST.iterdir()):
        say(str(each.relative_to(REPO)))
