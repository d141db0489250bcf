"""Each module gets a control plane of its own, shaped by these module-level names.

CLUSTER = {"crds": False, "controllers": False, "scheduler": False, "api_server_flags": []}
SERVE_FLAGS = ["--default-frequency=0"]
MOORAGE_SCHEDULER = False    # no kube-scheduler beside the server
KEEP_OBJECTS = True          # no cleanup between tests
"""

import pytest

from tests.e2e.harness import Cluster, Moorage, cleanup

_LOG_OFFSETS = pytest.StashKey[dict]()
_LOG_LINES_SHOWN = 40


@pytest.fixture(scope="module")
def cluster(request):
    with Cluster() as cluster:
        cluster.start(**getattr(request.module, "CLUSTER", {}))
        yield cluster


@pytest.fixture(scope="module")
def moorage(request, cluster):
    with Moorage(cluster, getattr(request.module, "SERVE_FLAGS", ())) as moorage:
        moorage.add_replica(scheduler=getattr(request.module, "MOORAGE_SCHEDULER", True))
        yield moorage


@pytest.fixture(scope="module")
def kube(cluster):
    return cluster.kube


@pytest.fixture
def namespace(cluster):
    return cluster.new_namespace()


@pytest.fixture(autouse=True)
def _between_tests(request):
    """Removes what the test itself created through `kube`. What module fixtures made stays."""
    if "cluster" not in request.fixturenames:
        yield
        return
    cluster = request.getfixturevalue("cluster")
    request.node.stash[_LOG_OFFSETS] = {
        process: process.log_path.stat().st_size for process in cluster.group.processes
    }
    created = []
    cluster.kube.on_create = created.append
    yield
    cluster.kube.on_create = lambda _: None
    if not getattr(request.module, "KEEP_OBJECTS", False):
        cleanup.remove(cluster.kube, created)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failure shows what each process logged during the test."""
    report = yield
    cluster = (item.funcargs or {}).get("cluster")
    if report.failed and cluster is not None and cluster.directory.exists():
        offsets = item.stash.get(_LOG_OFFSETS, {})
        for process in cluster.group.processes:
            text = process.log_path.read_bytes()[offsets.get(process, 0) :].decode(errors="replace")
            shown = _LOG_LINES_SHOWN if process.name.startswith("moorage") else 5
            if lines := text.splitlines()[-shown:]:
                report.sections.append((f"log of {process.name}", "\n".join(lines)))
    return report
