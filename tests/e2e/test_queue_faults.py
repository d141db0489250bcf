"""Quota is never exceeded: not in a burst, after a failed write, or under a new leader."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from aiohttp import web

from moorage.apis.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD
from moorage.cluster.errors import Conflict
from tests.e2e.harness import ApiError, Moorage, condition, name_of, wait_for
from tests.e2e.harness.proxy import Proxy
from tests.e2e.harness.queues import Team, holds_quota
from tests.queue_builders import admission

CLUSTER = {"controllers": False, "scheduler": False}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def proxy(cluster):
    with Proxy(cluster) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def moorage(cluster, proxy):
    with Moorage(cluster, ["--lease-duration=8s"]) as moorage:
        moorage.add_replica(kubeconfig=proxy.kubeconfig(moorage.kubeconfig))
        yield moorage


@pytest.fixture
def team(kube, namespace, moorage):
    return Team(kube, namespace)


def writes_to(name, call):
    """Return `spec` or `status` if the call writes to that Workload."""
    _, found, rest = call.path.partition(f"/workloads/{name}")
    return call.method == "PATCH" and found and (rest.lstrip("/") or "spec")


def unavailable():
    return web.Response(status=503, text="etcd is away")


@pytest.mark.parametrize("stored_late", [True, False])
def test_an_unanswered_admission_uses_quota_until_it_is_resolved(kube, team, proxy, stored_late):
    failing = {"spec", "status"}
    with proxy.intercepting(
        lambda call: unavailable() if writes_to("a", call) in failing else None
    ):
        team.open(cpu=1).wait_status(admittedWorkloads=0)
        version = team.submit("a", cpu=1)["metadata"]["resourceVersion"]
        team.submit("b", cpu=1)
        team.wait_told("b", "short by 1")
        late = {
            "metadata": {"resourceVersion": version},
            "spec": {"admission": admission(team.name)},
        }
        if stored_late:
            kube.patch("Workload", "a", late, team.name)
            failing.clear()
            wait_for(lambda: condition(team.get("a"), "Admitted")["status"] == "True")
            assert team.admitted() == {"a"}
        else:
            failing.remove("status")
            team.wait_admitted("b")
            with pytest.raises(Conflict):
                kube.patch("Workload", "a", late, team.name)


def test_an_admission_whose_reply_is_lost_is_counted_once(team, proxy, moorage):
    with proxy.intercepting(lambda call: writes_to("a", call) == "spec" and Proxy.LOSE_REPLY):
        team.open(cpu=1).submit("a", cpu=1)
        team.submit("b", cpu=1)
        team.wait_admitted("a")
        team.wait_told("b", "short by 1")
    wait_for(lambda: moorage.metric("kueue_admitted_workloads_total", cluster_queue=team.name) == 1)
    assert team.admitted() == {"a"}


def test_a_workload_whose_admission_is_refused_says_why_and_is_tried_again(team, proxy):
    def deny(call):
        return writes_to("a", call) == "spec" and web.Response(status=403, text="a policy says no")

    with proxy.intercepting(deny):
        team.open(cpu=2).submit("a", cpu=1)
        team.submit("b", cpu=1)
        team.wait_admitted("b")
        team.wait_told("a", "a policy says no")
    team.wait_admitted("a", "b")


def test_killing_the_leader_in_a_burst_exceeds_no_quota_and_loses_nothing(cluster, kube, moorage):
    leader, follower = moorage.replicas[0], moorage.add_replica()
    wait_for(lambda: leader.metric("moorage_leader"))
    teams = [
        Team(kube, cluster.new_namespace()).open(cpu=(30, 45), cohort="both", strict=strict)
        for strict in (False, True)
    ]

    def submit(team):
        for number in range(100):
            # Retry a request that the leader's webhook was handling when it was killed.
            wait_for(
                lambda n=number: (
                    kube.find("Workload", f"w{n:02}", team.name) or team.submit(f"w{n:02}", cpu=1)
                )
            )

    def finish_all_that_run():
        for team in teams:
            for name in team.admitted():
                with suppress(ApiError):
                    team.finish(name)
        return sum(bool(condition(each, "Finished")) for each in watch.current)

    with kube.watch("Workload") as watch, ThreadPoolExecutor(2) as pool:
        submitting = pool.map(submit, teams)
        wait_for(lambda: any(map(holds_quota, watch.current)), what="admissions to begin")
        leader.server.kill()
        list(submitting)
        wait_for(lambda: sum(map(holds_quota, watch.current)) >= 60, what="the quota to fill")
        wait_for(finish_all_that_run, lambda done: done == 200, timeout=180)

    admitted = {}
    for state in watch.states():
        used = Counter(each["metadata"]["namespace"] for each in state if holds_quota(each))
        assert used.total() <= 60
        assert max(used.values(), default=0) <= 45
        admitted |= {
            (each["metadata"]["namespace"], name_of(each)): None
            for each in state
            if holds_quota(each)
        }
    assert len(admitted) == 200
    strict_order = [name for namespace, name in admitted if namespace == teams[1].name]
    assert strict_order == sorted(strict_order)
    assert 0 < follower.metric("kueue_admitted_workloads_total") < 200
    for team in teams:
        team.wait_status(pendingWorkloads=0, admittedWorkloads=0)


def test_jobs_are_left_alone_if_a_current_kueue_owns_the_crds(kube, team):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    assert kube.create(team.job("ours"), dry_run=True)["spec"]["suspend"]
    for kind in (WORKLOAD, LOCAL_QUEUE, CLUSTER_QUEUE):
        ours = kube.get("CustomResourceDefinition", kind.crd_name)
        kube.delete("CustomResourceDefinition", kind.crd_name)
        wait_for(lambda kind=kind: not kube.find("CustomResourceDefinition", kind.crd_name))
        versions = [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}]
        kube.create(
            ours
            | {"metadata": {"name": kind.crd_name}, "spec": ours["spec"] | {"versions": versions}}
        )
    wait_for(lambda: not kube.create(team.job("theirs"), dry_run=True)["spec"]["suspend"])

    def hooks():
        return [
            each["name"] for each in kube.get("MutatingWebhookConfiguration", "moorage")["webhooks"]
        ]

    wait_for(hooks, lambda names: "jobs.moorage.dev" not in names)
