"""Serve the page's files and its stream of changes, to this machine's browser and to nothing else."""

import json
import re
import socket
from contextlib import aclosing, suppress
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from gpufence.dashboard.board import Board

LOOPBACK = "127.0.0.1"
# Any port, so that a tunnel works. The name is what another site cannot have, even if it resolves to this address.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
TYPES = {"css": "text/css", "html": "text/html", "js": "text/javascript", "svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not OWN_HOST.fullmatch(request.headers.get("Host", "")):
        raise web.HTTPForbidden(text=f"The Host header must name {LOOPBACK} or localhost.\n")
    if request.method != "GET":
        raise web.HTTPMethodNotAllowed(request.method, ["GET"], text="The dashboard is read-only.\n")
    return await handler(request)


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def fixed(body: bytes, content_type: str) -> Handler:
    async def send(_request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    return send


def application(board: Board) -> web.Application:
    async def events(request: web.Request) -> web.StreamResponse:
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            raise web.HTTPForbidden(text="Only the dashboard's own page may read this.\n")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            async with aclosing(board.messages()) as messages:
                async for message in messages:
                    await response.write(f"data: {json.dumps(message, separators=(',', ':'))}\n\n".encode())
        return response

    app = web.Application(middlewares=[guard])
    app.on_response_prepare.append(add_headers)
    app.router.add_get("/events", events)
    for file in files("gpufence.dashboard").joinpath("static").iterdir():
        if content_type := TYPES.get(file.name.rpartition(".")[2]):
            app.router.add_get(f"/{file.name.removesuffix('index.html')}", fixed(file.read_bytes(), content_type))
    return app


async def serve(board: Board, listener: socket.socket) -> None:
    """Until cancelled."""
    runner = web.AppRunner(application(board), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await board.run()
    finally:
        await runner.cleanup()
