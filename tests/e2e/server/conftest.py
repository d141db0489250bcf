import pytest

from moorage.apis.flavor import RESOURCE_FLAVOR
from tests.e2e.harness import Cluster
from tests.e2e.server.probes import FLAVOR, first_install


@pytest.fixture(scope="package")
def cluster():
    with Cluster() as cluster:
        cluster.start(scheduler=False)
        metadata = {"metadata": {"name": FLAVOR}, "labels": {"pool": FLAVOR}}
        cluster.kube.create(
            {"apiVersion": RESOURCE_FLAVOR.api_version, "kind": "ResourceFlavor"} | metadata
        )
        yield cluster


@pytest.fixture
def unstarted(cluster):
    """A Moorage with no replica yet. Not for a module that uses `moorage`."""
    with first_install(cluster) as moorage:
        yield moorage


@pytest.fixture(scope="module")
def moorage(cluster):
    with first_install(cluster) as moorage:
        moorage.add_replica()
        yield moorage
