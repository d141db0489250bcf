import pytest

from moorage.apis import node_keys as keys
from moorage.apis.base import Resource
from moorage.apis.core import Pod
from moorage.apis.selectors import REQUIRED
from moorage.rules.nodes.reservations import Reservations
from moorage.rules.pods.draft import AdmissionDenied
from moorage.rules.pods.mutation import mutate
from moorage.rules.pods.patch import patch_for
from moorage.rules.pods.policies import Policies
from moorage.rules.scheduling.matching import selects_node, untolerated
from tests.builders import raw_pod
from tests.node_builders import infra_scheduler, member

INFRA, PLAIN = member(labels={keys.INFRA_ROLE: "", "disk": "ssd"}), member(labels={"disk": "ssd"})
INGRESS = Resource.model_validate(
    {"metadata": {"name": "ingress", "labels": {keys.INFRA_NAMESPACE: "true"}}}
)


def mutated(namespace, method="taints", nodes=(INFRA,), **spec):
    reservations = Reservations(
        schedulers=[infra_scheduler(method=method)] if method else [],
        infra_nodes=lambda: nodes,
        namespaces={INGRESS.key: INGRESS},
    )
    raw, policies = raw_pod(**spec), Policies(reservations=reservations)
    patch_for(raw, mutate(Pod.model_validate(raw), namespace, policies).edits)
    pod = Pod.model_validate(raw)
    assert mutate(pod, namespace, policies).edits == []
    return pod


def fits(pod):
    return selects_node(pod.spec, INFRA), selects_node(pod.spec, PLAIN)


@pytest.mark.parametrize("method", ["taints", "defaultnodeselector"])
@pytest.mark.parametrize(
    "namespace",
    [
        "ingress",
        *(f"openshift-{n}" for n in ("ingress", "image-registry", "monitoring", "logging")),
    ],
)
def test_an_infra_pod_gets_the_selector_and_the_toleration(namespace, method):
    pod = mutated(namespace, method, nodeSelector={"disk": "ssd"})
    assert fits(pod) == (True, False) and pod.spec.node_selector["disk"] == "ssd"
    assert untolerated([keys.INFRA_TAINT], pod.spec.tolerations) == []


@pytest.mark.parametrize(
    ("namespace", "arguments"),
    [
        ("ingress", {"nodes": ()}),
        ("ingress", {"method": None}),
        ("shop", {}),
        ("kube-system", {"method": "defaultnodeselector"}),
    ],
)
def test_a_pod_passes_unchanged(namespace, arguments):
    pod = mutated(namespace, **arguments)
    assert fits(pod) == (True, True) and not pod.annotations and not pod.spec.tolerations


def test_an_infra_pod_that_no_infra_node_suits_is_not_stranded():
    pod = mutated("openshift-monitoring", nodeSelector={"node-role.kubernetes.io/master": ""})
    assert keys.INFRA_ROLE not in pod.spec.node_selector
    assert "match no infra node" in pod.annotations["moorage.dev/placement"]


def test_every_term_of_an_ordinary_pod_avoids_infra_nodes():
    terms = [
        {"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in ("disk", keys.GROUP)
    ]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    assert fits(mutated("shop", "defaultnodeselector", affinity=affinity)) == (False, True)


@pytest.mark.parametrize(("namespace", "value"), [("shop", ""), ("ingress", "other")])
def test_a_contradiction_is_refused(namespace, value):
    with pytest.raises(
        AdmissionDenied, match=r"InfraScheduler infra needs .* the pod's own node selector"
    ):
        mutated(namespace, "defaultnodeselector", nodeSelector={keys.INFRA_ROLE: value})
