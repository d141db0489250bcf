"""Starts the peers, on loopback. The webhooks have the same certificate as Moorage."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.load import Endpoint
from benchmarks.stage import Stage
from moorage.apis.base import Json
from moorage_app.sandbox.processes import LOOPBACK, Process
from moorage_app.sandbox.programs import fetch

_OPA = "opa=1.17.0"


@dataclass(frozen=True)
class Webhook:
    process: Process
    endpoint: Endpoint
    path: str

    def request(self, review: Json) -> bytes:
        return self.endpoint.request("POST", self.path, review)


def start_opa(stage: Stage, tables: Json) -> Webhook:
    port, certificates = stage.group.reserve_port(), stage.certificates
    command: list[str | Path] = [
        fetch("opa", [_OPA]) / "opa",
        "run",
        "--server",
        f"--addr={LOOPBACK}:{port}",
        f"--tls-cert-file={certificates / 'tls.crt'}",
        f"--tls-private-key-file={certificates / 'tls.key'}",
        # Otherwise it asks a server on the internet for its newest version.
        "--skip-version-check",
        "--log-level=error",
        "--optimize-store-for-read-speed",
        Path(__file__).with_name("mutation.rego"),
        _stored(stage, tables),
    ]
    process = stage.group.start("opa", command, stage.env)
    return Webhook(process, Endpoint(port, certificates / "ca.crt"), "/")


def start_kopf(stage: Stage, tables: Json) -> Webhook:
    port, certificates = stage.group.reserve_port(), stage.certificates
    module = "benchmarks.peers.kopf_webhook"
    process = stage.start_python("kopf", module, str(port), certificates, _stored(stage, tables))
    return Webhook(process, Endpoint(port, certificates / "ca.crt"), "/mutate")


@contextmanager
def blind_extender(stage: Stage, port: int) -> Iterator[Process]:
    process = stage.start_python("blind", "benchmarks.peers.blind_extender", str(port))
    extender = Endpoint(port)
    try:
        request = extender.request("POST", "/filter", {"NodeNames": ["any"]})
        process.wait_until(lambda: extender.send([request], connections=1))
        yield process
    finally:
        process.kill()


def _stored(stage: Stage, tables: Json) -> Path:
    path = stage.directory / "tables.json"
    if not path.exists():
        path.write_text(json.dumps(tables))
    return path
