"""Turn the API server's answers into JSON values, whatever a tenant has stored in them.

The server keeps JSON that is nested thousands of levels deep, in any object's managedFields for one. Python can neither
parse nor copy that. One such object must not stop a process that serves everyone, so what lies too deep becomes null.
"""

import json
import re
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from aiohttp import StreamReader
from pydantic_core import from_json

from gpufence.api.terms import Json
from gpufence.kube.errors import ApiError

DEEPEST = 100  # A pod template within a list takes about 20 levels.
# Everything up to the next bracket that stands outside a string. It never backtracks.
UP_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+(?P<bracket>[\[\]{}])')
OPENING = (b"[", b"{")


def decode(text: bytes) -> Json:
    """Return the value of one answer, or of one event of a watch. Raises ApiError if it is not JSON."""
    try:
        answer: Json = from_json(text)  # It is quick, and refuses more than 200 levels.
    except ValueError:
        answer = decode_odd(text)
    return answer


def decode_odd(text: bytes) -> Json:
    """Read what the quick parser refuses: deep nesting, or half a surrogate pair."""
    try:
        answer: Json = json.loads(without_depths(text))
    except ValueError:
        raise ApiError(0, "the answer is not JSON; something else stands in for the API server") from None
    return answer


def readable(text: bytes) -> bytes:
    """Return the text in a form that another parser can read too."""
    try:
        from_json(text)
    except ValueError:
        return without_depths(text)
    return text


def without_depths(text: bytes) -> bytes:
    """Return the JSON text with null for each list or object that is nested deeper than DEEPEST."""
    kept = []
    kept_from = 0
    position = 0
    depth = 0
    while found := UP_TO_BRACKET.match(text, position):
        position = found.end()
        if found["bracket"] in OPENING:
            depth += 1
            if depth == DEEPEST + 1:
                kept.append(text[kept_from : found.start("bracket")])
        else:
            depth -= 1
            if depth == DEEPEST:
                kept.append(b"null")
                kept_from = position
    if depth <= DEEPEST:
        kept.append(text[kept_from:])
    return b"".join(kept)


async def whole_lines(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yield each line of a watch, however long it is."""
    unfinished_line = b""
    async for chunk in chunks:
        *lines, unfinished_line = (unfinished_line + chunk).split(b"\n")
        for line in lines:
            yield line


class ReadableStream:
    """Stands in for the `content` of a response that kopf reads, since kopf brings a parser of its own."""

    def __init__(self, stream: StreamReader) -> None:
        self._stream = stream

    async def read(self) -> bytes:
        return readable(await self._stream.read())

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        async for line in whole_lines(self._stream.iter_chunked(size)):
            yield readable(line) + b"\n"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
