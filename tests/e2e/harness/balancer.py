"""Stands in for the Service in front of the replicas' webhook ports."""

import socket
import threading
from contextlib import suppress

from moorage_app.sandbox.processes import LOOPBACK


class Balancer:
    """Joins each new connection to the first port of `choose()` that accepts it."""

    def __init__(self, choose):
        self._choose = choose
        self._listener = socket.create_server((LOOPBACK, 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        _in_background(self._accept)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                _in_background(self._join, self._listener.accept()[0])

    def _join(self, caller):
        with caller:
            for port in self._choose():
                try:
                    backend = socket.create_connection((LOOPBACK, port))
                except OSError:
                    continue
                with backend:
                    answers = _in_background(_copy, backend, caller)
                    _copy(caller, backend)
                    answers.join()
                return


def _copy(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
