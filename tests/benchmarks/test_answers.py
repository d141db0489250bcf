import base64
import json

import pytest

from benchmarks.answers import QuotaBook, patched_pod
from benchmarks.results import Result, Target, WrongAnswer, percentile
from benchmarks.wire import cut_reply

REVIEW = {"request": {"uid": "1", "object": {"spec": {}}}}


def reply(**response):
    return json.dumps({"response": {"uid": "1", "allowed": True, **response}}).encode()


def test_a_reply_is_judged_by_the_pod_that_it_makes():
    patch = base64.b64encode(b'[{"op": "add", "path": "/spec/a", "value": 1}]').decode()
    assert patched_pod(REVIEW, reply(patch=patch)) == {"spec": {"a": 1}}
    assert patched_pod(REVIEW, reply()) == {"spec": {}}


@pytest.mark.parametrize("wrong", [{"uid": "2"}, {"allowed": False}])
def test_a_refusal_or_anothers_reply_is_wrong(wrong):
    with pytest.raises(WrongAnswer):
        patched_pod(REVIEW, reply(**wrong))


@pytest.mark.parametrize(
    ("queue", "size", "passed"), [("a", 1, "a uses 4"), ("b", 3, "all uses 6")]
)
def test_the_book_notices_a_quota_passed(queue, size, passed):
    book = QuotaBook(cohort_of={"a": "all", "b": "all"}, limits={"a": 3, "b": 3, "all": 5})
    book.admit("a", 3)
    book.finish("a", 3)
    book.admit("a", 3)
    with pytest.raises(WrongAnswer, match=passed):
        book.admit(queue, size)


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 7\r\n\r\na0\r\n\r\nb",
        b"Transfer-Encoding: chunked\r\n\r\n6\r\na0\r\n\r\n\r\n1\r\nb\r\n0\r\n\r\n",
    ],
)
def test_a_reply_is_read_only_once_it_is_whole(rest):
    whole = b"HTTP/1.1 201 Created\r\n" + rest
    assert cut_reply(whole) == (201, b"a0\r\n\r\nb")
    assert not any(cut_reply(whole[:end]) for end in range(len(whole)))


def test_contenders_take_turns_and_are_compared_by_medians():
    result, clock = Result(), iter(range(1, 7))
    result.interleave(dict.fromkeys("ab", lambda: {"turn": next(clock)}), rounds=3)
    assert result.samples["turn"] == {"a": [1, 4, 5], "b": [2, 3, 6]}
    assert result.ratio("turn", "b", "a") == 4 / 3


def test_percentiles_and_targets():
    assert percentile(list(range(200, 0, -1)), 99) == 198
    assert [Target("", each, at_least=1, at_most=2).met for each in (0, 1, 2, 3)] == [0, 1, 1, 0]
