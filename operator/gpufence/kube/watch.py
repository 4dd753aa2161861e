"""A cache of one kind of object, filled by a paged list and kept current by a watch."""

import asyncio
import logging
import random
import time
from collections.abc import Callable

from gpufence.api.terms import Json
from gpufence.kube.client import WATCH_SECONDS, Api, ApiError
from gpufence.kube.errors import LONGEST_RETRY_AFTER, TOO_MANY_REQUESTS
from gpufence.kube.kinds import Kind

log = logging.getLogger(__name__)

Key = tuple[str, str]  # The namespace, or "", and the name.
OnChange = Callable[[Json | None, Json | None], None]  # Takes the object as it was and as it is.

SILENCE_LIMIT = 3 * WATCH_SECONDS
FIRST_PAUSE = 0.2
LONGEST_PAUSE = 5.0
ABSENT_KIND_PAUSE = 300
# What code raises when it meets an object of a shape that it did not expect.
ODD_OBJECT = (ValueError, KeyError, TypeError, AttributeError, ArithmeticError, RecursionError)


def key_of(body: Json) -> Key:
    return body["metadata"].get("namespace", ""), body["metadata"]["name"]


def whole(body: Json) -> Json:
    """Trim an object of its managed fields alone."""
    body["metadata"].pop("managedFields", None)
    return body


def labels_only(body: Json) -> Json:
    """Trim an object to its name, UID and labels."""
    return {"metadata": {key: body["metadata"].get(key, {}) for key in ("name", "uid", "labels")}}


class Watch:
    """Keeps `objects` equal to the cluster's while `run` runs, and calls `on_change(old, new)` after each change.

    An object that is replaced by another of the same name counts as a removal and then an addition. `trim` picks what
    to keep of each object. An `optional` kind that the cluster does not serve counts as having no objects.
    """

    def __init__(
        self,
        api: Api,
        kind: Kind,
        on_change: OnChange,
        *,
        namespace: str | None = None,
        labels: str = "",
        fields: str = "",
        trim: Callable[[Json], Json] = whole,
        optional: bool = False,
    ) -> None:
        self.kind = kind
        self.objects: dict[Key, Json] = {}
        self.synced = asyncio.Event()  # Set once the first list is in.
        self.error: ApiError | None = None  # Why the cache may be behind, until the server answers again.
        self._api = api
        self._on_change = on_change
        self._trim = trim
        self._optional = optional
        self._path = kind.path(namespace)
        self._selectors: dict[str, str] = {}
        if labels:
            self._selectors["labelSelector"] = labels
        if fields:
            self._selectors["fieldSelector"] = fields
        self._version = ""  # The resource version from which the watch goes on, or "" if it must list first.
        self._pause = FIRST_PAUSE  # How long to wait after the next failure.
        self._heard = time.monotonic()

    def get(self, name: str, namespace: str = "") -> Json | None:
        return self.objects.get((namespace, name))

    def assume(self, objects: dict[Key, Json]) -> None:
        """Fill the cache with saved objects if the first list has not come. That list will replace them."""
        if self.synced.is_set():
            return
        for key, body in objects.items():
            self._store(key, body)
        self.synced.set()

    def alive(self) -> bool:
        """Return whether the server has been heard from lately."""
        return time.monotonic() - self._heard < SILENCE_LIMIT

    async def run(self) -> None:
        self._version = ""
        self._heard = time.monotonic()
        while True:
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except ApiError as error:
                await self._recover(error)

    async def _list(self) -> None:
        listed: dict[Key, Json] = {}
        version = ""
        async for page in self._api.pages(self._path, **self._selectors):
            version = str(page["metadata"]["resourceVersion"])
            for body in page["items"]:
                key = key_of(body)
                kept = self._trimmed(body)
                if kept:
                    listed[key] = kept
        for key in self.objects.keys() - listed.keys():
            self._store(key, None)
        for key, body in listed.items():
            self._store(key, body)
        self._version = version
        self.synced.set()

    async def _watch(self) -> None:
        """Apply the events of one watch request, until the server ends it."""
        async for event in self._api.events(self._path, self._opened, resourceVersion=self._version, **self._selectors):
            self._apply(event)
            self._pause = FIRST_PAUSE
        self._heard = time.monotonic()
        await asyncio.sleep(FIRST_PAUSE * random.random())

    async def _recover(self, error: ApiError) -> None:
        """Note why a list or a watch failed, and wait until it is time to try again."""
        if error.code == 404 and self._optional:
            self.synced.set()
            self._heard = time.monotonic() + ABSENT_KIND_PAUSE
            await asyncio.sleep(ABSENT_KIND_PAUSE)
        elif error.code != 410:  # That only says that the version has expired, which is routine.
            self.error = error
            log.warning("watching %s: %s", self.kind.plural, error)

        # A new list is the last thing that a busy server needs.
        version_is_good = error.code in (0, TOO_MANY_REQUESTS)
        if not version_is_good:
            self._version = ""
        await asyncio.sleep(error.retry_after + self._pause * random.uniform(0.5, 1))
        self._pause = min(2 * self._pause, LONGEST_PAUSE)

    def _opened(self) -> None:
        self.error = None

    def _apply(self, event: Json) -> None:
        body = event["object"]
        if event["type"] == "ERROR":
            retry_after = body.get("details", {}).get("retryAfterSeconds", 0)
            raise ApiError(body.get("code", 500), body.get("message", ""), min(retry_after, LONGEST_RETRY_AFTER))
        self._heard = time.monotonic()
        self._version = str(body["metadata"]["resourceVersion"])
        if event["type"] == "BOOKMARK":
            return
        key = key_of(body)
        self._store(key, self._trimmed(body))  # A deletion brings the object's last state, which is told too.
        if event["type"] == "DELETED":
            self._store(key, None)

    def _trimmed(self, body: Json) -> Json | None:
        """Return what to keep of an object, or None if it cannot be read.

        One tenant's odd object must not stop the process that serves them all.
        """
        try:
            return self._trim(body)
        except ODD_OBJECT as error:
            log.error("leaving out %s %s: %r", self.kind.plural, "/".join(key_of(body)), error)
            return None

    def _store(self, key: Key, new: Json | None) -> None:
        old = self.objects.get(key)
        if old and (new is None or new["metadata"]["uid"] != old["metadata"]["uid"]):
            del self.objects[key]
            self._tell(key, old, None)
            old = None
        if new and new != old:
            self.objects[key] = new
            self._tell(key, old, new)

    def _tell(self, key: Key, old: Json | None, new: Json | None) -> None:
        try:
            self._on_change(old, new)
        except ODD_OBJECT:
            log.exception("passing over a change to %s %s", self.kind.plural, "/".join(key))
