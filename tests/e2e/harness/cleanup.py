"""Takes away what a test created, so that the module's next test finds none of it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from moorage.apis.base import key_of
from moorage.apis.custom_kinds import CUSTOM_KINDS
from moorage.cluster.errors import NotFound
from moorage_app.options import DEFAULT_NAMESPACE
from moorage_app.sandbox.waiting import wait_for

# Owners first. The namespace controller would get to them only after five seconds.
_CONTENTS = ("CronJob", "Job", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod")
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


def remove(kube, created):
    namespaces = {key_of(each).name for each in created if each["kind"] == "Namespace"}
    namespaces.discard(DEFAULT_NAMESPACE)
    for namespace in namespaces:
        kube.delete("Namespace", namespace)
        for kind in (*_CONTENTS, *(kind for kind in CUSTOM_KINDS if kind.namespaced)):
            wait_for(
                lambda kind=kind, namespace=namespace: _empty(kube, kind, namespace),
                what=f"{kind} to leave {namespace}",
            )
    # A test that restores a CRD has not made something of its own.
    rest = [
        each
        for each in reversed(created)
        if each["kind"] not in ("Namespace", "CustomResourceDefinition")
        and key_of(each).namespace not in namespaces
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: _remove(kube, kube.kind_of(each), key_of(each)), rest))


def _empty(kube, kind, namespace):
    try:
        left = kube.list(kind, namespace)
    except NotFound:
        return True
    if left:
        kube.session.call("DELETE", kube.kind(kind).path(namespace), body=_AT_ONCE)
    for each in left:
        if each["metadata"].get("finalizers"):
            _drop_finalizers(kube, kind, key_of(each))
    return not left


def _remove(kube, kind, key):
    kube.delete(kind, key.name, key.namespace, grace_seconds=0)
    left = kube.find(kind, key.name, key.namespace)
    if left and left["metadata"].get("finalizers"):
        _drop_finalizers(kube, kind, key)


def _drop_finalizers(kube, kind, key):
    with suppress(NotFound):
        kube.patch(kind, key.name, {"metadata": {"finalizers": None}}, key.namespace)
