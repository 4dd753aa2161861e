"""The chart, rendered."""

import json

import yaml

from sandbox import programs
from sandbox.cluster import NAMESPACE
from sandbox.shell import REPO, run

CHART = REPO / "charts/gpufence"


def render(values=None, chart=CHART, helm=programs.CLIENTS):
    """Its objects by kind and name, without the CRDs."""
    release = ("gpufence", chart, "--namespace", NAMESPACE, "--kube-version", programs.KUBERNETES)
    options = ("--set", "crds.install=false", "--values", "-")
    text = run(programs.conda(helm) / "helm", "template", *release, *options, stdin=json.dumps(values or {}))
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.load_all(text, yaml.CSafeLoader) if each}
