"""`pause`, `resume` and `uninstall`, on the shipped manifests with registration by Service."""

import pytest

from moorage_app.install.uninstall import uninstall
from moorage_app.sandbox.installation import as_admin
from tests.e2e.harness import deployment, pod, taint, wait_for
from tests.e2e.harness.installed import installed
from tests.e2e.harness.spot import machine, nodes_of, refusal_of, spot_workload

CLUSTER = {"crds": False}
HOME = "moorage-system"
KUEUE = "kueue.x-k8s.io"
INTERRUPTED = {"spec": {"taints": [taint("moorage.dev/interrupted")]}}


@pytest.fixture(autouse=True)
def _purged_afterwards(cluster):
    yield
    cluster.kube.delete("Lease", "moorage", HOME)
    as_admin(cluster, lambda client: uninstall(client, HOME, purge=True))


@pytest.mark.parametrize("feature", ["spot", "queues", "nodes"])
def test_each_feature_runs_on_its_own_roles(cluster, feature):
    with installed(cluster, [feature], scheduler=False) as replica:
        wait_for(lambda: replica.metric("moorage_reconciles_total"), what="the leader's first pass")
        assert "forbidden" not in replica.logs()


def test_pause_stops_mutation_and_the_filter_and_resume_undoes_it(cluster, kube, namespace):
    def scheduler_of_a_new_pod():
        labels = {"moorage.dev/spot-workload": "shop", "moorage.dev/component": "picky"}
        created = kube.create(pod("probe", namespace, labels=labels), dry_run=True)
        return created["spec"]["schedulerName"]

    with installed(cluster) as replica:
        kube.create(machine("risky", frequency=4))
        kube.create(spot_workload("shop", namespace, picky={"fallback": "Wait"}))
        kube.create(deployment("picky", namespace))
        refusal_of(kube, namespace, "picky", "frequency")
        assert scheduler_of_a_new_pod() == "moorage"

        assert "is paused" in cluster.cli("pause").stdout

        assert nodes_of(kube, namespace, "picky") == {"risky": 1}
        assert scheduler_of_a_new_pod() == "default-scheduler"
        assert "has resumed" in cluster.cli("resume").stdout
        wait_for(lambda: scheduler_of_a_new_pod() == "moorage")
        assert "forbidden" not in replica.logs() + replica.scheduler.logs()
