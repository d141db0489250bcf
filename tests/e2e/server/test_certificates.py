import signal
import time
from datetime import UTC, datetime

import pytest

from certs.issuing import issued_by, trusts
from moorage.apis.admission import MUTATING, VALIDATING
from tests.e2e.harness import wait_for
from tests.e2e.server.probes import (
    OURS,
    certificates,
    first_install,
    is_mutated,
    no_admission_fails,
    published,
    served,
    stored,
)


@pytest.fixture(scope="module")
def pair(cluster):
    """Two replicas that start together."""
    with first_install(cluster) as moorage:
        for replica in [moorage.add_replica("--shutdown-delay=2s", wait=False) for _ in range(2)]:
            replica.wait_ready()
        yield moorage


def agreed(kube, pair):
    """The one CA and the leaf, once the Secret, the caBundle and every replica have the same."""

    def read():
        authority, leaf = stored(kube, "ca.crt")[0], stored(kube, "tls.crt")[0]
        assert published(kube) == (authority,)
        assert all(served(replica) == (leaf,) for replica in pair.replicas)
        assert issued_by(leaf, authority)
        return authority, leaf

    return wait_for(read, what="one CA and one leaf")


def change_secret(kube, data):
    kube.patch("Secret", "moorage-certs", {"data": data}, OURS)


def test_two_replicas_that_start_together_agree_on_one_ca(kube, pair):
    authority, leaf = agreed(kube, pair)
    assert sum(replica.logs().count("wrote the Secret") for replica in pair.replicas) == 1
    for name, certificate in (("ca", authority), ("serving", leaf)):
        expiry = pair.metric("moorage_certificate_expiry_timestamp_seconds", certificate=name)
        assert expiry == certificate.not_valid_after_utc.timestamp()


@pytest.mark.parametrize("kind", [MUTATING, VALIDATING], ids=lambda kind: kind.name)
def test_a_blanked_ca_bundle_is_repaired_as_soon_as_it_is_seen(kube, pair, kind):
    """Nothing but the watch can explain a repair, as the only timer is hourly."""
    authority, _ = agreed(kube, pair)
    kube.patch(kind, "moorage", [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])
    started = time.monotonic()
    wait_for(lambda: kube.get(kind, "moorage")["webhooks"][0]["clientConfig"]["caBundle"])
    print(f"repaired after {time.monotonic() - started:.1f} s")
    assert published(kube) == (authority,)
    wait_for(lambda: is_mutated(kube))


def test_rotating_the_leaf_fails_no_request(kube, pair):
    old_authority, old_leaf = agreed(kube, pair)
    with no_admission_fails(kube):
        change_secret(kube, {"tls.crt": None})
        authority, leaf = agreed(kube, pair)
    assert (authority == old_authority, leaf == old_leaf) == (True, False)


@pytest.mark.parametrize(
    "cause",
    [
        lambda kube: change_secret(kube, {"ca.key": None}),
        lambda kube: kube.delete("Secret", "moorage-certs", OURS),
        lambda kube: change_secret(
            kube, dict.fromkeys(("ca.crt", "tls.crt", "tls.key"), "anVuaw==")
        ),
    ],
    ids=["asked", "deleted", "corrupt"],
)
def test_rotating_the_ca_fails_no_request(kube, pair, cause):
    old_authority, old_leaf = agreed(kube, pair)
    with (
        kube.watch("Secret", OURS) as secrets,
        kube.watch(MUTATING) as configurations,
        no_admission_fails(kube),
    ):
        cause(kube)
        wait_for(lambda: stored(kube, "tls.crt") not in ((), (old_leaf,)))
        authority, _ = agreed(kube, pair)
    assert authority != old_authority

    # Open connections would hide a wrong order, so every state in between is checked too.
    bundle, leaf = (old_authority,), (old_leaf,)
    changes = [body for _, body in (*secrets.events, *configurations.events)]
    for body in sorted(changes, key=lambda body: int(body["metadata"]["resourceVersion"])):
        if body["kind"] == "Secret":
            leaf = certificates(body["data"]["tls.crt"]) or leaf
        else:
            bundle = certificates(body["webhooks"][0]["clientConfig"]["caBundle"])
        assert trusts(bundle, leaf, datetime.now(UTC))
    assert bundle == (authority,)


@pytest.mark.slow
def test_a_rolling_restart_fails_no_request(kube, pair):
    before = agreed(kube, pair)
    with no_admission_fails(kube):
        for replica in pair.replicas:
            replica.server.send(signal.SIGTERM)
            wait_for(lambda r=replica: r.get("/readyz") == (503, "shutting down\n"))
            assert replica.get("/healthz")[0] == 200
            wait_for(lambda r=replica: r.server.exit_code == 0)
            replica.restart()
    assert agreed(kube, pair) == before
