"""Two replicas under steady pod creation, and one fault after another."""

import itertools
import time
from contextlib import ExitStack
from datetime import datetime

import pytest

from moorage.apis.admission import VALIDATING
from moorage.apis.extensions import CRD
from moorage.apis.kueue import WORKLOAD
from moorage.cluster.lease import LEASE_NAME
from moorage_app.sandbox.installation import install_kinds
from moorage_app.scheduler_config import SCHEDULER_LEASE
from tests.e2e.harness import Moorage, taint, wait_for
from tests.e2e.harness.proxy import Proxy, too_many_requests
from tests.e2e.harness.spot import machine
from tests.e2e.harness.traffic import Traffic, cache_differences
from tests.queue_builders import pod_set

KEEP_OBJECTS = True
# The Lease keeps its default, since the time that a failover takes is under test.
FLAGS = ["--watch-timeout=4s", "--shutdown-delay=1s"]
FAILOVER_SECONDS = 20
# What the default Lease must leave of that for the follower to notice and list.
CATCH_UP_SECONDS = 5

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def proxy(cluster):
    with Proxy(cluster) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def moorage(cluster, proxy):
    with Moorage(cluster, FLAGS) as moorage:
        by_proxy = proxy.kubeconfig(moorage.kubeconfig)
        for _ in range(2):
            moorage.add_replica(kubeconfig=by_proxy, scheduler=True, wait=False)
        for replica in moorage.replicas:
            replica.wait_ready()
        yield moorage


@pytest.fixture(scope="module")
def standing_traffic(moorage, cluster):
    return Traffic(cluster.kube, cluster.new_namespace())


@pytest.fixture
def traffic(standing_traffic, moorage, kube):
    """Flows before, during and after the fault. Then everything must come right."""
    traffic = standing_traffic
    with ExitStack() as witness:
        with traffic.flowing():
            traffic.wait_for_progress()
            yield traffic
            witness.enter_context(traffic.witnessed())
            traffic.wait_for_progress()
        traffic.assert_nothing_is_left_over()
    for replica in moorage.replicas:
        wait_for(lambda r=replica: cache_differences(kube, r), lambda kinds: not kinds)
        assert replica.is_ready()
        assert '"level": "error"' not in replica.logs()
    leader_and_follower(moorage)


def leader_and_follower(moorage):
    def ranked():
        leads = [replica.metric("moorage_leader") for replica in moorage.replicas]
        assert sum(leads) == 1
        return moorage.replicas if leads[0] else moorage.replicas[::-1]

    return wait_for(ranked, what="one leader")


def assert_takes_over(kube, follower, depose):
    """It must wait the Lease out, and admit. How fast it then is depends on the machine."""
    before, started = follower.metric("kueue_admitted_workloads_total"), time.monotonic()
    depose()
    old = kube.get("Lease", LEASE_NAME, follower.namespace)["spec"]
    wait_for(lambda: follower.metric("kueue_admitted_workloads_total") > before)
    print(f"the new leader admitted after {time.monotonic() - started:.1f} s")
    new = kube.get("Lease", LEASE_NAME, follower.namespace)["spec"]
    gap = datetime.fromisoformat(new["acquireTime"]) - datetime.fromisoformat(old["renewTime"])
    assert gap.total_seconds() >= old["leaseDurationSeconds"]
    assert old["leaseDurationSeconds"] + CATCH_UP_SECONDS <= FAILOVER_SECONDS


def test_the_leader_is_killed(traffic, moorage, kube):
    leader, follower = leader_and_follower(moorage)
    with traffic.witnessed():
        assert_takes_over(kube, follower, leader.server.kill)
        leader.restart()


def test_the_leader_is_frozen_past_its_lease(traffic, moorage, kube):
    leader, follower = leader_and_follower(moorage)
    with traffic.witnessed():
        try:
            assert_takes_over(kube, follower, leader.server.freeze)
        finally:
            leader.server.thaw()
        wait_for(lambda: "lost the Lease" in leader.logs())
        traffic.wait_for_progress()
    assert leader_and_follower(moorage) == [follower, leader]


def test_a_rolling_restart(traffic, moorage):
    with traffic.witnessed():
        for replica in leader_and_follower(moorage):
            assert replica.server.stop() == 0
            replica.restart()


def test_the_api_server_restarts(traffic, moorage, cluster, kube):
    with traffic.witnessed():
        cluster.api_server.kill()
        wait_for(lambda: not any(each.metric("moorage_leader") for each in moorage.replicas))
        assert all(each.is_ready() for each in moorage.replicas)
    cluster.restart_api_server()
    # A kube-scheduler exits when it loses its Lease, and its kubelet starts it again.
    for replica in moorage.replicas:
        replica.scheduler.kill()
    kube.delete("Lease", SCHEDULER_LEASE, moorage.namespace)
    for replica in moorage.replicas:
        replica.scheduler.start()


def test_every_watch_goes_silent(traffic, moorage, proxy, kube):
    with traffic.witnessed():
        silenced = set(proxy.silence_watches())
        wait_for(lambda: moorage.metric("moorage_cache_staleness_seconds", kind="Pod") > 4)
        assert "Pod" in cache_differences(kube, moorage)
        wait_for(lambda: silenced.isdisjoint(proxy.watches), what="each to be given up")


def test_a_410_hides_deletions(traffic, moorage, proxy, kube):
    kube.create(machine("doomed", price=0.1, taints=[taint("unused")]))
    wait_for(lambda: moorage.metric("moorage_cache_objects", kind="Node") == 4)
    with traffic.witnessed():
        with proxy.missing_events():
            kube.delete("Node", "doomed")
            for name in traffic.team.admitted():
                kube.delete("Job", name, traffic.namespace)
            assert "Node" in cache_differences(kube, moorage)
        wait_for(lambda: moorage.metric("moorage_cache_objects", kind="Node") == 3)
        traffic.wait_for_progress()


def test_the_api_server_throttles(traffic, proxy):
    calls = itertools.count()

    def two_in_three(_call):
        return too_many_requests() if next(calls) % 3 else None

    with traffic.witnessed(), proxy.intercepting(two_in_three):
        proxy.cut_watches()
        start = len(proxy.calls)
        wait_for(lambda: len(proxy.calls) > start + 300)


def test_a_crd_is_removed_and_restored(traffic, moorage, cluster, kube):
    def caching_workloads():
        return {'"Workload"' in replica.get("/cachez")[1] for replica in moorage.replicas}

    # With queueing off, a new Job would rightly run at once.
    with traffic.no_new_jobs():
        kube.delete(CRD, WORKLOAD.crd_name)
        wait_for(lambda: caching_workloads() == {False} and not kube.find(CRD, WORKLOAD.crd_name))
        assert all(replica.is_ready() for replica in moorage.replicas)
        install_kinds(cluster)
        wait_for(lambda: caching_workloads() == {True})
        probe = traffic.team.job("probe")
        wait_for(lambda: all(kube.create(probe, dry_run=True)["spec"]["suspend"] for _ in range(5)))


def test_an_invalid_object_is_stored(traffic, moorage, kube):
    team, unchecked = traffic.team, {"key": "unchecked", "operator": "DoesNotExist"}
    for position in range(len(kube.get(VALIDATING, "moorage")["webhooks"])):
        path = f"/webhooks/{position}/objectSelector/matchExpressions"
        kube.patch(VALIDATING, "moorage", [{"op": "add", "path": path, "value": [unchecked]}])
    with traffic.witnessed():
        team.submit("spoilt", cpu=1, priority=1)
        wait_for(lambda: "spoilt" in team.admitted())
        kube.patch(WORKLOAD, "spoilt", {"metadata": {"labels": {"unchecked": ""}}}, team.name)
        wait_for(lambda: team.patch("spoilt", podSets=[pod_set(cpu=1, memory="lots")]))
        team.wait_event("spoilt", "'lots' is not a quantity")
        for replica in moorage.replicas:
            wait_for(lambda r=replica: r.metric("moorage_cache_invalid_objects") == 1)
        # It still holds its quota, which the witness counts.
        traffic.wait_for_progress()
    kube.delete(WORKLOAD, "spoilt", team.name)
