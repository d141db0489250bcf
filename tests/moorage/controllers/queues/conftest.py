import asyncio

import pytest

from moorage.apis.core import NAMESPACE
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD
from moorage.cluster.queues import QueueCache
from moorage.cluster.state_syncer import StateSyncer
from moorage.rules.pods.policies import Policies
from moorage.rules.queues.scheduler import QueueScheduler
from moorage.rules.state import ClusterState
from tests.queue_builders import cluster_queue, flavor, local_queue, namespace


@pytest.fixture
def syncer(env):
    return StateSyncer(env.cache, ClusterState())


@pytest.fixture
def queues(env, syncer):
    """The queue `team` in the namespace `lab`, with 2 CPUs of the flavor `default`."""
    policies = Policies(state=syncer.state)
    queues = QueueCache(env.cache, policies)
    policies.flavors = queues.flavors
    env.put(NAMESPACE, namespace())
    env.put(RESOURCE_FLAVOR, flavor())
    env.put(CLUSTER_QUEUE, cluster_queue(cpu=2))
    env.put(LOCAL_QUEUE, local_queue())
    env.put(WORKLOAD)
    return queues


@pytest.fixture
def scheduler(queues):
    return QueueScheduler.of(queues.view)


@pytest.fixture
async def start():
    """Run a coroutine in the background until the test ends, and fail the test if it raises."""
    tasks = []

    def start(coroutine):
        tasks.append(asyncio.create_task(coroutine))
        return tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    results = await asyncio.gather(*tasks, return_exceptions=True)
    assert [each for each in results if isinstance(each, Exception)] == []
