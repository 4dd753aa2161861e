"""Wire the agent's parts together."""

import asyncio
import os
import signal
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from gpufence.agent.annotator import Annotator
from gpufence.agent.enforcer import Enforcer
from gpufence.agent.publisher import Publisher
from gpufence.agent.recorder import Recorder
from gpufence.agent.roster import Roster
from gpufence.agent.survey import Survey
from gpufence.cluster.client import Api, connect
from gpufence.cluster.probes import serve_probes
from gpufence.host import procfs
from gpufence.host.clock import now
from gpufence.host.kubelet import Kubelet
from gpufence.verify.processes import locate, pods_in
from gpufence.verify.verifier import Verifier

SHUTDOWN_LIMIT = 4.0


@dataclass(frozen=True)
class Settings:
    node: str
    namespace: str
    config_map: str
    pod_resources: str
    period: float


def process_table() -> procfs.ProcessTable:
    """Pods in this process's cgroup path, other than its own, belong to a cluster that the node is nested in."""
    around = pods_in(procfs.cgroups(os.getpid()))
    own = os.environ.get("POD_UID")
    return procfs.ProcessTable(partial(locate, enclosing=around[: around.index(own)] if own in around else ()))


class Agent:
    def __init__(self, api: Api, kubelet: Kubelet, settings: Settings) -> None:
        self.verifier = verifier = Verifier()
        self.roster = roster = Roster(api, kubelet, verifier, settings.node, (settings.namespace, settings.config_map))
        self.recorder = Recorder(api, roster, verifier)
        self.enforcer = enforcer = Enforcer(roster, verifier, process_table(), settings.period, self.recorder.record)
        self.annotator = Annotator(api, roster, verifier)
        survey = Survey(roster, verifier)
        self.publisher = Publisher(
            api, roster.node_object, lambda: survey.status(enforcer.sampler.driver, now(), datetime.now(UTC))
        )
        roster.listeners += [self._follow_pause, enforcer.review, self.annotator.review, self.publisher.wake]
        enforcer.listeners += [roster.inventory_may_have_changed, self.publisher.wake]

    def _follow_pause(self) -> None:
        self.enforcer.sampler.pause(self.roster.paused())

    def unready(self) -> str:
        waiting = [each.kind.plural for each in (*self.roster.watches, self.recorder.watch) if not each.synced.is_set()]
        return f"waiting for {', '.join(waiting)}" if waiting else ""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.roster.run())
            tasks.create_task(self.recorder.watch.run())
            # NVML stays closed until it is known that the node is not paused.
            for watch in (*self.roster.watches, self.recorder.watch):
                await watch.synced.wait()
            self.recorder.recall()
            for part in (self.enforcer.run(), self.annotator.queue.run(4), self.publisher.run()):
                tasks.create_task(part)
            await self._keep_time()

    async def _keep_time(self) -> None:
        """Samples expire with no event to say so."""
        was = None
        while True:
            await asyncio.sleep(1)
            self.recorder.refresh()
            if (blindness := self.verifier.blindness(now())) != was:
                was = blindness
                self.publisher.wake()

    async def finish(self, why: str) -> None:
        """A kill must not go unrecorded because the agent was stopped just after it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(SHUTDOWN_LIMIT):
                await self.publisher.sign_off(why)
                while not self.recorder.queue.idle():
                    await asyncio.sleep(0.05)


async def run(settings: Settings, port: int) -> None:
    """Liveness does not depend on the API server: a restart would lose the assignments and end enforcement."""
    async with connect() as api:
        with closing(Kubelet(settings.pod_resources)) as kubelet:
            agent = Agent(api, kubelet, settings)
            async with serve_probes(None, port, live=lambda: "", ready=agent.unready):
                writing = asyncio.create_task(agent.recorder.queue.run(4))
                working = asyncio.create_task(agent.run())
                for each in (signal.SIGTERM, signal.SIGINT):
                    asyncio.get_running_loop().add_signal_handler(each, working.cancel)
                await asyncio.wait([working])
                if not agent.unready():
                    await agent.finish("the agent was stopped" if working.cancelled() else "the agent is restarting")
                writing.cancel()
                if not working.cancelled():
                    working.result()
