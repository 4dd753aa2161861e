"""The cluster as the page shows it, kept current, and what each open page has yet to be told."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from datetime import UTC, datetime

from gpufence.api.gpunode import GPUNodeStatus
from gpufence.api.terms import Doubt, Json
from gpufence.cluster import kinds
from gpufence.cluster.client import Api, ApiError
from gpufence.cluster.watch import OnChange, Watch, key_of
from gpufence.dashboard import views
from gpufence.verify.expiry import as_of

TICK = 1.0  # The page takes a few seconds without a message for a lost connection.
SHORTEST_INTERVAL = 0.15
BATCH = 200  # Objects in a message. All at once would pass for silence over a slow tunnel.
PULSE, PULSE_TIMEOUT = 2.0, 5.0
PROBLEMS = {401: "unauthorized", 403: "forbidden", 404: "missing"}


def keep(read: Callable[[Json], object]) -> Callable[[Json], Json]:
    """A Watch's `trim` that keeps what `read` makes of the object."""

    def trim(body: Json) -> Json:
        metadata = {key: body["metadata"].get(key, "") for key in ("namespace", "name", "uid")}
        return {"metadata": metadata, "kept": read(body)}

    return trim


class Reader:
    """One open page. Only keys pile up, so one that stops reading costs no more than the cluster's size."""

    def __init__(self, unsent: set[tuple[str, str]]) -> None:
        self.unsent = unsent
        self.wanted = asyncio.Event()


class Board:
    def __init__(self, api: Api, namespace: str | None) -> None:
        self._api, self._namespace = api, namespace
        self._views: dict[tuple[str, str], Json] = {}  # By table and key.
        self._readers: set[Reader] = set()
        self._reports: dict[str, GPUNodeStatus] = {}  # Those that have yet to expire.
        self._silence: ApiError | None = None
        self._watches = {
            "nodes": Watch(api, kinds.GPU_NODES, self._node_changed, trim=keep(lambda body: body.get("status"))),
            "machines": Watch(api, kinds.NODES, self._machine_changed, trim=keep(views.offers_gpus)),
            "jobs": Watch(api, kinds.TRAINING_JOBS, self._copy("jobs"), namespace=namespace, trim=keep(views.job_view)),
            "leaks": Watch(api, kinds.GPU_LEAKS, self._copy("leaks"), namespace=namespace, trim=keep(views.leak_view)),
        }

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for work in (*(each.run() for each in self._watches.values()), self._expire(), self._feel_pulse()):
                tasks.create_task(work)

    async def messages(self) -> AsyncGenerator[Json, None]:
        """Everything, and then what has changed. A null stands for an object that has gone."""
        self._readers.add(reader := Reader(set(self._views)))
        complete = False
        try:
            while True:
                reader.wanted.clear()
                keys = [reader.unsent.pop() for _ in range(min(BATCH, len(reader.unsent)))]
                complete = complete or not reader.unsent
                yield {
                    "server": self._api.login.server,
                    "scope": self._namespace,
                    "sources": {name: self._state_of(watch, complete) for name, watch in self._watches.items()},
                    "changes": [[*key, self._views.get(key)] for key in keys],
                }
                if len(keys) < BATCH:
                    await asyncio.sleep(SHORTEST_INTERVAL)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(reader.wanted.wait(), TICK)
        finally:
            self._readers.remove(reader)

    def _state_of(self, watch: Watch, complete: bool) -> Json:
        if error := watch.error or self._silence:
            return {"state": PROBLEMS.get(error.code, "disconnected"), "detail": str(error)}
        return {"state": "live" if complete and watch.synced.is_set() else "loading"}

    def _show(self, table: str, key: str, view: Json | None) -> None:
        if view is None:
            self._views.pop((table, key), None)
        else:
            self._views[table, key] = view
        for reader in self._readers:
            reader.unsent.add((table, key))
            reader.wanted.set()

    def _copy(self, table: str) -> OnChange:
        return lambda old, new: self._show(table, "/".join(key_of(new or old or {})), new and new["kept"])

    def _machine_changed(self, old: Json | None, new: Json | None) -> None:
        _, name = key_of(new or old or {})
        if self._watches["nodes"].get(name) is None:
            self._show_unreported(name)

    def _show_unreported(self, name: str) -> None:
        """A node whose agent never started has no GPUNode, and is the least verified of all."""
        known = self._watches["nodes"].get(name) or (self._watches["machines"].get(name) or {}).get("kept")
        self._show(
            "nodes", name, views.blind_node(name, Doubt.AGENT_UNAVAILABLE, views.NOT_REPORTED) if known else None
        )

    def _node_changed(self, old: Json | None, new: Json | None) -> None:
        _, name = key_of(new or old or {})
        self._reports.pop(name, None)
        if not new or not new["kept"]:
            self._show_unreported(name)
            return
        now = datetime.now(UTC)
        try:
            self._reports[name] = status = views.as_heard(GPUNodeStatus.model_validate(new["kept"]), now)
            self._show("nodes", name, views.node_view(name, as_of(status, now)))
        except views.BAD_VALUE:
            self._reports.pop(name, None)
            self._show("nodes", name, views.blind_node(name, views.UNREADABLE, views.WHY_UNREADABLE))

    async def _expire(self) -> None:
        """An agent that falls silent causes no event."""
        while True:
            await asyncio.sleep(TICK / 2)
            now = datetime.now(UTC)
            for name, status in list(self._reports.items()):
                if (current := as_of(status, now)) is not status:
                    del self._reports[name]
                    self._show("nodes", name, views.node_view(name, current))

    async def _feel_pulse(self) -> None:
        """A watch takes a minute to notice a connection that has gone quiet, as when a VPN drops."""
        while True:
            try:
                await asyncio.wait_for(self._api.request("GET", "/version"), PULSE_TIMEOUT)
                self._silence = None
            except ApiError as error:
                self._silence = None if error.code else error
            except TimeoutError:
                self._silence = ApiError(0, f"the API server did not answer within {PULSE_TIMEOUT:.0f} seconds")
            await asyncio.sleep(PULSE)
