import math
from datetime import UTC, datetime

import pytest

from moorage_app.sandbox.pod_script import (
    EXIT_CODE,
    READY_AFTER,
    RUN_FOR,
    STOP_AFTER,
    BoundPod,
    Script,
    read_script,
    running_status,
)


@pytest.mark.parametrize(
    ("annotations", "script"),
    [
        ({}, Script(ready_after=0, run_for=math.inf, exit_code=0, stop_after=0)),
        ({READY_AFTER: "Never"}, Script(ready_after=math.inf)),
        ({RUN_FOR: "1.5", EXIT_CODE: "137"}, Script(run_for=1.5, exit_code=137)),
        ({STOP_AFTER: "10s"}, Script(stop_after=10)),
    ],
)
def test_annotations_steer_the_pod(annotations, script):
    assert read_script(annotations) == script


@pytest.mark.parametrize(
    ("annotation", "text"),
    [(RUN_FOR, "5m"), (RUN_FOR, "nan"), (READY_AFTER, "-1"), (STOP_AFTER, ""), (EXIT_CODE, "256")],
)
def test_a_bad_value_is_refused_by_name(annotation, text):
    with pytest.raises(ValueError, match=f"{annotation} is '{text}'"):
        read_script({annotation: text})


def test_only_a_condition_that_changes_gets_a_new_transition_time():
    before = [{"type": "Initialized", "status": "True"}, {"type": "Ready", "status": "False"}]
    pod = BoundPod.model_validate({"status": {"conditions": before}})
    status = running_status(pod, datetime(2030, 1, 1, tzinfo=UTC), ready=True)
    assert {each["type"]: each["lastTransitionTime"] for each in status["conditions"]} == {
        "ContainersReady": "2030-01-01T00:00:00+00:00",
        "Ready": "2030-01-01T00:00:00+00:00",
    }
