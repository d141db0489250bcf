from decimal import Decimal

import pytest

from moorage.rules.requests import pod_requests
from tests.builders import container as c
from tests.builders import pod

SIDECAR = c(cpu=1, restart="Always")
CASES = {
    "containers add up": ({"containers": [c(cpu="100m"), c(cpu="200m")]}, "0.3"),
    "a limit stands in": ({"containers": [c(limits={"cpu": 2})]}, "2"),
    "a request beats its limit": ({"containers": [c(cpu=1, limits={"cpu": 2})]}, "1"),
    "the largest init container": ({"cpu": 1, "initContainers": [c(cpu=3), c(cpu=2)]}, "3"),
    "a sidecar runs beside": ({"cpu": 1, "initContainers": [SIDECAR]}, "2"),
    "init after a sidecar": ({"cpu": 1, "initContainers": [SIDECAR, c(cpu=3)]}, "4"),
    "init before a sidecar": ({"cpu": 1, "initContainers": [c(cpu=3), SIDECAR]}, "3"),
    "overhead": ({"cpu": 1, "overhead": {"cpu": "250m"}}, "1.25"),
    "pod-level request": ({"cpu": 1, "resources": {"requests": {"cpu": "4"}}}, "4"),
    "pod-level limit alone": ({"resources": {"limits": {"cpu": "4"}}}, "4"),
    "pod-level limit over requests": ({"cpu": 1, "resources": {"limits": {"cpu": "4"}}}, "1"),
}


@pytest.mark.parametrize(("spec", "cpu"), CASES.values(), ids=CASES)
def test_requests_are_counted_as_the_scheduler_counts_them(spec, cpu):
    assert pod_requests(pod(**spec).spec) == {"cpu": Decimal(cpu)}


def test_a_request_of_zero_asks_for_nothing():
    assert pod_requests(pod(containers=[c(cpu=0, limits={"cpu": 2})]).spec) == {}
