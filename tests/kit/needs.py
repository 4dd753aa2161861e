"""What to do when a suite's prerequisite is missing."""

import os

import pytest


def missing(why):
    if os.environ.get("CI"):
        pytest.fail(f"CI must run this suite: {why}", pytrace=False)
    pytest.skip(f"left out: {why}")


def need_dra(kube):
    """A supported version lacks it, so this skips in CI too."""
    if '"resource.k8s.io/v1"' not in kube.text("GET", "/apis"):
        pytest.skip("DRA needs Kubernetes 1.34")
