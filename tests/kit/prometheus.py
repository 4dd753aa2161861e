"""A real Prometheus that scrapes what the chart's PodMonitors select, through the API server's pod proxy."""

import json
import subprocess
from contextlib import ExitStack, contextmanager

from kit import tools
from kit.chart import CHART, render
from kit.control_plane import DIRECT, free_port, stop
from sandbox.shell import run, wait_for


def metrics_paths(system):
    """For each pod that a PodMonitor selects, the API server's path to the endpoint that it names."""
    paths = {}
    for (kind, _), monitor in render({"monitoring": {"podMonitors": True}}).items():
        if kind == "PodMonitor":
            (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
            labels = ",".join(map("=".join, monitor["spec"]["selector"]["matchLabels"].items()))
            for pod in system.list("pods", labels):
                ports = {each["name"]: each["containerPort"] for each in pod["spec"]["containers"][0]["ports"]}
                name = pod["metadata"]["name"]
                paths[name] = system.url("pods", f"{name}:{ports[endpoint['port']]}/proxy{endpoint['path']}")
    return paths


class Prometheus:
    def __init__(self, reach, address):
        self.reach, self.address = reach, address

    def query(self, expression, check=True):
        command = ("promtool", "query", "instant", "-o", "json", f"http://{self.address}", expression)
        return json.loads(run(*self.reach, *command, env=DIRECT, check=check) or "[]")

    def values(self, expression, check=True):
        """NaN, which a quantile of nothing gives, is no value."""
        return [float(each["value"][1]) for each in self.query(expression, check) if each["value"][1] != "NaN"]


@contextmanager
def scraping(cluster, folder):
    """It runs where the sandbox's kubectl does, which may be another network namespace."""
    tools.require(tools.PROMETHEUS)
    reach, proxy, address = cluster.sandbox.node.reach(), free_port(), f"127.0.0.1:{free_port()}"
    targets = [
        {"targets": [f"127.0.0.1:{proxy}"], "labels": {"__metrics_path__": path, "instance": pod}}
        for pod, path in metrics_paths(cluster.system).items()
    ]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(CHART / "monitoring/alerts.yaml")],
        "scrape_configs": [{"job_name": "gpufence", "static_configs": targets}],
    }
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    commands = (
        (*cluster.command, "proxy", f"--port={proxy}", "--accept-paths=/proxy/metrics$"),
        (
            *reach,
            "prometheus",
            "--config.file=prometheus.yaml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
        ),
    )
    with ExitStack() as stack, open(folder / "log", "w") as log:
        for command in commands:
            stack.callback(stop, subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=DIRECT))
        server = Prometheus(reach, address)
        wait_for(lambda: server.values("sum(up)", check=False) == [len(targets)], "every pod's scrape", interval=0.5)
        yield server
