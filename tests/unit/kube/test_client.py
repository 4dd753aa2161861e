import asyncio
import copy
import ssl
import sys

from aiohttp import test_utils, web

from gpufence.kube import kinds, watch
from gpufence.kube.auth import login
from gpufence.kube.auth.session import close_after_watch, new_session


def test_a_rotated_token_is_used_for_the_next_request(monkeypatch, tmp_path):
    monkeypatch.setattr(login, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setattr(
        login.ssl, "create_default_context", lambda cafile: login.ssl.SSLContext(login.ssl.PROTOCOL_TLS_CLIENT)
    )
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "example.invalid")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    credentials = login.from_service_account()
    for token in ("first", "second"):
        (tmp_path / "token").write_text(token)
        assert asyncio.run(credentials.authorization()) == f"Bearer {token}"


def test_a_change_that_cannot_be_handled_stops_no_other():
    told = []
    cache = watch.Watch(None, kinds.PODS, lambda _old, new: told.append(new["spec"]))
    cache.assume({("ns", "odd"): {"metadata": {"uid": "1"}}, ("ns", "fine"): {"metadata": {"uid": "2"}, "spec": 2}})
    assert told == [2]


def test_an_object_too_deep_for_its_handler_stops_no_other():
    deep = []
    for _level in range(sys.getrecursionlimit()):
        deep = [deep]
    told = []
    cache = watch.Watch(None, kinds.PODS, lambda _old, new: told.append(copy.deepcopy(new["spec"])))
    cache.assume(
        {
            ("ns", "deep"): {"metadata": {"uid": "1"}, "spec": deep},
            ("ns", "fine"): {"metadata": {"uid": "2"}, "spec": 2},
        }
    )
    assert told == [2]


def test_only_a_watchs_connection_is_given_up_after_use():
    connections = []

    async def answer(request):
        connections.append(request.transport)
        return web.json_response({})

    async def anonymous():
        return None

    async def ask():
        async with test_utils.RawTestServer(answer) as server:
            credentials = login.Login(str(server.make_url("")), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), anonymous)
            async with new_session(credentials, close_after_watch) as session:
                for query in ({}, {"watch": "true"}, {}, {}):
                    async with session.get(credentials.server, params=query) as response:
                        await response.read()

    asyncio.run(ask())
    first, watching, after, later = connections
    assert first is watching
    assert after is not watching
    assert later is after
