"""TrainingJobs reach the store through kopf."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, cast

import kopf

from gpufence.api import names
from gpufence.cluster import kinds
from gpufence.cluster.client import PAGE, WATCH_SECONDS, Api, ApiError, new_session
from gpufence.cluster.watch import Key, key_of
from gpufence.controller.store import Store

QUIET = 1.0


class JobWatch:
    def __init__(self, api: Api, store: Store, wake: Callable[[Key], None]) -> None:
        self.stop = asyncio.Event()
        self._api, self._store, self._wake = api, store, wake
        self._started = asyncio.Event()
        self._last_event = 0.0

    async def _on_event(self, event: kopf.RawEvent, **_: Any) -> None:
        """An event handler leaves no finalizer and no annotation on the object."""
        body: Any = event["object"]
        key, self._last_event = key_of(body), time.monotonic()
        if event["type"] != "DELETED":
            if self._store.put_job(body):
                self._wake(key)
        elif self._store.jobs.get(key, body)["metadata"]["uid"] == body["metadata"]["uid"]:
            self._store.jobs.pop(key, None)
            self._wake(key)

    async def _log_in(self, **_: Any) -> kopf.AiohttpSession:
        """kopf shares the operator's credentials, and so follows a token that rotates."""
        return kopf.AiohttpSession(server=self._api.login.server, aiohttp_session=new_session(self._api.login))

    async def _count(self) -> int:
        """Also waits for the CRD, which Helm creates along with the operator."""
        while True:
            try:
                page = await self._api.request("GET", kinds.TRAINING_JOBS.path(), None, limit="1")
            except ApiError:
                await asyncio.sleep(0.5)
            else:
                return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))

    async def synced(self) -> None:
        """kopf does not say when its first list is done, so the jobs are counted."""
        await self._started.wait()
        expected = await self._count()
        while len(self._store.jobs) < expected:
            await asyncio.sleep(0.05)
            if time.monotonic() - self._last_event > QUIET:
                expected, self._last_event = await self._count(), time.monotonic()

    async def forget_deleted(self) -> None:
        """A deletion during a break in kopf's watch raises no event."""
        if await self._count() == len(self._store.jobs):
            return
        for key, known in list(self._store.jobs.items()):
            if not await self._api.find(kinds.TRAINING_JOBS, *key) and self._store.jobs.get(key) is known:
                del self._store.jobs[key]
                self._wake(key)

    async def run(self) -> None:
        await self._count()
        registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.scanning.disabled = True
        settings.watching.server_timeout = WATCH_SECONDS
        settings.watching.client_timeout = WATCH_SECONDS + 15
        settings.watching.connect_timeout = 5
        settings.watching.chunk_size = PAGE
        settings.queueing.idle_timeout = 0.2

        kopf.on.login(registry=registry)(self._log_in)
        kopf.on.event(names.GROUP, names.VERSION, kinds.TRAINING_JOBS.plural, registry=registry)(self._on_event)
        await kopf.operator(
            registry=registry,
            settings=settings,
            standalone=True,
            identity=cast(Any, "gpufence"),  # Its default needs a user name, which the image's UID lacks.
            clusterwide=True,
            ready_flag=self._started,
            stop_flag=self.stop,
        )
