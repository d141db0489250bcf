"""Records every change to a kind's objects in the background."""

import http.client
import json
import socket
import threading
from contextlib import closing, suppress

from moorage.apis.base import key_of


class Watch:
    """`events` holds (type, object), after the objects in `initial`. It survives a restart of the
    API server only if no change is lost; if one may be, leaving the `with` block fails."""

    def __init__(self, session, path, query):
        self._session, self._path, self._query = session, path, query
        listed = session.call("GET", path, query=query).body
        self.initial = listed["items"] or []
        self.events = []
        self._version = listed["metadata"]["resourceVersion"]
        self._error = None
        self._socket = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, raised, *_):
        self._stopping.set()
        while self._thread.is_alive():
            if self._socket is not None:
                with suppress(OSError):
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
            self._thread.join(0.05)
        assert raised or self._error is None, f"the watch lost events: {self._error}"

    def states(self):
        """All the objects, as they stood at the start and then after each event."""
        objects = {key_of(each): each for each in self.initial}
        yield list(objects.values())
        for type_, body in list(self.events):
            objects[key_of(body)] = body
            if type_ == "DELETED":
                del objects[key_of(body)]
            yield list(objects.values())

    @property
    def current(self):
        """What the watch has seen so far. Wait on this before judging `states`."""
        *_, last = self.states()
        return last

    def _follow(self):
        while self._error is None and not self._stopping.is_set():
            with suppress(OSError, http.client.HTTPException):
                self._read()
            self._stopping.wait(0.1)

    def _read(self):
        query = {"watch": "true", "resourceVersion": self._version, **self._query}
        with closing(self._session.connect(timeout=None)) as connection:
            connection.connect()
            self._socket = connection.sock
            response = self._session.send(connection, "GET", self._path, query=query)
            while response.status == 200 and (line := response.readline()).endswith(b"\n"):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    if event["object"]["code"] == 410:
                        self._error = event["object"]["message"]
                    return
                self._version = event["object"]["metadata"]["resourceVersion"]
                self.events.append((event["type"], event["object"]))
