"""Job queueing: its webhooks on every replica, and its controllers on the leader."""

from functools import partial

from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD, ClusterQueue, LocalQueue
from moorage.cluster.queues import QueueCache
from moorage.controllers.queues.finalizers import flavor_finalizers
from moorage.controllers.queues.manager import run_queues
from moorage.controllers.queues.metrics import drop_deleted_queue
from moorage.rules.queues.validation import check_cluster_queue, check_local_queue
from moorage.rules.validation import Errors
from moorage_app.wiring import Wiring
from webhooks.job_warnings import add_job_warning_route
from webhooks.jobs import add_job_route
from webhooks.resources import Change
from webhooks.workloads import add_workload_route, workload_check

_NO_SELECTOR = "no namespace can use this queue; set spec.namespaceSelector to {} to allow all"


def wire(wiring: Wiring) -> None:
    queues = QueueCache(wiring.cache, wiring.policies.policies)
    context, settings = wiring.context, wiring.settings
    queues.cluster_queues.subscribe(drop_deleted_queue)
    add_job_route(wiring.webhook_app, queues)
    add_job_warning_route(wiring.webhook_app, wiring.syncer.state, queues.enabled)
    add_workload_route(wiring.webhook_app, queues, context.now)
    wiring.validator.register(CLUSTER_QUEUE, _check_cluster_queue)
    wiring.validator.register(LOCAL_QUEUE, _check_local_queue)
    wiring.validator.register(WORKLOAD, workload_check(queues, wiring.client))
    queueing = partial(
        run_queues,
        context,
        queues,
        wiring.syncer,
        pods_ready_seconds=settings.pods_ready_timeout,
        lease_seconds=settings.lease_duration,
    )
    wiring.on_leader(queueing, only_with=WORKLOAD)
    # This runs without the queue CRDs too, so that flavors lose their finalizers when those go.
    wiring.on_leader(flavor_finalizers(context, queues).run, only_with=RESOURCE_FLAVOR)


async def _check_cluster_queue(change: Change[ClusterQueue]) -> Errors:
    if change.new.spec.namespace_selector is None:
        change.warnings.append(_NO_SELECTOR)
    return check_cluster_queue(change.new, change.old)


async def _check_local_queue(change: Change[LocalQueue]) -> Errors:
    return check_local_queue(change.new, change.old)
