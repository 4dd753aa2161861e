"""An HTTP session that reaches the API server the way a Login says."""

import aiohttp

from gpufence.kube.auth.login import Login


def new_session(credentials: Login, *more: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
    """Return a session whose requests carry the credentials. `more` are middlewares that see each request first."""

    async def authorize(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        authorization = await credentials.authorization()
        if authorization:
            request.headers["Authorization"] = authorization
        request.server_hostname = credentials.server_name
        return await send(request)

    # No limit, because following a job's logs holds a connection for each worker.
    connector = aiohttp.TCPConnector(ssl=credentials.tls, limit=0)
    return aiohttp.ClientSession(
        connector=connector, middlewares=[*more, authorize], headers={"User-Agent": "gpufence"}, proxy=credentials.proxy
    )


async def close_after_watch(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """A middleware that keeps a watch's connection from being used again.

    A TLS connection keeps a buffer as large as its largest backlog, up to a third of a MiB. In a busy process, every
    connection of the pool would sooner or later carry a watch. The price is a handshake a minute for each watch.
    """
    if "watch" in request.url.query:
        request.headers["Connection"] = "close"
    return await send(request)
