"""What the kill benchmarks in the sandbox and on a bare host share."""

from statistics import median

from bench.figures import Figure, ms, p99
from sandbox.shell import HERE

BARE_LOOP = (HERE.parent / "bench/bare_loop.py").read_text()
FOR_BARE_LOOP = "open('/proc/self/comm', 'w').write('for-bare-loop')\n"
ALLOCATE = "cuda.use(gpu, 8 * cuda.GIB); print('allocated', flush=True); time.sleep(5)"
SHORTEST = "cuda.use(gpu, 0); os._exit(0)"


def of(hits, trials):
    return f"{hits} of {trials}"


def kill_figures(trials, stopped, delays, caught):
    """Each argument but the first is a pair: gpufence's, then the bare loop's."""
    ours, bare = map(median, delays)
    return [
        Figure(
            "Intruders stopped before their first allocation",
            *(of(n, trials) for n in stopped),
            "all",
            stopped[0] == trials,
        ),
        Figure(
            "First listed → SIGKILL, median", f"{ms(ours)} ({ours / bare:.2f}x)", ms(bare), "≤ 1.2x", ours <= 1.2 * bare
        ),
        Figure("First listed → SIGKILL, p99", *(ms(p99(each)) for each in delays), "≤ 75 ms", p99(delays[0]) <= 0.075),
        Figure("Shortest possible context, killed", *(of(n, trials) for n in caught), "all", caught[0] == trials),
    ]


def overhead_figures(what, agent, bare):
    memory, cpu = (sum(each[key] for each in agent) for key in ("mib", "cpu"))
    ratio = cpu / bare["cpu"]
    return [
        Figure(
            f"{what}, memory of all its processes",
            f"{memory:.0f} MiB",
            f"{bare['mib']:.0f} MiB",
            "≤ 100 MiB",
            memory <= 100,
        ),
        Figure(f"{what}, CPU", f"{cpu:.2f}% ({ratio:.2f}x)", f"{bare['cpu']:.2f}%", "≤ 1.25x", ratio <= 1.25),
    ]
