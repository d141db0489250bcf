"""What the Secret holds, and what it should hold next."""

import base64
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from certs.issuing import (
    KeyPair,
    hosts_of,
    in_date,
    issued_by,
    names_host,
    new_authority,
    new_leaf,
    read_certificates,
    to_pem,
    trusts,
)


@dataclass(frozen=True)
class Material:
    # The authority that signs, and during a rotation also the one before it.
    trusted: tuple[x509.Certificate, ...]
    authority: KeyPair
    leaf: KeyPair

    @property
    def rotating(self) -> bool:
        return len(self.trusted) > 1

    def to_data(self) -> dict[str, str]:
        files = {
            "ca.crt": to_pem(self.trusted),
            "ca.key": self.authority.key_pem,
            "tls.crt": to_pem([self.leaf.certificate]),
            "tls.key": self.leaf.key_pem,
        }
        return {name: base64.b64encode(pem).decode() for name, pem in files.items()}


def next_material(
    data: Mapping[str, str],
    *,
    in_use: Material | None,
    hosts: Collection[str],
    now: datetime,
    settled: bool,
) -> Material:
    """What is sound in the Secret's `data`, repaired, renewed and at most one step further.

    `in_use` is what this replica serves. A rotation takes its next step only when `settled`:
    the API server and every replica have had time to take up the last one.
    """
    files = {name: base64.b64decode(text) for name, text in data.items()}
    trusted = [each for each in read_certificates(files.get("ca.crt", b"")) if in_date(each, now)]
    authority = _pair(trusted, files.get("ca.key", b""))
    leaf = _pair(read_certificates(files.get("tls.crt", b"")), files.get("tls.key", b""))
    if authority is None or _due(authority, now):
        authority, settled = new_authority(now), False
        trusted.insert(0, authority.certificate)
    if leaf is not None and not trusts(trusted, [leaf.certificate], now):
        leaf = None
    if leaf is None and in_use is not None and _bridges(in_use, authority, now):
        leaf, settled = in_use.leaf, False
        trusted += [each for each in in_use.trusted if each not in trusted]

    if leaf is None:
        leaf = new_leaf(authority, hosts, now)
    elif _needs_successor(leaf, authority, hosts, now, settled):
        # Hosts are only ever added, or replicas that differ in theirs would renew in turns.
        leaf = new_leaf(authority, {*hosts, *hosts_of(leaf.certificate)}, now)
    elif settled:
        trusted = [authority.certificate]
    return Material(tuple(trusted), authority, leaf)


def _bridges(in_use: Material, authority: KeyPair, now: datetime) -> bool:
    """Whether the leaf in use must stay until the API server has learnt of this authority."""
    certificate = in_use.leaf.certificate
    sound = trusts(in_use.trusted, [certificate], now)
    return sound and not issued_by(certificate, authority.certificate)


def _needs_successor(
    leaf: KeyPair, authority: KeyPair, hosts: Iterable[str], now: datetime, settled: bool
) -> bool:
    if not all(names_host(leaf.certificate, host) for host in hosts):
        return True
    return _due(leaf, now) if issued_by(leaf.certificate, authority.certificate) else settled


def _due(pair: KeyPair, now: datetime) -> bool:
    """Whether less than a third of its life is left."""
    start, end = pair.certificate.not_valid_before_utc, pair.certificate.not_valid_after_utc
    return now >= end - (end - start) / 3


def _pair(certificates: Iterable[x509.Certificate], key_pem: bytes) -> KeyPair | None:
    try:
        key = load_pem_private_key(key_pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
    if not isinstance(key, EllipticCurvePrivateKey):
        return None
    matches = (KeyPair(each, key) for each in certificates if each.public_key() == key.public_key())
    return next(matches, None)
