"""Certificates as someone else would hand them to Moorage."""

import ssl
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from certs.issuing import new_authority, new_leaf, to_pem


def write_certificates(folder, authority=None):
    """Fills the folder for a server on loopback, and returns the authority."""
    now = datetime.now(UTC)
    authority = authority or new_authority(now)
    leaf = new_leaf(authority, ["127.0.0.1"], now)
    folder.mkdir(exist_ok=True)
    (folder / "ca.crt").write_bytes(to_pem([authority.certificate]))
    (folder / "tls.key").write_bytes(leaf.key_pem)
    (folder / "tls.crt").write_bytes(to_pem([leaf.certificate]))
    return authority


def trusting(authority):
    context = ssl.create_default_context(cadata=to_pem([authority.certificate]).decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


def client_certificate(authority, folder):
    """The file of a client certificate and its key."""
    leaf = new_leaf(authority, ["127.0.0.1"], datetime.now(UTC))
    certificate = (
        x509.CertificateBuilder(
            issuer_name=authority.certificate.subject,
            subject_name=leaf.certificate.subject,
            public_key=leaf.key.public_key(),
            serial_number=1,
            not_valid_before=leaf.certificate.not_valid_before_utc,
            not_valid_after=leaf.certificate.not_valid_after_utc,
        )
        .add_extension(x509.ExtendedKeyUsage([x509.OID_CLIENT_AUTH]), critical=False)
        .sign(authority.key, hashes.SHA256())
    )
    path = folder / "client.pem"
    path.write_bytes(to_pem([certificate]) + leaf.key_pem)
    return path
