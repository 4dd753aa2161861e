"""python -m bench [--trials N] [SUITE...]"""

import argparse
import subprocess
import sys

from bench import dashboard, endurance, flood, in_sandbox, logs, mix, scale
from gpusim.host import has_driver
from sandbox.cluster import Sandbox
from sandbox.shell import SandboxError, say


def on_host(trials):
    subprocess.run(
        [sys.executable, "-m", "gpusim.host", sys.executable, "-m", "bench.on_host", str(trials)], check=True
    )


SUITES = {
    "host": on_host,
    "kills": in_sandbox.kills,
    "start": lambda trials: in_sandbox.start_up(min(trials, 15)),
    "size": lambda _trials: scale.size(),
    "speed": lambda _trials: scale.speed(),
    "endurance": lambda _trials: endurance.main(),
    "flood": lambda _trials: flood.main(),
    "logs": lambda _trials: logs.main(),
    "page": lambda trials: dashboard.leaks(min(trials, 10)),
    "map": lambda trials: dashboard.large_map(min(trials, 5)),
    "mix": lambda _trials: mix.main(),
}

parser = argparse.ArgumentParser(prog="make bench BENCH_ARGS=")
parser.add_argument("--trials", type=int, default=100)
parser.add_argument("suites", nargs="*", metavar="|".join(SUITES), help="default: all that this machine can run")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - SUITES.keys():
    parser.error(f"no suite is named {unknown.pop()}")
obstacles = {"host": None if has_driver() else "this machine has no real GPU"} | dict.fromkeys(
    ("kills", "start", "flood", "logs", "page"), Sandbox().node.obstacle()
)
try:
    for name in arguments.suites or SUITES:
        if obstacles.get(name) and not arguments.suites:
            say(f"Left out {name}: {obstacles[name]}")
        else:
            SUITES[name](arguments.trials)
except SandboxError as error:
    sys.exit(f"bench: {error}")
