"""Answer the kubelet's liveness and readiness probes."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web

Check = Callable[[], str]  # Returns what is wrong, or nothing.


def answering(check: Check) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(_request: web.Request) -> web.Response:
        problem = check()
        return web.Response(status=503 if problem else 200, text=problem or "ok")

    return answer


@asynccontextmanager
async def serve_probes(host: str | None, port: int, live: Check, ready: Check) -> AsyncIterator[None]:
    application = web.Application()
    application.add_routes([web.get("/healthz", answering(live)), web.get("/readyz", answering(ready))])
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield
    finally:
        await runner.cleanup()
