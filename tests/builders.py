"""Typed objects for tests of the rules, so that a case reads as three lines."""

from datetime import UTC, datetime
from itertools import count

from moorage.apis.apps import Replicated
from moorage.apis.base import Resource
from moorage.apis.core import Node, Pod
from moorage.apis.spot import SpotWorkload
from moorage.apis.spot_policy import SpotPolicy
from moorage.rules.catalog import Catalog
from moorage.rules.catalog.sheet import read_sheet
from moorage.rules.pod_summary import summarize
from moorage.rules.policy.index import PolicyIndex
from moorage.rules.state import ClusterState

NOW = datetime(2030, 1, 1, tzinfo=UTC)
_serial = count(1)


def machine_labels(
    *, spot=True, type=None, zone="a", frequency=0, price=None, labels=None, **others
):
    """`others` are network, storage and behavior. A fact given as None has no label."""
    facts = {
        "moorage.dev/capacity-type": "spot" if spot else None,
        "node.kubernetes.io/instance-type": type,
        "topology.kubernetes.io/zone": zone,
        "moorage.dev/interruption-frequency": frequency if spot else None,
        "moorage.dev/hourly-price": price,
        "moorage.dev/network-gbps": others.pop("network", None),
        "moorage.dev/storage-type": others.pop("storage", None),
        "moorage.dev/interruption-behavior": others.pop("behavior", None),
    }
    assert not others, others
    return {key: str(value) for key, value in facts.items() if value is not None} | (labels or {})


def raw_node(name, *, cpu=8, memory="32Gi", taints=(), cordoned=False, annotations=None, **facts):
    """A taint is a dict, or just its key."""
    taints = [{"key": t, "effect": "NoSchedule"} if isinstance(t, str) else t for t in taints]
    labels = {"kubernetes.io/hostname": name, **machine_labels(**facts)}
    return {
        "metadata": {"name": name, "uid": name, "labels": labels, "annotations": annotations or {}},
        "spec": {"taints": taints, "unschedulable": cordoned},
        "status": {
            "allocatable": {"cpu": str(cpu), "memory": memory, "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def node(name, **arguments):
    return Node.model_validate(raw_node(name, **arguments))


def container(name="main", *, limits=None, restart=None, **requests):
    resources = {"requests": requests, "limits": limits}
    stated = {
        part: {key: str(size) for key, size in sizes.items()}
        for part, sizes in resources.items()
        if sizes
    }
    extras = {"resources": stated, "restartPolicy": restart}
    return {"name": name, "image": "app"} | {key: value for key, value in extras.items() if value}


def raw_pod(*, of=None, hash="h1", namespace="shop", labels=None, metadata=None, cpu=None, **spec):
    """`of` names its Deployment. Any other keyword goes into its spec."""
    name = f"{of or 'pod'}-{next(_serial)}"
    own = {"name": name, "namespace": namespace, "uid": name}
    if of:
        labels = {"pod-template-hash": hash, **(labels or {})}
        owner = {"kind": "ReplicaSet", "name": f"{of}-{hash}", "uid": f"{namespace}/{of}-{hash}"}
        own["ownerReferences"] = [owner | {"controller": True}]
    if labels:
        own["labels"] = labels
    containers = [container(cpu=cpu) if cpu else container()]
    return {"metadata": own | (metadata or {}), "spec": {"containers": containers, **spec}}


def pod(**arguments):
    return Pod.model_validate(raw_pod(**arguments))


def spot_workload(name="shop", namespace="shop", *, spec=None, metadata=None, **components):
    return {
        "apiVersion": "golem.spot-os.io/v1alpha1",
        "kind": "SpotWorkload",
        "metadata": {"name": name, "namespace": namespace, **(metadata or {})},
        "spec": {"app": name, "components": components, **(spec or {})},
    }


def spot_policy(name="all", *, metadata=None, **spec):
    return {
        "apiVersion": "moorage.dev/v1alpha1",
        "kind": "SpotPolicy",
        "metadata": {"name": name, **(metadata or {})},
        "spec": {"mode": "Enforce", **spec},
    }


def namespaces(**labels):
    """As the cache has them: by key, each with these labels."""
    made = (Resource(metadata={"name": name, "labels": own}) for name, own in labels.items())
    return {each.key: each for each in made}


def eviction(name, **metadata):
    return {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, **metadata}}


def deployment(name, *, replicas=1, namespace="shop", generation=1, **template):
    spec = {"replicas": replicas, "template": raw_pod(**template)}
    metadata = {"name": name, "namespace": namespace, "generation": generation}
    return Replicated.model_validate({"metadata": metadata, "spec": spec})


def catalog(*lines):
    return Catalog(read_sheet("\n".join(lines)).rows)


def cluster_state(nodes=(), workloads=(), *, pods=(), deployments=(), **settings):
    """`workloads` are SpotWorkloads and SpotPolicies."""
    models = {"SpotWorkload": SpotWorkload, "SpotPolicy": SpotPolicy}
    built = ClusterState(
        policies=PolicyIndex(models[each["kind"]].model_validate(each) for each in workloads),
        controllers={"Deployment": {each.key: each for each in deployments}},
        **{"namespaces": namespaces(shop={}), **settings},
    )
    for each in nodes:
        built.put_node(each)
    for each in pods:
        built.update_pod(None, summarize(each))
    return built
