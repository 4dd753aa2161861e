import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpufence.kube import answers
from gpufence.kube.errors import ApiError

from kit.fuzz import seeded
from kit.nesting import nested_fields, nested_lists

TEXTS = st.text('[]{}"\\a\n', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
)


def depth_of(value):
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(depth_of, value), default=0) if isinstance(value, list) else 0


@seeded
@given(VALUES, VALUES, st.sampled_from([nested_lists, nested_fields]))
def test_what_stands_beside_a_deep_value_is_read_whole(before, after, nested):
    text = f'{{"before": {json.dumps(before)}, "deep": {nested(300)}, "after": {json.dumps(after)}}}'.encode()
    for read in (answers.decode(text), json.loads(answers.readable(text))):
        assert (read["before"], read["after"]) == (before, after)
        assert depth_of(read) == answers.DEEPEST


def test_half_a_surrogate_pair_is_read():
    assert answers.decode(rb'{"opaque": "\ud800"}') == {"opaque": "\ud800"}


@pytest.mark.parametrize("text", [b"", b"<html>", b'{"items": [', b"[" * 5000, b'"' + b"\\" * 99, b"]" * 500, b"\xff"])
def test_what_is_not_json_is_an_error(text):
    with pytest.raises(ApiError, match="not JSON"):
        answers.decode(text)


def test_a_line_may_come_in_any_pieces():
    async def pieces():
        for piece in (b"a", b"b\nc\n", b"d", b"\nunfinished"):
            yield piece

    async def lines():
        return [line async for line in answers.whole_lines(pieces())]

    assert asyncio.run(lines()) == [b"ab", b"c", b"d"]
