import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import from_json

from moorage.cluster.nesting import parse_stored


@pytest.mark.parametrize("parse", [from_json, msgspec.json.decode])
@given(st.text('"\\[]{}a'), st.integers(300, 10_000))
def test_only_what_is_too_deep_is_lost(parse, text, depth):
    string = json.dumps(text)
    deep = f"[{string}," * depth + "0" + "]" * depth
    raw = f'{{"before": {string}, "a": {deep}, "b": {deep}, "after": [{string}]}}'
    parsed = parse_stored(parse, raw.encode())
    assert (parsed["before"], parsed["b"][1][0], parsed["after"]) == (text, text, [text])


def test_what_is_not_json_stays_an_error():
    with pytest.raises(ValueError, match="EOF"):
        parse_stored(from_json, b'{"a": [')
