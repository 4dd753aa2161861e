"""Run one replica of the operator: wait for the Lease, fill the caches, and then keep every part at work."""

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.registry import Collector

from gpufence import garbage
from gpufence.controller import heap
from gpufence.controller.job_watch import JobWatch
from gpufence.controller.reconciler import Reconciler
from gpufence.controller.settings import Settings
from gpufence.kube import kinds
from gpufence.kube.auth.login import USUAL
from gpufence.kube.auth.session import close_after_watch
from gpufence.kube.client import Api, ApiError, connect
from gpufence.kube.lease import Lease
from gpufence.kube.metrics import gauge
from gpufence.kube.probes import serve_probes
from gpufence.kube.watch import Watch
from gpufence.verify.leak_records import expired

log = logging.getLogger(__name__)

WORKERS = 16
RESYNC_SECONDS = 300
CHORE_PERIOD = 2
DELETIONS_AT_ONCE = 40
OBJECTS_OF_FIRST_LISTS = 1_000_000  # A cluster of 1,000 nodes, 10,000 pods and 2,000 jobs makes 400,000.
LEASE = "gpufence-operator"


class Seat(NamedTuple):
    """Where this replica runs."""

    namespace: str  # The Lease's.
    identity: str
    host: str | None
    port: int


class Operator(Collector):
    """A standby holds no cache. Listing only once it has the Lease, it sees all that the last leader did."""

    def __init__(self, api: Api, lease: Lease, settings: Settings) -> None:
        self._api = api
        self._lease = lease
        self._leak_retention = timedelta(hours=settings.leak_retention_hours)
        self.reconciler = Reconciler(api, settings)
        self.jobs = JobWatch(api, self.reconciler.store, self.reconciler.queue.add)
        self._watches = [*self.reconciler.store.watches, self.reconciler.agents.watch]
        self._feeds: list[Watch | JobWatch] = [*self._watches, self.jobs]
        self._leading = False
        self._ready = False

    def dead(self) -> str:
        """Return why the operator should be restarted, or "" if it should not."""
        if not self._leading:
            return ""
        silent = [feed.kind.plural for feed in self._feeds if not feed.alive()]
        return f"no word from the watch on {', '.join(silent)}" if silent else ""

    def unready(self) -> str:
        """Return why the operator is not ready, or "" if it is. A standby is ready once it has seen the leader."""
        if not self._leading:
            return "" if self._lease.sees_rival() else "waiting for the Lease"
        broken = [f"watching {feed.kind.plural}: {feed.error}" for feed in self._feeds if feed.error]
        trouble = self.dead() or "; ".join(broken)
        if trouble:
            return trouble
        return "" if self._ready else "filling the caches"

    def collect(self) -> Iterator[Metric]:
        leads = self._ready and self._lease.is_held()
        yield gauge("operator_leader", "1 on the replica that holds the Lease and is at work.", (), {(): leads})
        if self._ready:
            yield from self.reconciler.metrics.collect()

    async def lead(self) -> None:
        """Wait for the Lease, and then work until told to stop, or until a part fails."""
        garbage.collect_as_usual()  # A standby may wait for months.
        await self._lease.acquire()
        garbage.collect_rarely(OBJECTS_OF_FIRST_LISTS)  # No job starts until those are in.
        self._leading = True
        # Started first, because kopf takes the tasks begun after it for its own and cancels them when it stops.
        working = asyncio.create_task(self._work())
        watching = asyncio.create_task(self.jobs.run())
        try:
            await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            await self.jobs.stop(watching)
            await asyncio.wait([working])
        for task in (working, watching):
            if not task.cancelled():
                task.result()

    async def _work(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._lease.keep())
            for watch in self._watches:
                tasks.create_task(watch.run())
            for watch in self._watches:
                await watch.synced.wait()
            await self.jobs.synced()
            await self.reconciler.restore()
            garbage.collect_as_usual()

            tasks.create_task(self.reconciler.admission.run())
            tasks.create_task(self.reconciler.queue.run(WORKERS))
            tasks.create_task(self.reconciler.kueue.run())
            tasks.create_task(self.jobs.follow_relists())
            tasks.create_task(self._resync())
            tasks.create_task(self._notice_silent_agents())
            tasks.create_task(self._expire_records())
            tasks.create_task(heap.keep_trimmed())
            self._ready = True
            log.info("ready, with %d TrainingJobs", len(self.reconciler.store.jobs))

    async def _notice_silent_agents(self) -> None:
        """This has a loop of its own, so that no slow write can delay it."""
        while True:
            self.reconciler.agents.drop_silent(datetime.now(UTC))
            await asyncio.sleep(CHORE_PERIOD)

    async def _expire_records(self) -> None:
        while True:
            now = datetime.now(UTC)
            await self.reconciler.agents.withdraw_verdicts(now)
            await self._delete_old_leaks(now)
            await asyncio.sleep(CHORE_PERIOD)

    async def _delete_old_leaks(self, now: datetime) -> None:
        records = self.reconciler.store.leak_records.objects
        last_seen = {key: record["leak"].last_seen for key, record in records.items()}
        old = expired(last_seen, now - self._leak_retention)
        for record in [records[key] for key in old[:DELETIONS_AT_ONCE]]:
            with suppress(ApiError):
                await self._api.delete(kinds.GPU_LEAKS, record)

    async def _resync(self) -> None:
        """Look at every job now and then, in case a change was missed."""
        while True:
            await asyncio.sleep(RESYNC_SECONDS)
            self.jobs.relisted.set()
            for key in self.reconciler.store.jobs:
                self.reconciler.queue.add(key)


async def run(settings: Settings, seat: Seat) -> None:
    async with connect(USUAL, close_after_watch) as api:
        lease = Lease(api, seat.namespace, LEASE, seat.identity)
        operator = Operator(api.fenced(lease.until_held), lease, settings)
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(operator)
        async with serve_probes(seat.host, seat.port, operator.dead, operator.unready, registry):
            leading = asyncio.create_task(operator.lead())
            for each in (signal.SIGTERM, signal.SIGINT):  # kopf takes these over when it starts.
                asyncio.get_running_loop().add_signal_handler(each, leading.cancel)
            await asyncio.wait([leading])
            await lease.release()
            log.info("stopped")
            if not leading.cancelled():
                leading.result()
