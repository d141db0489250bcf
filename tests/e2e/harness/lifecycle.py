"""Interrupting nodes, and reading a replacement's course from a watch on the pods."""

from moorage.apis.labels import RELEASED
from moorage.rules.disruption.records import Release
from tests.e2e.harness import (
    NEVER,
    READY_AFTER,
    ApiError,
    deployment,
    is_ready,
    name_of,
    node_of,
    taint,
    wait_for,
)
from tests.e2e.harness.spot import machine, spot_workload

INTERRUPTED = "moorage.dev/interrupted"
AWS = "aws-node-termination-handler/spot-itn"


def interrupt(kube, *nodes, signal=AWS):
    """By default with AWS's notice, whose deadline no test reaches."""
    for name in nodes:
        kube.patch("Node", name, {"spec": {"taints": [taint(signal)]}})


def budget(name, namespace, **spec):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": {"matchLabels": {"app": name}}, **spec},
    }


def quota(kube, namespace, pods):
    metadata = {"name": "pods", "namespace": namespace}
    spec = {"hard": {"pods": str(pods)}}
    kube.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": spec})
    wait_for(lambda: kube.get("ResourceQuota", "pods", namespace)["status"]["used"])


def start_web(kube, namespace, component=None, *, mode="Enforce", replicas=1, **template):
    """On the node `first`, which must be the best there is."""
    kube.create(spot_workload("shop", namespace, spec={"mode": mode}, web=component or {}))
    kube.create(deployment("web", namespace, replicas=replicas, **{"cpu": 1, **template}))
    pods = kube.wait_ready(namespace, replicas, "app=web")
    assert set(map(node_of, pods)) == {"first"}
    return pods


def first_node(kube, namespace, **facts):
    """Of a type of its own, since an interrupted pool is remembered from test to test."""
    kube.create(machine("first", **{"type": f"first-{namespace}", **facts}))


def spare_node(kube, *, starts_pods=True, **facts):
    node = machine("spare", **{"type": "spare", **facts})
    node["metadata"]["annotations"] = {} if starts_pods else {READY_AFTER: NEVER}
    kube.create(node)


def start_pods(kube):
    kube.annotate("Node", "spare", {READY_AFTER: None})


def drain(kube, node, namespace):
    """As kubectl does it, which waits 5 s between its tries."""
    kube.cordon(node)

    def left():
        pods = kube.list("Pod", namespace, fields=f"spec.nodeName={node}")
        for pod in pods:
            try:
                kube.evict(name_of(pod), namespace)
            except ApiError as error:
                assert error.status in (404, 429), error
        return list(map(name_of, pods))

    wait_for(left, lambda names: not names, what=f"an empty {node}")


def is_released(pod):
    return RELEASED in pod["metadata"].get("labels", {})


def is_going(pod):
    return "deletionTimestamp" in pod["metadata"]


def release_on(pod):
    return Release.read(pod["metadata"].get("annotations", {}))


def released(pods):
    return [pod for pod in pods if is_released(pod) and not is_going(pod)]


def wait_released(kube, namespace, count=1):
    return wait_for(lambda: released(kube.pods(namespace)), lambda pods: len(pods) == count)


def bring_deadline_forward(kube, pod):
    release = release_on(pod)
    passed = release.model_copy(update={"deadline": release.peers.newest})
    kube.annotate("Pod", name_of(pod), passed.written(), pod["metadata"]["namespace"])


def settle(watch, nodes):
    """The pods, once the watch has seen them all Ready on just those nodes, and none released."""

    def states():
        return sorted((node_of(p), is_ready(p), is_released(p)) for p in watch.current)

    wait_for(states, lambda seen: seen == [(n, True, False) for n in sorted(nodes)], what=nodes)
    return watch.current


def fewest_ready(watch, app="web"):
    return min(
        sum(is_ready(pod) for pod in pods if pod["metadata"]["labels"]["app"] == app)
        for pods in watch.states()
    )


def created(watch):
    return [pod for type_, pod in watch.events if type_ == "ADDED"]


def reasons(kube, namespace):
    """Of the SpotWorkload's events, with their messages."""
    return {event["reason"]: event["message"] for event in kube.events(namespace, "shop")}


def shop_status(kube, namespace):
    return kube.get("SpotWorkload", "shop", namespace)["status"]


def let_pass(moorage):
    """Returns once every controller has had its turn at what came before this call.

    A repair of a Deployment in another namespace takes several batches of the one worker.
    """
    kube, other = moorage.cluster.kube, moorage.cluster.new_namespace()
    kube.create(machine(other, taints=[taint(other)], type=other))
    place = {"tolerations": [{"key": other, "operator": "Exists"}]}
    place["nodeSelector"] = {"kubernetes.io/hostname": other}
    kube.create(spot_workload("shop", other, web={}))
    kube.create(deployment("web", other, **place))
    kube.wait_ready(other, 1)
    kube.patch("SpotWorkload", "shop", {"spec": {"components": {"web": {"vCPUs": 1}}}}, other)
    wait_for(lambda: "Repaired" in reasons(kube, other), what="a repair elsewhere")
