import copy

import jsonpatch
import pytest

from moorage.rules.pods.patch import Patch


@pytest.mark.parametrize(
    ("before", "edits", "after"),
    [
        ({}, [("set", ("a", "x/y~z"), 1)], {"a": {"x/y~z": 1}}),
        ({"a": {}}, [("set", ("a", "x/y~z"), 1)], {"a": {"x/y~z": 1}}),
        ({"a": None}, [("set", ("a", "b"), 1), ("set", ("a", "c"), 2)], {"a": {"b": 1, "c": 2}}),
        ({}, [("append", ("a", "b"), 1), ("append", ("a", "b"), 2)], {"a": {"b": [1, 2]}}),
        ({"a": [{}, {}]}, [("set", ("a", 1, "b", "c"), 1)], {"a": [{}, {"b": {"c": 1}}]}),
        ({"a": [1, 2]}, [("set", ("a", 0), 3), ("remove", ("a", 1))], {"a": [3]}),
    ],
)
def test_a_patch_applies(before, edits, after):
    document = copy.deepcopy(before)
    patch = Patch(document)
    for action, *arguments in edits:
        getattr(patch, action)(*arguments)
    assert jsonpatch.apply_patch(before, patch.operations) == document == after


def test_an_unchanged_value_needs_no_operation():
    patch = Patch({"a": {"b": 1}})
    patch.set(("a", "b"), 1)
    assert patch.operations == []
