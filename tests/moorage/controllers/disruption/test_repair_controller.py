from datetime import timedelta

import pytest

from moorage.apis.core import POD
from moorage.apis.spot import SPOT_WORKLOAD
from moorage.cluster.errors import ApiError
from moorage.controllers.disruption.repair import RepairController
from moorage.controllers.disruption.repair_finder import RepairSettings
from moorage.rules.disruption.records import Backoff, Release, RepairAttempts
from tests.builders import NOW, raw_node, spot_workload
from tests.moorage.controllers.shop import LABELS, SHOP

TIMEOUT = timedelta(minutes=10)


def reconciler(shop, max_repairs=1, return_after=timedelta(0)):
    settings = RepairSettings(max_repairs=max_repairs, return_after=return_after, timeout=TIMEOUT)
    controller = RepairController(shop.executor, shop.syncer, settings)
    return lambda: controller._reconcile(SHOP)


def answer_dry_run(shop, refusal=None, *, services=(), budgets=()):
    lists = [{"metadata": {}, "items": list(each)} for each in (services, budgets)]
    shop.env.client.replies.clear()
    shop.env.client.replies += [
        shop.replica_set,
        *([refusal] if refusal else [shop.raw_pod(), *lists]),
    ]


async def test_one_pod_is_released_after_a_dry_run_of_its_replacement(env, shop):
    reconcile = reconciler(shop)
    shop.open(replicas=2, deployment={"minReadySeconds": 30})
    older, newer = shop.add("steady"), shop.add("steady")
    answer_dry_run(shop)
    await reconcile()
    assert [each.method for each in env.client.requests] == ["GET", "POST", "GET", "GET", "PATCH"]
    release = Release.read(shop.annotations(newer.name))
    assert (release.cause, release.deadline) == ("fallback", NOW + TIMEOUT + timedelta(seconds=30))
    assert shop.patches(older.name) == []


async def test_with_no_room_nothing_is_released_and_the_dry_run_is_not_repeated(env, shop):
    reconcile = reconciler(shop)
    shop.open(raw_node("steady", spot=False), raw_node("spot", cpu="500m"))
    shop.add("steady")
    answer_dry_run(shop)
    await reconcile()
    await reconcile()
    assert [each.method for each in env.client.requests] == ["GET", "POST", "GET", "GET"]


async def test_a_pod_that_fell_back_waits_for_return_after(env, shop):
    reconcile = reconciler(shop, return_after=timedelta(hours=2))
    shop.open()
    shop.add("steady")
    assert (await reconcile(), env.client.requests) == (3601, [])


async def test_a_dry_run_that_fails_twice_is_recorded_on_the_pod(env, shop):
    reconcile = reconciler(shop)
    shop.open()
    pod, refusal = shop.add("steady"), ApiError(403, 'pods "x" is forbidden: exceeded quota')
    answer_dry_run(shop, refusal)
    env.now += timedelta(seconds=await reconcile())
    assert shop.patches(pod.name) == []
    answer_dry_run(shop, refusal)
    await reconcile()
    cause = Backoff.read(shop.annotations(pod.name)).cause
    assert cause == "a replacement would be refused: exceeded quota"


@pytest.mark.parametrize("why", ["NewPods", "Observe", "paused", "no repairs", "not Ready"])
async def test_nothing_is_asked_where_no_repair_may_start(env, shop, why):
    reconcile = reconciler(shop, max_repairs=int(why != "no repairs"))
    shop.open(mode=why if why in ("NewPods", "Observe") else "Enforce")
    shop.add("steady", ready=why != "not Ready")
    if why == "paused":
        shop.pause()
    await reconcile()
    assert env.client.requests == []


@pytest.mark.parametrize(
    ("objects", "selector", "is_released"),
    [
        ("services", {"pod-template-hash": "h1"}, False),
        ("budgets", {"matchLabels": {"pod-template-hash": "h1"}}, False),
        ("services", {"pod-template-hash": "another"}, True),
        ("services", None, True),
        ("budgets", {"matchLabels": LABELS}, True),
    ],
)
async def test_no_pod_is_released_from_what_selects_on_its_hash(
    shop, objects, selector, is_released
):
    reconcile = reconciler(shop)
    shop.open()
    pod = shop.add("steady")
    answer_dry_run(
        shop,
        **{
            objects: [
                {"metadata": {"name": "x", "namespace": "shop"}, "spec": {"selector": selector}}
            ]
        },
    )
    await reconcile()
    assert bool(shop.patches(pod.name)) == is_released


async def test_evicting_first_is_recorded_and_backs_off_if_it_does_not_help(env, shop):
    reconcile = reconciler(shop)
    shop.open(deployment={"strategy": {"type": "Recreate"}}, repair="EvictFirst")
    old = shop.add("steady")
    gone = shop.last_put
    answer_dry_run(shop)
    await reconcile()
    recorded = shop.annotations("shop")
    assert RepairAttempts.read(recorded).components["web"].until == NOW + TIMEOUT
    assert (env.client.writes[-1].path.endswith("/eviction"), shop.evicted) == (True, [old.name])

    stored = spot_workload(metadata={"annotations": recorded}, web={"repair": "EvictFirst"})
    env.put(SPOT_WORKLOAD, stored)
    env.remove(POD, gone)
    no_better = shop.add("steady")
    assert (await reconcile(), shop.evicted) == (TIMEOUT.total_seconds(), [old.name])
    env.now += TIMEOUT
    answer_dry_run(shop)
    await reconcile()
    assert shop.evicted == [old.name, no_better.name]
    assert (
        RepairAttempts.read(shop.annotations("shop")).components["web"].until
        == env.now + 2 * TIMEOUT
    )
