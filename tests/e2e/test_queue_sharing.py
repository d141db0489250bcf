"""Guaranteed quota, preemption, held queues and `moorage queues`, under the real Job controller."""

import json

import pytest

from moorage.apis.batch import READY_BY
from moorage.apis.kueue import API_VERSION, PRIORITY_CLASS_LABEL, QUEUE_NAME
from tests.e2e.harness import (
    NEVER,
    READY_AFTER,
    STOP_AFTER,
    condition,
    name_of,
    node,
    pod,
    wait_for,
)
from tests.e2e.harness.lifecycle import created, quota
from tests.e2e.harness.queues import Team
from tests.queue_builders import flavor, preempting

MOORAGE_SCHEDULER = False
SLOW = {"pod_annotations": {STOP_AFTER: NEVER}}


@pytest.fixture(scope="module", autouse=True)
def _nodes(kube, moorage):
    price = {"moorage.dev/hourly-price": "3.2"}
    kube.create_all([node(pool, {"pool": pool, **price}, cpu=32) for pool in ("a", "b")])


@pytest.fixture
def cohort(cluster, kube, namespace):
    """Opens a queue of this test's cohort."""

    def opened(cpu, **queue):
        return Team(kube, cluster.new_namespace()).open(cpu=cpu, cohort=namespace, **queue)

    return opened


def let_go(team, job):
    wait_for(lambda: all("deletionTimestamp" in each["metadata"] for each in team.pods(job)))
    for each in team.pods(job):
        team.kube.delete("Pod", name_of(each), team.name, grace_seconds=0)


def test_nothing_more_is_lent_while_an_owner_waits_and_both_commands_say_so(cluster, cohort):
    own, bor = cohort(4, strict=True), cohort(0)
    for number in range(4):
        bor.run(f"early-{number}", cpu=1)
        bor.running(f"early-{number}")
    own.run("whole", cpu=4)
    own.wait_told("whole", "cpu is short by 4")
    for number in range(10):
        bor.run(f"late-{number}", cpu=1)
    bor.end("early-0")
    bor.wait_told("late-0", f"kept for Workload {own.name}/whole, which is within the min")

    queues = json.loads(cluster.cli("queues", "-o", "json", "--waiting=2").stdout)["queues"]
    lender, borrower = (next(q for q in queues if q["name"] == t.name) for t in (own, bor))
    assert (lender["quota"][0]["lent"], borrower["quota"][0]["borrowed"]) == ("3", {own.name: "3"})
    assert (borrower["hourlyCost"], borrower["pending"]) == (0.3, 10)
    assert [(w["place"], w["name"]) for w in borrower["waiting"]] == [(1, "late-0"), (2, "late-1")]
    text = cluster.cli("explain", "job/whole", "-n", own.name).stdout
    assert "held by 3 Workloads" in text and f"{bor.name}/early-3" in text

    for number in (1, 2, 3):
        assert not any("late" in name for name in bor.admitted())
        bor.end(f"early-{number}")
    own.running("whole")
    assert bor.admitted() == set()


def test_an_owner_reclaims_the_least_and_only_once_the_pods_are_gone(moorage, kube, cohort):
    own, bor = cohort(4, more=preempting("Any")), cohort(0)
    for name, cpu in (("large", 2), ("old", 1), ("new", 1)):
        bor.run(name, cpu=cpu, **SLOW)
        bor.running(name)
    bor.run("next", cpu=1)
    own.run("urgent", cpu=2)
    own.wait_told("urgent", "waits for the pods of")
    own.wait_event("urgent", f"Workload {bor.name}/new")
    bor.wait_event("old", f"preempted for Workload {own.name}/urgent")
    let_go(bor, "new")
    bor.wait_admitted("large", "old")
    bor.wait_told("new", "kept for")
    assert own.admitted() == set()
    let_go(bor, "old")
    own.running("urgent")
    assert bor.admitted() == {"large"}
    labels = {"preempting_cluster_queue": own.name, "reason": "InCohortReclamation"}
    assert moorage.metric("kueue_preempted_workloads_total", **labels) == 2
    own.end("urgent")
    bor.wait_admitted("large", "old", "new")
    bor.running("old")
    bor.end("old")


def test_a_workload_priority_class_preempts_in_its_queue_and_evicts_pods_with_no_job(kube, cohort):
    team = cohort(2, more=preempting(within="LowerPriority"))
    named = {"metadata": {"name": team.name}, "value": 7}
    kube.create({"apiVersion": API_VERSION, "kind": "WorkloadPriorityClass", **named})
    team.submit("low", cpu=2)
    team.wait_admitted("low")
    kube.create(pod("worker", team.name, cpu=2, labels={"moorage.dev/workload": "low"}))
    kube.wait_ready(team.name, 1)
    labels = {QUEUE_NAME: team.name, PRIORITY_CLASS_LABEL: team.name}
    kube.create(team.job("high", cpu=2, metadata={"labels": labels}))
    team.running("high")
    assert kube.find("Pod", "worker", team.name) is None
    assert team.get("high")["spec"]["priority"] == 7
    assert team.pods("high")[0]["spec"]["priority"] == 0
    team.wait_told("low", "cpu is short")


STOPS = {
    "ClusterQueueStopped": (lambda team: (team.name, "ClusterQueue"), "stopPolicy"),
    "LocalQueueStopped": (lambda team: (team.name, "LocalQueue"), "stopPolicy"),
    "Deactivated": (lambda team: ("job", "Workload"), "active"),
}


@pytest.mark.parametrize("reason", STOPS)
def test_a_drained_queue_or_an_inactive_workload_stops_its_job_until_let_go(
    moorage, cohort, reason
):
    team, (subject, field) = cohort(2), STOPS[reason]
    team.run("job", cpu=1)
    team.running("job")
    if field == "stopPolicy":
        team.patch(*subject(team), stopPolicy="Hold")
        team.run("later", cpu=1)
        team.wait_told("later", "stopPolicy Hold")
        assert team.admitted() == {"job"}
    team.patch(*subject(team), **{field: "HoldAndDrain" if field == "stopPolicy" else False})
    team.wait_told("job", field)
    assert team.pods("job") == []
    assert moorage.metric("kueue_evicted_workloads_total", cluster_queue=team.name, reason=reason)
    team.patch(*subject(team), **{field: None})
    team.running("job")
    team.end("job")


def test_after_a_timeout_it_tries_the_other_flavor_and_at_its_limit_is_deactivated(kube, namespace):
    waiting = {"timeout": "1h", "backoffBaseSeconds": 1, "backoffLimitCount": 1}
    flavors = flavor("a", pool="a"), flavor("b", pool="b")
    team = Team(kube, namespace).open(
        *flavors, cpu={"a": 1, "b": 1}, more={"waitForPodsReady": waiting}
    )
    team.run("stuck", cpu=1, pod_annotations={READY_AFTER: NEVER})
    for pool in "ab":
        wait_for(
            lambda p=pool: [e["spec"]["nodeSelector"] for e in team.pods("stuck")] == [{"pool": p}]
        )
        kube.annotate("Job", "stuck", {READY_BY: "2020-01-01T00:00:00+00:00"}, namespace)
    team.wait_told("stuck", "spec.active is false")
    assert "only 0 of its 1 pods" in condition(team.get("stuck"), "Admitted")["message"]
    assert "requeueState" not in team.get("stuck")["status"]


def test_an_indexed_job_gives_back_the_quota_of_its_finished_pods(kube, cohort):
    team = cohort(4)
    team.run("indexed", cpu=1, parallelism=4, spec={"completionMode": "Indexed"})
    team.running("indexed", 4)
    team.run("next", cpu=3)
    team.wait_told("next", "cpu is short by 3")
    for each in team.pods("indexed")[:3]:
        kube.finish_pod(name_of(each), team.name)
    team.running("next")
    assert team.get("indexed")["status"]["reclaimablePods"] == [{"name": "main", "count": 3}]


def test_explain_shows_why_an_admitted_jobs_pods_are_refused(cluster, kube, cohort):
    team = cohort(1)
    quota(kube, team.name, 0)
    team.run("refused", cpu=1)
    team.wait_event("refused", "exceeded quota")
    answer = json.loads(cluster.cli("explain", "job/refused", "-n", team.name, "-o", "json").stdout)
    assert "exceeded quota" in answer["queue"]["podRefusal"]


def test_a_leader_killed_in_mid_preemption_and_mid_requeue_loses_nothing(moorage, kube, cohort):
    own, bor = cohort(2, more=preempting("Any")), cohort(0)
    for name in ("one", "two"):
        bor.run(name, cpu=1, **SLOW)
        bor.running(name)
    with kube.watch("Pod") as pods, kube.watch("Workload") as workloads:
        own.run("urgent", cpu=2)
        wait_for(lambda: all(bor.get(name, "Job")["spec"]["suspend"] for name in ("one", "two")))
        moorage.server.kill()
        let_go(bor, "one")
        # As the leader would have left it, had it lived for one more write.
        kube.kubectl(
            *(
                "patch",
                "workload",
                "one",
                "-n",
                bor.name,
                "--type=merge",
                "--field-manager=moorage",
            ),
            '--patch={"spec": {"admission": null}}',
        )
        moorage.restart()
        bor.wait_told("one", "kept for")
        assert own.admitted() == set()
        let_go(bor, "two")
        own.running("urgent")
        own.end("urgent")
        for name in ("one", "two"):
            bor.running(name)
            bor.end(name)
    assert sorted(p["metadata"]["labels"]["job-name"] for p in created(pods)) == [
        "one",
        "two",
        "urgent",
    ]
    for state in workloads.states():
        held = {
            name_of(w) for w in state if w["spec"].get("admission") and not condition(w, "Finished")
        }
        assert "urgent" not in held or held == {"urgent"}
