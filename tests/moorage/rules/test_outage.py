import pytest

from moorage.apis.apps import Replicated
from moorage.apis.batch import Job
from moorage.apis.labels import FLAVOR, PREFIX
from moorage.rules.outage import held_back

FAILING = [{"type": "ReplicaFailure", "status": "True"}]


def owner(model, spec, status, label=FLAVOR):
    template = {"metadata": {"labels": {label: "x"}}}
    return model.model_validate({"spec": {"template": template, **spec}, "status": status})


@pytest.mark.parametrize(
    ("model", "spec", "status", "expected"),
    [
        (Replicated, {"replicas": 2}, {"replicas": 1, "conditions": FAILING}, True),
        (Replicated, {"replicas": 2}, {"replicas": 1}, False),
        (Replicated, {"replicas": 2}, {"replicas": 2, "conditions": FAILING}, False),
        (Job, {}, {}, True),
        (Job, {}, {"active": 1}, False),
        (Job, {"suspend": True}, {}, False),
        (Job, {}, {"conditions": [{"type": "Failed", "status": "True"}]}, False),
        (Job, {"parallelism": 3, "completions": 5}, {"active": 2, "succeeded": 2}, True),
        (Job, {"parallelism": 3, "completions": 5}, {"active": 2, "succeeded": 3}, False),
        (Job, {"parallelism": 3}, {"active": 1, "succeeded": 1}, False),
    ],
)
def test_an_owner_is_held_back_while_it_lacks_pods_that_it_wants(model, spec, status, expected):
    assert held_back(owner(model, spec, status)) is expected


def test_pods_that_do_not_ask_for_moorage_were_never_turned_away():
    assert not held_back(owner(Job, {}, {}, label=f"{PREFIX}other"))
