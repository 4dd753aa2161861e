"""Run the agent until it is stopped, and serve its probes and metrics meanwhile."""

import asyncio
import signal
from contextlib import closing

from gpufence import garbage
from gpufence.agent.agent import Agent
from gpufence.agent.settings import Settings
from gpufence.host import priority
from gpufence.host.kubelet import Kubelet
from gpufence.kube.client import connect
from gpufence.kube.probes import serve_probes


def always_live() -> str:
    """Liveness does not depend on the API server: a restart would lose the assignments and end enforcement."""
    return ""


def prepare_process() -> None:
    """Keep a kill from waiting for a CPU, or for the garbage collector to go over all the imported code."""
    priority.hasten_without_real_time(priority.BELOW_THE_POLLER)
    garbage.collect_as_usual()


async def run(settings: Settings, port: int) -> None:
    prepare_process()
    async with connect() as api:
        with closing(Kubelet(settings.pod_resources)) as kubelet:
            agent = Agent(api, kubelet, settings)
            registry = agent.metrics.registry
            async with serve_probes(None, port, live=always_live, ready=agent.why_not_ready, registry=registry):
                await run_until_stopped(agent)


async def run_until_stopped(agent: Agent) -> None:
    sending = asyncio.create_task(agent.outbox.run())  # It outlives the rest, to send the last records.
    working = asyncio.create_task(agent.run())
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop_signal, working.cancel)
    await asyncio.wait([working])

    was_stopped = working.cancelled()
    await agent.finish("the agent was stopped" if was_stopped else "the agent is restarting")
    sending.cancel()
    if not was_stopped:
        working.result()
