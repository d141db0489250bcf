"""What these tests ask of the API server and of a replica."""

import base64
import ssl
import threading
from contextlib import contextmanager

from certs.issuing import read_certificates
from moorage.apis import labels as label
from moorage.apis.admission import MUTATING, VALIDATING
from moorage_app.options import DEFAULT_NAMESPACE as OURS
from tests.e2e.harness import ApiError, Moorage, pod, wait_for

# Always there, and selects pool=NAME.
FLAVOR = "blue"
ASKING = {label.FLAVOR: FLAVOR}
FLAGS = ["--shutdown-delay=0", "--lease-duration=6s", "--cert-overlap=2s"]


@contextmanager
def first_install(cluster):
    try:
        with Moorage(cluster, FLAGS) as moorage:
            yield moorage
    finally:
        for kind in (MUTATING, VALIDATING):
            cluster.kube.delete(kind, "moorage")
        cluster.kube.delete("Secret", "moorage-certs", OURS)
        cluster.kube.delete("Lease", "moorage", OURS)


def is_mutated(kube, namespace="default"):
    created = kube.create(pod("probe", namespace, labels=ASKING), dry_run=True)
    return created["spec"].get("nodeSelector") == {"pool": FLAVOR}


def webhooks(kube):
    return [
        each for kind in (MUTATING, VALIDATING) for each in kube.get(kind, "moorage")["webhooks"]
    ]


def certificates(encoded):
    return read_certificates(base64.b64decode(encoded))


def stored(kube, file):
    return certificates(kube.get("Secret", "moorage-certs", OURS)["data"][file])


def published(kube):
    bundles = {each["clientConfig"].get("caBundle", "") for each in webhooks(kube)}
    assert len(bundles) == 1
    return certificates(bundles.pop())


def served(replica):
    pem = ssl.get_server_certificate(("127.0.0.1", replica.webhook_port))
    return read_certificates(pem.encode())


@contextmanager
def no_admission_fails(kube, callers=3):
    """Keeps pods going through the webhook that fails closed, from before the block to after."""
    wait_for(lambda: is_mutated(kube))
    outcomes, stop = [], threading.Event()

    def call():
        while not stop.wait(0.02):
            try:
                outcomes.append(is_mutated(kube))
            except ApiError as error:
                outcomes.append(str(error))

    threads = [threading.Thread(target=call) for _ in range(callers)]
    for thread in threads:
        thread.start()
    try:
        wait_for(lambda: len(outcomes) > 10)
        yield
        before = len(outcomes)
        wait_for(lambda: len(outcomes) > before + 10)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert set(outcomes) == {True}
