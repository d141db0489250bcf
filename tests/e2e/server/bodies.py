"""A valid request for each route, and the ways to mangle one."""

import json
from pathlib import Path

import yaml
from hypothesis import strategies as st

from moorage.apis import labels as label
from moorage.apis.custom_kinds import CUSTOM_KINDS
from moorage.apis.kueue import POD_GROUP_NAME, QUEUE_NAME
from tests.builders import eviction, raw_node, raw_pod, spot_workload
from tests.e2e.harness import job, taint
from tests.e2e.server.probes import FLAVOR
from tests.queue_builders import admission, cluster_queue, flavor, job_set, local_queue, workload

NAMESPACE = "default"
_EXAMPLES = Path(__file__).parents[3] / "manifests" / "examples"
_OUR_KINDS = {kind.name for kind in CUSTOM_KINDS}

SPOT_POLICY = spot_workload(
    namespace=NAMESPACE,
    web={"frequency": 1, "vCPUs": 1, "network": 2, "minOnDemand": "20%", "affinity": ["db"]},
    db={"anti-affinity": ["db"]},
)
TOPOLOGY = next(yaml.safe_load_all((_EXAMPLES / "topology" / "sizes.yaml").read_text()))


def _pod(labels):
    term = {"matchExpressions": [{"key": "a", "operator": "Gt", "values": ["1"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"apiVersion": "v1", "kind": "Pod"} | raw_pod(
        of="web",
        namespace=NAMESPACE,
        labels=labels,
        metadata={
            "annotations": {label.PLACEMENT: "{}"},
            "creationTimestamp": "2030-01-01T00:00:00Z",
        },
        cpu="500m",
        nodeSelector={"disk": "ssd"},
        tolerations=[{"key": "a", "operator": "Exists"}],
        affinity={"nodeAffinity": required},
    )


def _reviews(*objects):
    for body in objects:
        group, _, version = body["apiVersion"].rpartition("/")
        request = {
            "uid": "u",
            "kind": {"group": group, "version": version, "kind": body["kind"]},
            "namespace": NAMESPACE,
            "name": body["metadata"]["name"],
            "operation": "CREATE",
            "dryRun": True,
            "userInfo": {"username": "someone", "groups": ["a"], "extra": {"a": ["b"]}},
            "object": body,
        }
        yield {"request": request}
        if body["kind"] != "Pod":
            old = body | {"spec": body.get("spec", {}) | {"suspend": True}}
            yield {"request": request | {"operation": "UPDATE", "oldObject": old}}


def _resources():
    examples = (yaml.safe_load_all(path.read_text()) for path in sorted(_EXAMPLES.rglob("*.yaml")))
    yield from (each for file in examples for each in file if each.get("kind") in _OUR_KINDS)
    yield from (SPOT_POLICY, _WORKLOAD, local_queue(), cluster_queue(cpu=(1, 2), cohort="c"))
    yield flavor(pool="a", taints=[taint("a")])


_WORKLOAD = workload(
    "w", NAMESPACE, cpu=1, spec={"admission": admission(), "priorityClassName": "p"}
)
_JOB = job("j", NAMESPACE, cpu=1, metadata={"labels": {QUEUE_NAME: "q"}}, spec={"parallelism": 2})
_IN_A_GROUP = {QUEUE_NAME: "q", POD_GROUP_NAME: "g"}
_UNQUEUED = job(
    "u",
    NAMESPACE,
    labels={label.SPOT_WORKLOAD: "shop", label.COMPONENT: "web"},
    spec={"podFailurePolicy": {"rules": [{"action": "Count", "onPodConditions": [{"type": "A"}]}]}},
)
_CRON_JOB = _JOB | {"kind": "CronJob", "spec": {"jobTemplate": {"spec": _UNQUEUED["spec"]}}}
_SPOT_POD = _pod({label.SPOT_WORKLOAD: "shop", label.COMPONENT: "web"})
_EVICTION = eviction("p", namespace=NAMESPACE) | {
    "deleteOptions": {"dryRun": ["All"], "preconditions": {"uid": "u"}},
}
_ARGS = [
    {"Pod": _SPOT_POD, "NodeNames": ["calm", "risky"], "Nodes": None},
    {"Pod": _SPOT_POD, "Nodes": {"items": [raw_node("calm"), raw_node("new", price=1)]}},
]
SOUND = {
    "/mutate/pods": list(
        _reviews(_pod({label.FLAVOR: FLAVOR, label.TOPOLOGY: "sizes"}), _pod({label.WORKLOAD: "w"}))
    ),
    "/mutate/jobs": list(_reviews(_JOB, job_set("s", NAMESPACE), _pod(_IN_A_GROUP))),
    "/validate/jobs": list(_reviews(_UNQUEUED, _CRON_JOB)),
    "/mutate/workloads": list(_reviews(_WORKLOAD)),
    "/validate/resources": list(_reviews(*_resources())),
    "/validate/evictions": list(_reviews(_EVICTION)),
    "/filter": _ARGS,
    "/prioritize": _ARGS,
    "/preempt": [
        {"Pod": _SPOT_POD, "NodeNameToMetaVictims": {"calm": {"Pods": [{"UID": "u"}]}}},
        {"Pod": _SPOT_POD, "NodeNameToVictims": {"risky": {"Pods": [raw_pod()]}}},
    ],
}

ABSENT = object()
# Values that are of the right type for some field, and still no good.
EDGES = [
    *(ABSENT, None, True, 0, -1, 0.5, 10**30, [], {}, [None], [{}], {"": None}),
    *("", "..", "a/b", "%", "\x00", "\ud800", "²", "1e99", "9" * 5000, "0001-01-01T00:00:00+23:00"),
]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def paths(value, above=()):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*above, step)
            yield from paths(value[step], (*above, step))


def replaced(body, path, value):
    # Not deepcopy, which would keep an object's two versions sharing their parts.
    parent = body = json.loads(json.dumps(body))
    for step in path[:-1]:
        parent = parent[step]
    if value is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return body


@st.composite
def mangled(draw, route):
    body = draw(st.sampled_from(SOUND[route]))
    for _ in range(draw(st.integers(1, 3))):
        if places := list(paths(body)):
            path = draw(st.sampled_from(places[::-1]))
            body = replaced(body, path, draw(st.sampled_from(EDGES) | ANY_JSON))
    return json.dumps(body).encode()


@st.composite
def torn(draw, route):
    text = json.dumps(draw(st.sampled_from(SOUND[route]))).encode()
    start, length = draw(st.integers(0, len(text))), draw(st.integers(0, 50))
    return text[:start] + draw(st.binary(max_size=5)) + text[start + length :]


def arbitrary():
    return ANY_JSON.map(lambda value: json.dumps(value).encode()) | st.binary()
