"""Make requests to the Kubernetes API, with plain JSON in and out."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

import aiohttp

from gpufence.api.terms import Json
from gpufence.kube.answers import decode, whole_lines
from gpufence.kube.auth.login import USUAL, Login, Target, login
from gpufence.kube.auth.session import new_session
from gpufence.kube.errors import ApiError, read_refusal
from gpufence.kube.kinds import Kind

__all__ = ["PAGE", "WATCH_SECONDS", "Api", "ApiError", "connect"]

PAGE = 500
PATIENCE = 30.0
WATCH_SECONDS = 50
REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
WATCH_TIMEOUT = aiohttp.ClientTimeout(total=WATCH_SECONDS + 15, sock_connect=5)

WriteGate = Callable[[], Awaitable[None]]  # Returns once this process may write.


class Api:
    """A connection to one API server. Every method raises ApiError if it is refused or gets no answer."""

    def __init__(self, session: aiohttp.ClientSession, credentials: Login, write_gate: WriteGate | None = None) -> None:
        self.login = credentials
        self._session = session
        self._write_gate = write_gate

    def fenced(self, write_gate: WriteGate) -> "Api":
        """Return the same connection, on which every write first waits for `write_gate`."""
        return Api(self._session, self.login, write_gate)

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        body: Json | None,
        query: Mapping[str, str],
        limit: aiohttp.ClientTimeout,
        patience: float = PATIENCE,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield the answer to a request. If the server is busy and asks for a pause, wait and send it again.

        `patience` is how many seconds all such pauses may add up to.
        """
        try:
            while True:
                async with await self._send(method, path, body, query, limit) as response:
                    if response.ok:
                        yield response
                        return
                    retry_after = response.headers.get("Retry-After")
                    refusal = read_refusal(path, response.status, await response.read(), retry_after)
                if not 0 < refusal.retry_after <= patience:
                    raise refusal
                patience -= refusal.retry_after
                await asyncio.sleep(refusal.retry_after)
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(0, f"the API server did not answer: {error!r}") from None

    async def _send(
        self, method: str, path: str, body: Json | None, query: Mapping[str, str], limit: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        if self._write_gate and method != "GET":
            await self._write_gate()
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": content_type}
        url = self.login.server + path
        return await self._session.request(method, url, params=query, json=body, headers=headers, timeout=limit)

    async def request(self, method: str, path: str, body: Json | None = None, **query: str) -> Json:
        async with self._open(method, path, body, query, REQUEST_TIMEOUT) as response:
            return decode(await response.read())

    async def stream(self, path: str, limit: aiohttp.ClientTimeout, **query: str) -> AsyncGenerator[bytes, None]:
        """Yield the answer's bytes as they arrive."""
        async with self._open("GET", path, None, query, limit) as response:
            async for chunk in response.content.iter_any():
                yield chunk

    async def pages(self, path: str, **query: str) -> AsyncIterator[Json]:
        """Yield each page of a list."""
        query.setdefault("limit", str(PAGE))
        while True:
            page = await self.request("GET", path, None, **query)
            if "items" not in page:
                raise ApiError(0, "the answer is no list; something else stands in for the API server")
            yield page
            next_page = page["metadata"].get("continue")
            if not next_page:
                return
            query["continue"] = next_page

    async def events(self, path: str, opened: Callable[[], None], **query: str) -> AsyncIterator[Json]:
        """Yield the events of one watch request, and call `opened` once the server has accepted it.

        The server is asked to end the watch within a minute, so a connection that has gone silent shows as a timeout.
        A busy server is not waited for here, because the caller must know that its cache is falling behind.
        """
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        async with self._open("GET", path, None, query, WATCH_TIMEOUT, patience=0) as response:
            opened()
            async for line in whole_lines(response.content.iter_any()):
                yield decode(line)

    async def get(self, kind: Kind, namespace: str | None, name: str) -> Json:
        return await self.request("GET", kind.path(namespace, name))

    async def find(self, kind: Kind, namespace: str | None, name: str) -> Json | None:
        """Return the object, or None if there is none."""
        try:
            return await self.get(kind, namespace, name)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def create(self, kind: Kind, body: Json, dry_run: bool = False) -> Json:
        query = {"dryRun": "All"} if dry_run else {}
        namespace = body["metadata"].get("namespace")
        return await self.request("POST", kind.path(namespace), body, **query)

    async def replace(self, kind: Kind, body: Json, subresource: str = "") -> Json:
        """Write `body` over the object. This is refused with 409 if the object has changed since `body` was read."""
        path = path_of(kind, body)
        if subresource:
            path += f"/{subresource}"
        return await self.request("PUT", path, body)

    async def patch(self, kind: Kind, target: Json, changes: Json) -> Json:
        """Merge `changes` into the object. Its UID is sent too, which keeps them off a successor of the same name."""
        metadata = changes.get("metadata", {}) | {"uid": target["metadata"]["uid"]}
        return await self.request("PATCH", path_of(kind, target), changes | {"metadata": metadata})

    async def delete(self, kind: Kind, target: Json) -> None:
        """Delete the object, unless it has changed or gone since it was read."""
        metadata = target["metadata"]
        preconditions = {key: metadata[key] for key in ("uid", "resourceVersion") if key in metadata}
        options = {"preconditions": preconditions, "propagationPolicy": "Background"}
        try:
            await self.request("DELETE", path_of(kind, target), options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise


def path_of(kind: Kind, body: Json) -> str:
    return kind.path(body["metadata"].get("namespace"), body["metadata"]["name"])


@asynccontextmanager
async def connect(target: Target = USUAL, *middlewares: aiohttp.ClientMiddlewareType) -> AsyncIterator[Api]:
    """Log in and open a connection. Raises NoClusterError if there is no usable login."""
    credentials = await login(target)
    async with new_session(credentials, *middlewares) as session:
        yield Api(session, credentials)
