"""The agent's enforcer on a GPU host with no cluster: `make bench` runs this where there is a real GPU."""

import importlib.util
import json
import sys
import time
from contextlib import closing
from statistics import median

from bench import race, usage
from bench.figures import Figure, show
from gpusim.host import is_simulated
from kit import rig
from sandbox.shell import step, wait_for

TRAIN = """
import torch
model = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(16)]).cuda()
optimizer, batch = torch.optim.SGD(model.parameters(), 1e-4), torch.randn(64, 512, device='cuda')
while True:
    began, steps = time.monotonic(), 0
    while time.monotonic() - began < 1:
        optimizer.zero_grad(); model(batch).square().mean().backward(); optimizer.step(); steps += 1
    torch.cuda.synchronize()
    print(began, steps / (time.monotonic() - began))
"""
IN_POSITION = "gpu = 0; cuda.devices(); print(); input()\n"


def first_listed(intruder, trial):
    """A third process, this one, notes the time by polling every millisecond."""
    intruder.stdout.readline()
    time.sleep(0.1 + trial * 37 % 100 * 0.0005 - time.monotonic() % 0.05)
    print(file=intruder.stdin, flush=True)
    wait_for(lambda: intruder.pid in rig.listed() or intruder.poll() is not None, "the intruder", interval=0.001)
    return time.monotonic()


def trial_of(new_pod, fence, bare_loop, act, trial):
    """Returns whether it was killed, whether it allocated, and the delay. `bare_loop` is None for the agent's turn."""
    pod = new_pod((), "Ignore" if bare_loop else "Kill")
    fence.tell(pod)
    intruder = pod.run((race.FOR_BARE_LOOP if bare_loop else "") + IN_POSITION + act)
    listed = first_listed(intruder, trial)
    allocated, killed, delay = "allocated" in intruder.stdout.read(), intruder.wait() == -9, float("inf")
    while killed and delay == float("inf"):
        found = json.loads(bare_loop.stdout.readline()) if bare_loop else fence.findings.get(timeout=10)
        delay = found["killed"] - listed if found["pid"] == intruder.pid and found["killed"] else delay
    wait_for(lambda: intruder.pid not in rig.listed(), "its context to end", interval=0.01)
    pod.end(intruder)
    return killed, allocated, delay


def rate(trainer):
    since = time.monotonic()
    windows = (map(float, line.split()) for line in trainer.stdout)
    rates = (steps for began, steps in windows if began > since)
    return median(next(rates) for _ in range(3))


def throughput(trainer, owner):
    off, on = [], []
    for _ in range(8):
        off.append(rate(trainer))
        with closing(rig.Fence()) as fence:
            fence.tell(owner)
            on.append(rate(trainer))
    cells = (f"{median(each):.0f} steps/s ({min(each):.0f} to {max(each):.0f})" for each in (on, off))
    met = median(on) >= min(0.99 * median(off), *off)
    return Figure("Training throughput, agent on and off", *cells, "within 1% or the spread", met)


def main(trials):
    gpus, trains = rig.gpu_uuids(), importlib.util.find_spec("torch") and not is_simulated()
    with rig.host_pods() as new_pod:
        owner = new_pod(gpus)
        trainer = owner.run(TRAIN if trains else "cuda.use(0); print(); input()")
        trainer.stdout.readline()
        left_out = Figure("Training throughput, agent on and off", "left out: needs a real GPU and PyTorch")
        speed = throughput(trainer, owner) if trains else left_out
        with closing(rig.Fence()) as fence, step("Racing on the host"):
            fence.tell(owner)
            bare_loop = new_pod().run(race.BARE_LOOP)
            bare_loop.stdout.readline()
            with open(f"/proc/{fence.process.pid}/task/{fence.process.pid}/children") as children:
                *agent, bare = usage.measure([fence.process.pid, int(children.read()), bare_loop.pid], 15).values()
            allocate, shortest = (
                list(
                    zip(
                        *([trial_of(new_pod, fence, by, act, n) for by in (None, bare_loop)] for n in range(trials)),
                        strict=True,
                    )
                )
                for act in (race.ALLOCATE, race.SHORTEST)
            )
    stopped = [sum(killed and not allocated for killed, allocated, _ in side) for side in allocate]
    delays, caught = (
        [[each[2] for each in side] for side in allocate],
        [sum(each[0] for each in side) for side in shortest],
    )
    figures = race.kill_figures(trials, stopped, delays, caught) + race.overhead_figures("Enforcer", agent, bare)
    show(f"On a host with {len(gpus)} {'simulated' if is_simulated() else 'real'} GPUs", "Bare loop", [*figures, speed])


if __name__ == "__main__":
    main(int(sys.argv[1]))
