"""Feed TrainingJobs to the store, through kopf.

kopf lists and watches them, but does not say when its first list is complete, how its watch fares, or what was deleted
during a break in it. This module finds out each of those.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any, cast

import aiohttp
import kopf

from gpufence.api import names
from gpufence.controller.store import Store
from gpufence.kube import kinds
from gpufence.kube.answers import ReadableStream
from gpufence.kube.auth.session import close_after_watch, new_session
from gpufence.kube.client import PAGE, WATCH_SECONDS, Api, ApiError
from gpufence.kube.watch import SILENCE_LIMIT, Key, key_of

QUIET = 1.0  # After this many seconds with no event, kopf has handed over all that it has.
STOP_LIMIT = 3.0
ROLL_CALL_PAGE = 25  # A parsed job takes tens of KiB, and the process keeps the memory of its largest page.


class NoDiffBase(kopf.DiffBaseStorage):
    """kopf would copy and compare each job at each event, for kinds of handler that the operator does not have.

    It would also parse an annotation of its own, and drop the events of a job in which that is not JSON.
    """

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.persistence.diffbase_storage = NoDiffBase()
    settings.persistence.progress_storage = kopf.MultiProgressStorage([])
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.client_timeout = WATCH_SECONDS + 15
    settings.watching.connect_timeout = 5
    settings.watching.chunk_size = PAGE
    settings.networking.error_backoffs = [0.2, 0.5, 1, 2, *[3] * 60]  # Its default pauses grow past a minute.
    settings.queueing.idle_timeout = 0.2
    return settings


class JobWatch:
    kind = kinds.TRAINING_JOBS

    def __init__(self, api: Api, store: Store, wake: Callable[[Key], None]) -> None:
        self.error: ApiError | None = None  # Why the store may be behind.
        self.relisted = asyncio.Event()  # Set to have the store checked for jobs that no longer exist.
        self._stop = asyncio.Event()
        self._heard = time.monotonic()
        self._api = api
        self._store = store
        self._wake = wake
        self._started = asyncio.Event()
        self._watching = asyncio.Event()
        self._last_event = 0.0

    async def _on_event(self, event: kopf.RawEvent, **_: Any) -> None:
        """Update the store. Unlike kopf's other handlers, this kind leaves no finalizer or annotation on the job."""
        body: Any = event["object"]
        key = key_of(body)
        self._last_event = time.monotonic()
        if event["type"] != "DELETED":
            if self._store.put_job(body):
                self._wake(key)
            return
        known = self._store.jobs.get(key)
        has_a_successor = known is not None and known.uid != body["metadata"]["uid"]
        if not has_a_successor:
            self._store.jobs.pop(key, None)
            self._wake(key)

    async def _log_in(self, **_: Any) -> kopf.AiohttpSession:
        """Give kopf the operator's own credentials, so that it follows a token that rotates."""
        session = new_session(self._api.login, self._overhear, close_after_watch)
        return kopf.AiohttpSession(server=self._api.login.server, aiohttp_session=session)

    async def _overhear(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Send one of kopf's requests, and note how its list and its watch fare. It renews the watch each minute."""
        if not request.url.path.endswith(self.kind.path()):
            return await send(request)
        try:
            response = await send(request)
        except (aiohttp.ClientError, OSError) as error:
            self.error = ApiError(0, f"the API server did not answer: {error!r}")
            raise
        response.content = cast(aiohttp.StreamReader, ReadableStream(response.content))
        self.error = None if response.ok else ApiError(response.status, f"answered {response.status}")
        if response.ok and "watch" in request.url.query:
            self._heard = time.monotonic()
            self._watching.set()
        elif response.ok:
            self.relisted.set()
        return response

    def alive(self) -> bool:
        return time.monotonic() - self._heard < SILENCE_LIMIT

    async def _count(self) -> int:
        """Return the number of TrainingJobs. This waits for their CRD, which Helm creates along with the operator."""
        while True:
            try:
                page = await self._api.request("GET", kinds.TRAINING_JOBS.path(), None, limit="1")
            except ApiError:
                await asyncio.sleep(0.5)
            else:
                return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))

    async def synced(self) -> None:
        """Return once the store has as many jobs as the cluster, and so all of kopf's first list."""
        await self._watching.wait()
        expected = await self._count()
        while len(self._store.jobs) < expected:
            await asyncio.sleep(0.05)
            if time.monotonic() - self._last_event > QUIET:
                expected = await self._count()
                self._last_event = time.monotonic()

    async def follow_relists(self) -> None:
        """Look for deleted jobs after each new list, since a deletion during a break in the watch raises no event."""
        while True:
            self.relisted.clear()
            await self.relisted.wait()
            await asyncio.sleep(QUIET)
            while not await self._forget_deleted():
                await asyncio.sleep(QUIET)

    async def _forget_deleted(self) -> bool:
        """Drop the jobs that no longer exist, and return whether the cluster could be asked."""
        before = dict(self._store.jobs)
        present: set[str] = set()
        try:
            async for page in self._api.pages(self.kind.path(), limit=str(ROLL_CALL_PAGE)):
                present.update(each["metadata"]["uid"] for each in page["items"])
        except ApiError:
            return False
        for key, known in before.items():
            if known.uid not in present and self._store.jobs.get(key) is known:
                del self._store.jobs[key]
                self._wake(key)
        return True

    async def stop(self, running: asyncio.Task[None]) -> None:
        self._stop.set()
        if not self._started.is_set():
            running.cancel()
        await asyncio.wait([running], timeout=STOP_LIMIT)

    async def run(self) -> None:
        self._heard = time.monotonic()
        await self._count()
        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(self._log_in)
        kopf.on.event(names.GROUP, names.VERSION, kinds.TRAINING_JOBS.plural, registry=registry)(self._on_event)
        await kopf.operator(
            registry=registry,
            settings=kopf_settings(),
            standalone=True,
            identity=cast(Any, "gpufence"),  # Its default needs a user name, which the image's UID lacks.
            clusterwide=True,
            ready_flag=self._started,
            stop_flag=self._stop,
        )
