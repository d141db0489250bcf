"""Has every controller look at a namespace's pods again when a SpotPolicy's reach may have changed.

A SpotPolicy names no owner, so a change to it does not say whose keys to queue.
"""

from collections.abc import Iterable
from typing import Any

from moorage.apis.base import Resource
from moorage.cluster.informer import Informer
from moorage.cluster.state_syncer import StateSyncer
from moorage.controllers.loop import Controller, spec_changed, watch_pause
from moorage.rules.policy.selection import opts_out

_BATCH_SECONDS = 0.1


def coverage_controller(syncer: StateSyncer) -> Controller[str]:
    """Return a controller that reconciles a namespace."""
    state, cache = syncer.state, syncer.cache

    async def reconcile(namespace: str) -> None:
        await cache.pods.resync(pod.key for pod in state.pods.in_namespace(namespace))

    def if_selected(namespaces: Iterable[str]) -> Iterable[str]:
        return namespaces if state.policies.spot_policies.sources else ()

    def everywhere() -> Iterable[str]:
        return (key.name for key in cache.namespaces)

    def enqueue(namespaces: Iterable[str]) -> None:
        for namespace in namespaces:
            controller.enqueue(namespace, after=_BATCH_SECONDS)

    def namespace_of(each: Resource) -> Iterable[str]:
        return if_selected([each.namespace])

    controller = Controller[str]("spot-coverage", reconcile, workers=1)
    watch = controller.watch
    watch(syncer.spot_policies, lambda _: everywhere(), changed=spec_changed, after=_BATCH_SECONDS)
    watch(syncer.workloads, namespace_of, changed=spec_changed, after=_BATCH_SECONDS)
    watch(
        cache.namespaces,
        lambda each: if_selected([each.name]),
        changed=lambda old, new: old.labels != new.labels,
    )
    owners: list[Informer[Any]] = [*syncer.controllers.values(), syncer.jobs, syncer.cron_jobs]
    for informer in owners:
        watch(
            informer,
            lambda each: namespace_of(each) if opts_out(each) else (),
            changed=lambda old, new: opts_out(old) != opts_out(new),
            after=_BATCH_SECONDS,
        )
    watch_pause(controller, cache, lambda: if_selected(everywhere()))
    syncer.catalog.subscribe(lambda: enqueue(if_selected(everywhere())))
    return controller
