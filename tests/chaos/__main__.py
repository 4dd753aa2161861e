"""python -m chaos [--seed N] [--jobs N] [--faults N] [storm | outage]. Exits with 1 if a target is missed."""

import argparse
import json
import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

from bench.figures import Figure, ms, show
from bench.in_sandbox import installed, namespace
from chaos.faults import Faults, behind_proxy
from chaos.load import Load
from kit import outage
from kit.kube import RefusedError
from sandbox.shell import SandboxError, say, wait_for

OWNED = ("services", "secrets", "jobs", "pods")
OUTAGE_SECONDS = 120


def inflict(faults, load, struck, enough):
    """Every kind in each round, in a shuffled order. Up to eight jobs finish between two faults."""
    while not enough.is_set():
        for name, fault in faults.random.sample(list(faults.all().items()), len(faults.all())):
            goal, latest = load.jobs_done() + faults.random.randint(0, 8), time.monotonic() + 60
            while not enough.wait(0.5) and load.jobs_done() < goal and time.monotonic() < latest:
                pass
            if enough.is_set():
                return
            with suppress(RefusedError, SandboxError):  # An earlier fault is in the way of this one.
                if fault() is not False:
                    struck[name] += 1
                    say(f"{time.strftime('%X')} {name}, after {load.jobs_done()} jobs")


def leftovers(cluster):
    return [f"{plural}/{each['metadata']['name']}" for plural in OWNED for each in cluster.list(plural)]


def storm(cluster, arguments):
    load, struck, enough = Load(cluster, random.Random(arguments.seed)), Counter(), threading.Event()
    with behind_proxy(cluster) as order:
        faults = Faults(cluster, order, random.Random(arguments.seed))
        striking = threading.Thread(target=inflict, args=(faults, load, struck, enough))
        striking.start()
        try:
            while load.live or not enough.is_set():
                with suppress(RefusedError):  # The API server is down.
                    if load.jobs_done() >= arguments.jobs and struck.total() >= arguments.faults:
                        enough.set()
                    else:
                        load.top_up()
                    load.check()
                time.sleep(0.7)
        finally:
            enough.set()
            striking.join()
        wait_for(lambda: outage.answers(cluster), "the API server")
        with suppress(SandboxError):
            wait_for(lambda: not leftovers(cluster), "the garbage collector", 180, 1)
        left = leftovers(cluster)
    blamed = [each["spec"] for each in cluster.list("gpuleaks") if not each["spec"]["pod"].startswith("leak")]
    for line in (*load.wrong.items(), *blamed, *left, struck, load.tally):
        say(json.dumps(line))
    counts = {
        each.capitalize(): len(load.wrong[each])
        for each in ("lost", "doubled", "stuck", "wrong outcome", "innocent killed")
    }
    counts |= {"Innocent with a GPULeak": len(blamed), "Services, Secrets, Jobs and pods left behind": len(left)}
    every_kind = len(struck) == len(faults.all())
    return [
        Figure(
            "Faults",
            f"{struck.total()}, of {len(struck)} kinds",
            "",
            f"≥ {arguments.faults}, of every kind",
            every_kind,
        ),
        Figure("Jobs finished", str(load.jobs_done()), "", f"≥ {arguments.jobs}", load.jobs_done() >= arguments.jobs),
        *(Figure(name, str(count), "", "0", not count) for name, count in counts.items()),
    ]


def long_outage(cluster, _arguments):
    killed = outage.leak_during(cluster, OUTAGE_SECONDS)
    return [
        Figure(
            f"API server down for {OUTAGE_SECONDS} s, a leak {when} the agent's restart: listed → dead, and recorded",
            ms(each["closed"] - each["listed"]),
            "",
            "before its first allocation",
            not each["allocated"],
        )
        for when, each in zip(("before", "after"), killed, strict=True)
    ]


def main():
    scenes = {"outage": long_outage, "storm": storm}
    parser = argparse.ArgumentParser(prog="make chaos CHAOS_ARGS=")
    for option, default in (("--seed", 1), ("--jobs", 300), ("--faults", 50)):
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("scene", nargs="?", choices=scenes)
    arguments, figures = parser.parse_args(), []
    with installed() as (admin, sandbox):
        if sandbox.node.name != "local":
            raise SandboxError("this needs the local sandbox; use CLUSTER=local")
        for name in [arguments.scene] if arguments.scene else scenes:
            with namespace(admin, sandbox, "Kill") as cluster:
                figures += scenes[name](cluster, arguments)
    show(f"Chaos, seed {arguments.seed} (simulated GPUs)", "Baseline", figures)
    return any(each.met is False for each in figures)


try:
    sys.exit(main())
except SandboxError as error:
    sys.exit(f"chaos: {error}")
