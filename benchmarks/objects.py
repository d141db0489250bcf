"""Objects as a real cluster has them: with all that Moorage does not read, and no two alike."""

import random
from collections.abc import Iterable, Mapping
from hashlib import sha256

from pydantic_core import from_json, to_json

from benchmarks.quality.problem import Service
from moorage.apis import labels as label
from moorage.apis.base import Json, Key
from moorage.apis.core import NAMESPACE, Pod
from moorage.apis.quantity import format_quantity, parse_quantity
from moorage.apis.spot import SPOT_WORKLOAD, SpotWorkload
from moorage.apis.spot_policy import SPOT_POLICY, SpotPolicy
from moorage.rules.pods.mutation import mutate
from moorage.rules.pods.patch import patch_for
from moorage.rules.pods.policies import Policies
from moorage.rules.policy.index import PolicyIndex
from moorage.rules.state import ClusterState

_GRACE = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}


def namespace(name: str) -> Json:
    return NAMESPACE.stub(Key("", name))


def spot_policy(name: str, **spec: object) -> Json:
    return SPOT_POLICY.stub(Key("", name)) | {"spec": {"mode": "Enforce", **spec}}


def spot_workload(key: Key, components: Mapping[str, Json]) -> Json:
    return SPOT_WORKLOAD.stub(key) | {"spec": {"components": dict(components)}}


def component_of(service: Service) -> Json:
    return {
        "frequency": service.frequency,
        "minOnDemand": f"{service.on_demand_percent}%",
        "network": service.gbps,
        "storageType": "ssd" if service.ssd else "",
        "anti-affinity": [service.name] * service.one_a_node,
    }


def deployment(key: Key, replicas: int, requests: Mapping[str, str]) -> Json:
    token = {"name": "token", "mountPath": "/var/run/secrets/token", "readOnly": True}
    container = {
        "name": "main",
        "image": f"example.invalid/{key}:1.0",
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "env": [{"name": f"SETTING_{number}", "value": f"{key}/{number}"} for number in range(4)],
        "resources": {"requests": dict(requests)},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 10},
        "volumeMounts": [token],
    }
    projected = {"sources": [{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}]}
    spec = {
        "containers": [container],
        "volumes": [{"name": "token", "projected": projected}],
        "schedulerName": "default-scheduler",
        "serviceAccountName": "default",
        "tolerations": [
            {"key": f"node.kubernetes.io/{why}", **_GRACE} for why in ("not-ready", "unreachable")
        ],
    }
    labels = {"app": key.name, "team": key.namespace}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": key.name, "namespace": key.namespace},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }


def replica_set_of(owner: Json) -> Json:
    name, spec = owner["metadata"]["name"], owner["spec"]
    revision = sha256(str(spec["template"]).encode()).hexdigest()[:10]
    labels = spec["selector"]["matchLabels"] | {label.POD_TEMPLATE_HASH: revision}
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": f"{name}-{revision}", "labels": labels, **_owned_by(owner)},
        "spec": {
            "replicas": spec["replicas"],
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec["template"]["spec"]},
        },
    }


def pod_of(owner: Json, name: str) -> Json:
    """A kube-scheduler that starts takes waiting pods in the order of their names."""
    template = copy_of(owner["spec"]["template"])
    metadata = {"name": name, "labels": template["metadata"]["labels"], **_owned_by(owner)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def copy_of(original: Json) -> Json:
    copy: Json = from_json(to_json(original))
    return copy


def binding(pod: str, node: str) -> Json:
    return {"metadata": {"name": pod}, "target": {"name": node}}


def varied_requests(dice: random.Random) -> dict[str, str]:
    return {"cpu": f"{dice.randrange(100, 1500)}m", "memory": f"{dice.randrange(128, 4096)}Mi"}


def vary(pod: Json, dice: random.Random) -> None:
    """Adds a little to its requests, so that no memo of a replica's answer serves the next."""
    requests = pod["spec"]["containers"][0]["resources"]["requests"]
    for name, unit in (("cpu", "m"), ("memory", "Mi")):
        amount = parse_quantity(requests[name]) + parse_quantity(f"{dice.randrange(50)}{unit}")
        requests[name] = format_quantity(amount)


def review_of(pod: Json, uid: str) -> Json:
    """What the API server sends when a ReplicaSet creates the pod."""
    kind = {"group": "", "version": "v1", "kind": "Pod"}
    resource = {"group": "", "version": "v1", "resource": "pods"}
    request = {
        "uid": uid,
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "namespace": pod["metadata"]["namespace"],
        "operation": "CREATE",
        "userInfo": {
            "username": "system:serviceaccount:kube-system:replicaset-controller",
            "groups": ["system:serviceaccounts", "system:authenticated"],
        },
        "object": pod,
        "oldObject": None,
        "dryRun": False,
        "options": {"kind": "CreateOptions", "apiVersion": "meta.k8s.io/v1"},
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def policies_of(sources: Iterable[Json], namespaces: Iterable[Json] = ()) -> Policies:
    """`sources` are SpotWorkloads and SpotPolicies. The latter select among `namespaces`."""
    index = PolicyIndex(
        (SpotPolicy if each["kind"] == SPOT_POLICY.name else SpotWorkload).model_validate(each)
        for each in sources
    )
    known = {each.key: each for each in map(NAMESPACE.model.model_validate, namespaces)}
    return Policies(state=ClusterState(policies=index, namespaces=known))


def admitted(pod: Json, policies: Policies) -> Json:
    """Changes the pod as the webhook does, so that a baseline gets the same one without it."""
    patch_for(pod, mutate(Pod.model_validate(pod), pod["metadata"]["namespace"], policies).edits)
    return pod


def _owned_by(owner: Json) -> Json:
    metadata = owner["metadata"]
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": metadata["name"],
        "uid": metadata["uid"],
        "controller": True,
    }
    return {"namespace": metadata["namespace"], "ownerReferences": [reference]}
