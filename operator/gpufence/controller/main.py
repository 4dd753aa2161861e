"""Wire the operator's parts together."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from gpufence.cluster import kinds
from gpufence.cluster.client import Api, ApiError, connect
from gpufence.cluster.probes import serve_probes
from gpufence.controller.job_watch import JobWatch
from gpufence.controller.reconciler import Reconciler
from gpufence.controller.settings import Settings

log = logging.getLogger(__name__)

WORKERS = 16
RESYNC_SECONDS = 300


class Operator:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api, self._retention = api, timedelta(hours=settings.leak_retention_hours)
        self.reconciler = reconciler = Reconciler(api, settings)
        self.jobs = JobWatch(api, reconciler.store, reconciler.queue.add)
        self._watches = [*reconciler.store.watches, reconciler.agents.watch]
        self._ready = False

    def dead(self) -> str:
        silent = [watch.kind.plural for watch in self._watches if not watch.alive()]
        return f"no word from the watch on {', '.join(silent)}" if silent else ""

    def unready(self) -> str:
        return "" if self._ready else "filling the caches"

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for watch in self._watches:
                tasks.create_task(watch.run())
            for watch in self._watches:
                await watch.synced.wait()
            await self.jobs.synced()
            await self.reconciler.restore()
            for part in (self.reconciler.admission.run(), self.reconciler.queue.run(WORKERS), self._resync()):
                tasks.create_task(part)
            self._ready = True
            log.info("ready, with %d TrainingJobs", len(self.reconciler.store.jobs))
            while True:
                await self._expire(datetime.now(UTC))
                await asyncio.sleep(2)

    async def _expire(self, now: datetime) -> None:
        agents = self.reconciler.agents
        agents.drop_silent(now)
        await agents.withdraw_verdicts(now)
        for record in list(self.reconciler.store.leak_records.objects.values()):
            if now - record["leak"].last_seen > self._retention:
                with suppress(ApiError):
                    await self._api.delete(kinds.GPU_LEAKS, record)

    async def _resync(self) -> None:
        while True:
            await asyncio.sleep(RESYNC_SECONDS)
            with suppress(ApiError):
                await self.jobs.forget_deleted()
            for key in self.reconciler.store.jobs:
                self.reconciler.queue.add(key)


async def run(settings: Settings, host: str | None, port: int) -> None:
    async with connect() as api:
        operator = Operator(api, settings)
        async with serve_probes(host, port, live=operator.dead, ready=operator.unready):
            # Started first, because kopf takes the tasks begun after it for its own and cancels them when it stops.
            working = asyncio.create_task(operator.run())
            working.add_done_callback(lambda _task: operator.jobs.stop.set())
            await operator.jobs.run()
            working.cancel()
            with suppress(asyncio.CancelledError):
                await working
