"""What to do when a suite's prerequisite is missing."""

import os

import pytest


def missing(why):
    if os.environ.get("CI"):
        pytest.fail(f"CI must run this suite: {why}", pytrace=False)
    pytest.skip(f"left out: {why}")
