"""Submits more Jobs than a queue has quota for, ends one, and shows the quota pass on."""

from collections.abc import Iterator, Sequence

from moorage.apis import labels as label
from moorage.apis.base import find_condition
from moorage.apis.core import POD, Pod
from moorage.apis.kueue import ADMITTED, WORKLOAD, Workload
from moorage_app.sandbox.playground import Playground
from moorage_app.sandbox.pod_script import RUN_FOR
from moorage_app.sandbox.waiting import wait_for
from moorage_app.terminal import print_table, say

TITLE = "Jobs wait for quota, and run on the flavor that they are given"
_NAMESPACE = "default"


def play(sandbox: Playground) -> None:
    applied = sandbox.apply_examples("queues", _NAMESPACE)
    jobs = [each["metadata"]["name"] for each in applied if each["kind"] == "Job"]
    say("After applying manifests/examples/queues:\n")
    _show(sandbox, jobs, waiting=1)

    for pod in _pods(sandbox, jobs[0]):
        sandbox.kube.patch(POD, pod.name, {"metadata": {"annotations": {RUN_FOR: "0"}}}, _NAMESPACE)
    say(f"\nAfter the pods of {jobs[0]} have finished:\n")
    _show(sandbox, jobs, waiting=0)


def _show(sandbox: Playground, jobs: Sequence[str], *, waiting: int) -> None:
    def at_rest(rows: Sequence[Sequence[str]]) -> bool:
        states = [row[1] for row in rows]
        return "Starting" not in states and states.count("Waiting") == waiting

    rows = wait_for(lambda: list(_rows(sandbox, jobs)), at_rest, what="the queue to come to rest")
    print_table(("Job", "State", "Nodes", "Why"), rows)


def _rows(sandbox: Playground, jobs: Sequence[str]) -> Iterator[Sequence[str]]:
    for name in jobs:
        workload = Workload.model_validate(sandbox.kube.get(WORKLOAD, name, _NAMESPACE))
        told = find_condition(workload.status.conditions, ADMITTED)
        running = [pod for pod in _pods(sandbox, name) if pod.status.phase == "Running"]
        if workload.finished:
            yield name, "Finished", "", "its quota is free again"
        elif told and told.reason == "Pending" and not workload.spec.admission:
            yield name, "Waiting", "", told.message
        elif told and told.status == "True" and len(running) == workload.spec.pod_sets[0].count:
            nodes = sorted({pod.spec.node_name for pod in running})
            yield name, "Running", ", ".join(nodes), told.message
        else:
            yield name, "Starting", "", ""


def _pods(sandbox: Playground, job: str) -> list[Pod]:
    listed = sandbox.kube.list(POD, _NAMESPACE, labels=f"{label.WORKLOAD}={job}")
    return [Pod.model_validate(each) for each in listed]
