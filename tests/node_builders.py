"""Objects for tests of node groups and infra nodes."""

from moorage.apis import node_keys as keys
from moorage.apis.core import Node
from moorage.apis.deckhouse import NodeGroup
from moorage.apis.infra import InfraScheduler
from tests.builders import raw_node


def raw_group(name="web", node_type="Static", **spec):
    return {
        "apiVersion": "deckhouse.io/v1",
        "kind": "NodeGroup",
        "metadata": {"name": name},
        "spec": {"nodeType": node_type, **spec},
    }


def raw_cloud_group(name="web", template=None, **cloud):
    machine_class = {"kind": "AWSMachineTemplate", "name": "large"}
    instances = {"classReference": machine_class, "minPerZone": 0, "maxPerZone": 4, **cloud}
    return raw_group(name, "CloudEphemeral", cloudInstances=instances, nodeTemplate=template or {})


def raw_infra(kind="InfraScheduler", name="infra", namespace="moorage-system", **spec):
    return {
        "apiVersion": "infrascheduler.bward.dev/v1alpha1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    }


def raw_worker_set(zone, *, replicas=2, provider=None):
    """As OpenShift's installer makes them on AWS."""
    name, prefix = f"ocp-worker-{zone}", "machine.openshift.io/cluster-api"
    selector = {f"{prefix}-cluster": "ocp", f"{prefix}-machineset": name}
    labels = selector | {f"{prefix}-machine-role": "worker", f"{prefix}-machine-type": "worker"}
    provider = provider or {"instanceType": "m6i.xlarge", "placement": {"availabilityZone": zone}}
    return {
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "MachineSet",
        "metadata": {"name": name, "namespace": "openshift-machine-api"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": selector},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"metadata": {}, "providerSpec": {"value": provider}},
            },
        },
    }


def group(*arguments, **spec):
    return NodeGroup.model_validate(raw_group(*arguments, **spec))


def cloud_group(*arguments, **cloud):
    return NodeGroup.model_validate(raw_cloud_group(*arguments, **cloud))


def infra_scheduler(**arguments):
    return InfraScheduler.model_validate(raw_infra(**arguments))


def member(name="n", *marks, ready=True, labels=None, annotations=None, **arguments):
    """A node of the group `web`. Each of `marks` is an annotation without a value."""
    annotations = dict.fromkeys(marks, "") | (annotations or {})
    raw = raw_node(name, annotations=annotations, **arguments)
    raw["metadata"]["labels"] = {keys.GROUP: "web", **(labels or {})}
    raw["status"]["conditions"][0]["status"] = str(ready)
    return Node.model_validate(raw)


def edited(edit):
    """The node once the API server has applied the edit's patch."""
    return Node.model_validate(merged(edit.node.to_json(), edit.patch()))


def merged(document, patch):
    if not isinstance(patch, dict):
        return patch
    kept = {key: value for key, value in (document or {}).items() if key not in patch}
    changed = {key: value for key, value in patch.items() if value is not None}
    return kept | {key: merged((document or {}).get(key), value) for key, value in changed.items()}
