"""What the API server sends to the webhooks, and what passes it by."""

import pytest

from moorage.apis import labels as label
from moorage.apis.admission import MUTATING
from moorage.apis.extensions import CRD
from moorage.apis.flavor import RESOURCE_FLAVOR
from moorage.apis.kueue import WORKLOAD
from moorage.controllers.outage import RETRIED_AT
from tests.e2e.harness import ApiError, condition, deployment, job, pod, taint, wait_for
from tests.e2e.harness.spot import spot_workload
from tests.e2e.server.probes import ASKING, FLAVOR, OURS, is_mutated, webhooks

DAEMON = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d", "controller": True}


def owned_by(owner, body):
    body["metadata"]["ownerReferences"] = [owner]
    return body


def calls_for(moorage, kube, body):
    before = moorage.metric("moorage_requests_total", route="/mutate/pods")
    created = kube.create(body, dry_run=True)
    return moorage.metric("moorage_requests_total", route="/mutate/pods") - before, created


@pytest.fixture
def dead(moorage, kube):
    """Call it to kill the server. It is back for the next test."""
    yield moorage.server.kill
    if not moorage.server.running:
        moorage.restart()


@pytest.mark.parametrize(
    ("body", "calls"),
    [
        (pod("no-labels"), 1),
        (pod("asking", labels=ASKING), 1),
        (pod("exempt", "kube-system", labels=ASKING), 0),
        (pod("ours", OURS, labels=ASKING), 0),
        (pod("bound", labels=ASKING, nodeName="n"), 0),
        (pod("mirror", labels=ASKING, annotations={label.MIRROR_POD: "x"}, nodeName="n"), 0),
        (owned_by(DAEMON, pod("daemon", labels=ASKING)), 0),
    ],
    ids=lambda each: each["metadata"]["name"] if isinstance(each, dict) else "",
)
def test_a_pod_is_sent_at_most_once(moorage, kube, body, calls):
    assert calls_for(moorage, kube, body)[0] == calls


def test_a_pod_labelled_by_the_fail_open_hook_skips_the_fail_closed_one(moorage, kube, namespace):
    kube.create(spot_workload(namespace=namespace, web={}))
    owner = DAEMON | {"kind": "StatefulSet", "name": "web"}
    calls, created = calls_for(moorage, kube, owned_by(owner, pod("web-0", namespace)))
    assert (calls, created["metadata"]["labels"][label.COMPONENT]) == (1, "web")


def test_while_it_is_down_only_opted_in_pods_and_spec_changes_are_refused(dead, kube, namespace):
    held = {"finalizers": ["example.com/hold"]}
    kube.create(spot_workload(namespace=namespace, metadata=held, web={}))
    kube.create(pod("running", namespace, labels=ASKING))
    dead()

    def is_held(write, *arguments):
        try:
            write(*arguments, dry_run=True)
        except ApiError as error:
            assert "failed calling webhook" in str(error)
            return True
        return False

    for key in label.ASKING:
        assert is_held(kube.create, pod("a", namespace, labels={key: "x"}))
    assert not is_held(kube.create, pod("a", namespace))
    assert not is_held(kube.create, pod("a", namespace, labels={label.RELEASED: "x"}))
    assert not is_held(kube.patch, "Pod", "running", {"metadata": held}, namespace)
    for change in ({"labels": {"a": "b"}}, {"labels": None}, {"taints": [taint("a")]}):
        assert is_held(kube.patch, RESOURCE_FLAVOR, FLAVOR, change)
    assert not is_held(kube.patch, RESOURCE_FLAVOR, FLAVOR, {"metadata": {"labels": {"a": "b"}}})
    assert is_held(kube.patch, "SpotWorkload", "shop", {"spec": {"share": False}}, namespace)

    kube.delete("SpotWorkload", "shop", namespace)
    kube.patch("SpotWorkload", "shop", {"metadata": {"finalizers": None}}, namespace)
    assert kube.find("SpotWorkload", "shop", namespace) is None


def test_a_new_leader_ends_the_back_off_of_owners_whose_pods_were_refused(
    dead, moorage, kube, namespace
):
    kube.create(deployment("plain", namespace))
    dead()
    kube.create(deployment("web", namespace, labels=ASKING))
    kube.create(job("batch", namespace, labels=ASKING))
    wait_for(
        lambda: any(
            condition(each, "ReplicaFailure") for each in kube.list("ReplicaSet", namespace)
        )
    )
    # Pods that cannot be created yet keep the controllers from recovering unprompted.
    quota = {"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}}
    kube.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota}, namespace)
    moorage.restart()

    def prodded():
        owners = kube.list("ReplicaSet", namespace) + kube.list("Job", namespace)
        marked = [each for each in owners if RETRIED_AT in each["metadata"].get("annotations", {})]
        return {each["metadata"]["name"].partition("-")[0] for each in marked}

    wait_for(prodded, lambda names: names == {"web", "batch"})
    kube.delete("ResourceQuota", "none", namespace)
    wait_for(lambda: len(kube.pods(namespace, label.FLAVOR)) == 2)


def test_narrowed_selectors_are_kept_while_other_edits_are_undone(
    moorage, cluster, kube, namespace
):
    chosen, original = cluster.new_namespace(labels={"moorage": "on"}), webhooks(kube)[0]
    narrowing = {"namespaceSelector": {"matchLabels": {"moorage": "on"}}, "timeoutSeconds": 29}
    edit = [{"op": "replace", "path": "/webhooks/0", "value": original | narrowing}]
    kube.patch(MUTATING, "moorage", edit)
    wait_for(lambda: webhooks(kube)[0]["timeoutSeconds"] == original["timeoutSeconds"])
    moorage.restart()
    assert (is_mutated(kube, chosen), is_mutated(kube, namespace)) == (True, False)
    kube.patch(MUTATING, "moorage", [edit[0] | {"value": original}])
    wait_for(lambda: is_mutated(kube, namespace))


def test_only_kinds_whose_crds_are_ours_are_registered(moorage, kube):
    def registered():
        return {each["name"].removesuffix(".moorage.dev") for each in webhooks(kube)}

    def give_to(manager):
        kube.patch(CRD, WORKLOAD.crd_name, {"metadata": {"labels": {label.MANAGED_BY: manager}}})

    everything = registered()
    give_to("kueue")
    queueing = {"jobs", "jobsets", "queued-cronjobs", "queued-pods", "resizes", "workloads"}
    wait_for(lambda: everything - registered() == {*queueing, "workloads.validate"})
    give_to(label.MANAGER)
    wait_for(lambda: registered() == everything)
