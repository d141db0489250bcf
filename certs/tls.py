"""A server's TLS identity, which changes without a restart."""

import ssl
import tempfile

from cryptography import x509

from certs.issuing import read_certificates, to_pem


class Identity:
    """Listen with `context`. Connections that are open keep the certificate they began with."""

    def __init__(self, *, verifies_clients: bool = False) -> None:
        self.chain: tuple[x509.Certificate, ...] = ()
        self._verifies_clients = verifies_clients
        self.context = self._current = self._new_context()
        # Called in every handshake, whether or not the client names a server.
        self.context.sni_callback = self._choose_context

    def load(self, chain_pem: bytes, key_pem: bytes, *, client_ca_pem: bytes = b"") -> None:
        """Raises ValueError or OSError, and changes nothing, unless the parts belong together."""
        context = self._new_context()
        # `ssl` reads a key from nothing but a file.
        with tempfile.NamedTemporaryFile() as file:
            file.write(chain_pem + b"\n" + key_pem)
            file.flush()
            context.load_cert_chain(file.name, password="")
        if self._verifies_clients:
            context.load_verify_locations(cadata=to_pem(read_certificates(client_ca_pem)).decode())
        self._current, self.chain = context, read_certificates(chain_pem)

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if self._verifies_clients:
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def _choose_context(
        self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: object
    ) -> None:
        connection.context = self._current
