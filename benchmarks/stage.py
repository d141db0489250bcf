"""A control plane for a benchmark. It has no controllers, which would take a share of the cores."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import psutil
from prometheus_client.parser import text_string_to_metric_families
from pydantic_core import from_json

from benchmarks.load import Endpoint
from benchmarks.objects import replica_set_of
from benchmarks.results import WrongAnswer
from certs.issuing import new_authority, new_leaf, to_pem
from moorage.apis.base import Json, Key, Kind, Resource
from moorage.apis.core import POD
from moorage.cluster.lease import LEASE, LEASE_NAME
from moorage_app.options import DEFAULT_NAMESPACE
from moorage_app.sandbox.control_plane import ControlPlane
from moorage_app.sandbox.installation import install_account, install_kinds
from moorage_app.sandbox.processes import LOOPBACK, Process
from moorage_app.sandbox.replica import Replica

PROTOBUF = "application/vnd.kubernetes.protobuf"
_DAY_SECONDS = 24 * 3600
# A Lease that is neither renewed nor asked for again during a benchmark.
LONG_LEASE = f"--lease-duration={_DAY_SECONDS}"
_LONGEST_SILENCE_SECONDS = 90


class Stage(ControlPlane):
    def __enter__(self) -> Self:
        try:
            self.start_api_server()
            install_kinds(self)
            self._account = install_account(self)
        except BaseException:
            self.group.close()
            raise
        self.api = Endpoint(self.port, self.ca_file, self.session.token)
        return self

    def create(self, objects: Iterable[Json]) -> list[Json]:
        """Many at a time, so in no particular order."""
        paths = (
            (self.kube.kind_of(o).path(o["metadata"].get("namespace", "")), o) for o in objects
        )
        replies = self.api.send(self.api.request("POST", path, body) for path, body in paths)
        return [from_json(reply.body) for reply in replies]

    def deploy(self, deployments: Iterable[Json]) -> list[Json]:
        """Creates them, and returns their ReplicaSets."""
        return self.create(map(replica_set_of, self.create(deployments)))

    def delete_pods(self, pods: Iterable[Json]) -> None:
        names = ((pod["metadata"]["name"], pod["metadata"]["namespace"]) for pod in pods)
        paths = (f"{self.kube.path('Pod', *each)}?gracePeriodSeconds=0" for each in names)
        self.api.send(self.api.request("DELETE", path, accept=PROTOBUF) for path in paths)

    @cached_property
    def certificates(self) -> Path:
        """A folder with tls.crt, tls.key and ca.crt, for any server on loopback."""
        folder, now = self.directory / "certificates", datetime.now(UTC)
        authority = new_authority(now)
        leaf = new_leaf(authority, [LOOPBACK], now)
        folder.mkdir()
        (folder / "ca.crt").write_bytes(to_pem([authority.certificate]))
        (folder / "tls.crt").write_bytes(to_pem([leaf.certificate]))
        (folder / "tls.key").write_bytes(leaf.key_pem)
        return folder

    def replica(self, *, registered: bool = False) -> Replica:
        """Unless its webhooks are `registered`, pods can be created while it is down."""
        return Replica(self, self._account, webhook_url="" if registered else None)

    def schedule(self, config: Json, pods: int) -> float:
        """Runs a kube-scheduler until that many pods are bound. Pods a second, from the first."""
        # The scheduler watches in protobuf too, so the API server encodes nothing more for us.
        watch = {"watch": "true", "fieldSelector": "spec.nodeName!="}
        watch["resourceVersion"] = str(self.latest_version(POD))
        headers = {"Accept": f"{PROTOBUF};stream=watch"}
        bound: list[float] = []
        with closing(self.session.connect(_LONGEST_SILENCE_SECONDS)) as connection:
            events = self.session.send(connection, "GET", POD.path(), query=watch, headers=headers)
            scheduler = self.start_scheduler(config | {"leaderElection": {"leaderElect": False}})
            try:
                while len(bound) < pods and (size := int.from_bytes(events.read(4))):
                    if events.read(size).startswith(b"\n\x05ADDED"):
                        bound.append(time.perf_counter())
            except TimeoutError:
                pass
            finally:
                scheduler.kill()
        if len(bound) < pods:
            raise WrongAnswer(str(scheduler.failure(f"bound only {len(bound)} of {pods} pods")))
        return (pods - 1) / (bound[-1] - bound[0])

    def latest_version(self, kind: Kind[Resource]) -> int:
        page = self.session.call("GET", kind.path(), query={"limit": "1"}).body
        return int(page["metadata"]["resourceVersion"])


@contextmanager
def serving(replica: Replica, flags: Sequence[str] = ()) -> Iterator[Replica]:
    """`moorage serve`, ready, under the shipped roles. It hands its Lease back at the end."""
    replica.start_server(["--shutdown-delay=0", *flags])
    try:
        replica.wait_ready()
        yield replica
    finally:
        replica.server.stop()


@contextmanager
def following(stage: Stage, flags: Sequence[str] = ()) -> Iterator[Replica]:
    """A replica that does not lead, so that each API call that it makes is a request's."""
    held = {"holderIdentity": "another", "leaseDurationSeconds": _DAY_SECONDS}
    stage.create([LEASE.stub(Key(DEFAULT_NAMESPACE, LEASE_NAME)) | {"spec": held}])
    with serving(stage.replica(), [LONG_LEASE, *flags]) as replica:
        yield replica


def api_calls(replica: Replica) -> float:
    return metric(replica, "moorage_api_requests_total")


def metric(replica: Replica, name: str, **labels: str) -> float:
    """The sum of the samples with that name and those labels."""
    families = text_string_to_metric_families(replica.get("/metrics")[1])
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(each.value for each in samples if labels.items() <= each.labels.items())


def resident_megabytes(process: Process) -> float:
    """The most that it has held so far."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def cpu_seconds(process: Process) -> float:
    times = psutil.Process(process.pid).cpu_times()
    return float(times.user + times.system)
