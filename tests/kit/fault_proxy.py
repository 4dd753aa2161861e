"""A proxy between gpufence and a test's API server that fails on command.

Run with HOST PORT UPSTREAM CERTIFICATE KEY AUTHORITY, it reads one JSON order a line, and answers each.
"""

import asyncio
import base64
import json
import random
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import aiohttp
from aiohttp import web

EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}}


def role_of(request):
    claims = base64.urlsafe_b64decode(request.headers["Authorization"].split(".")[1] + "==")
    return json.loads(claims)["sub"].rpartition("-")[2]


def refusal(code):
    status = {"kind": "Status", "code": code, "message": f"the proxy answers {code}"}
    return web.json_response(status, status=code, headers={"Retry-After": "1"})


class Proxy:
    def __init__(self, session, upstream):
        self.session, self.upstream, self.random = session, upstream, random.Random(1)
        self.watches = {}  # The order for each open one, with its role and path.
        self.refusing = {"until": 0}
        self.writes_left, self.tripped, self.requests = None, False, {}

    def obey(self, order):
        match order["do"]:
            case "refuse":  # code, share, seconds
                self.refusing = order | {"until": time.monotonic() + order["seconds"]}
            case "cut" | "stall" | "expire":
                for watch, (role, path) in self.watches.items():
                    if role in order.get("roles", [role]) and order.get("kind", "") in path and not watch.done():
                        watch.set_result(order)
            case "trip":  # Let this many more of the operator's writes through, and answer not the last.
                self.writes_left, self.tripped = order["writes"], False
        return {"tripped": self.tripped, "requests": self.requests}

    async def handle(self, request):
        role, refusing = role_of(request), self.refusing
        self.requests[role] = self.requests.get(role, 0) + 1
        if time.monotonic() < refusing["until"] and self.random.random() < refusing["share"]:
            return refusal(refusing["code"])
        counts = (
            role == "operator"
            and request.method != "GET"
            and not {"dryRun", "leases"} & {*request.query, *request.path.split("/")}
        )
        if counts and self.writes_left == 0:
            await asyncio.Future()
        if is_last := counts and self.writes_left is not None:
            self.writes_left -= 1
            is_last = self.writes_left == 0
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        try:
            url, body = self.upstream + request.raw_path, await request.read()
            async with self.session.request(request.method, url, data=body or None, headers=headers) as answer:
                if "watch" in request.query and answer.ok:
                    return await self.relay(request, answer, role)
                body = await answer.read()
        except (aiohttp.ClientError, OSError):
            if request.transport:
                request.transport.abort()
            return web.Response()
        finally:
            self.tripped |= is_last
        if is_last:
            await asyncio.Future()
        return web.Response(status=answer.status, body=body, content_type=answer.content_type)

    async def relay(self, request, answer, role):
        response, order = web.StreamResponse(headers={"Content-Type": "application/json"}), asyncio.Future()
        await response.prepare(request)

        async def copy():
            with suppress(aiohttp.ClientError, OSError):
                async for line in answer.content:
                    await response.write(line)

        self.watches[order], copying = (role, request.path), asyncio.create_task(copy())
        try:
            await asyncio.wait([order, copying], return_when=asyncio.FIRST_COMPLETED)
        finally:
            copying.cancel()
            del self.watches[order]
        if order.done():
            await asyncio.sleep(order.result().get("seconds", 0))
            if "expire" in (order.result()["do"], order.result().get("then")):
                await response.write(json.dumps(EXPIRED).encode() + b"\n")
            else:
                await response.write(b'{"type": "MODIFIED", "obj')
                request.transport.abort()
        return response


async def serve(host, port, upstream, certificate, key, authority):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    trust = ssl.create_default_context(cafile=authority)
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    options = {"timeout": aiohttp.ClientTimeout(), "read_bufsize": 1 << 22}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust, limit=0), **options) as session:
        proxy, orders = Proxy(session, upstream), asyncio.StreamReader()
        runner = web.ServerRunner(web.Server(proxy.handle, handler_cancellation=True))
        await runner.setup()
        await web.TCPSite(runner, host, int(port), ssl_context=tls).start()
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
        async for line in orders:
            print(json.dumps(proxy.obey(json.loads(line))), flush=True)


@contextmanager
def fault_proxy(*arguments, wrapper=()):
    """Yields a function that gives an order. `wrapper` is a command that enters the server's network."""
    command = [*wrapper, sys.executable, "-P", __file__, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def order(do, **details):
            print(json.dumps({"do": do} | details), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        try:
            order("report")
            yield order
        finally:
            process.kill()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
