"""Karpenter, with one NodePool that allows spot and on-demand nodes of forty types."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import yaml

from benchmarks.autoscalers.peer import Peer
from benchmarks.offerings import REGION, ZONES, require_files
from benchmarks.quality.problem import Machine
from moorage.apis import labels as label
from moorage.apis.base import Json, Key
from moorage.apis.core import POD
from moorage.apis.karpenter import CAPACITY_TYPE
from moorage.errors import MoorageError
from moorage.rules.scheduling.matching import one_of
from moorage_app.sandbox.processes import Process

_CRDS = [
    f"crds/karpenter.{name}.yaml"
    for name in ("sh_nodepools", "sh_nodeclaims", "sh_nodeoverlays", "kwok.sh_kwoknodeclasses")
]
_FAMILIES = ("m5", "m6i", "m6a", "c5", "c6i", "c6a", "r5", "r6i", "m7i", "c7i")
_SIZES = ("large", "xlarge", "2xlarge", "4xlarge")
# As /proc/net/tcp writes them.
_LOOPBACK, _LISTENING = "0100007F", "0A"


class Karpenter(Peer):
    title = "Karpenter"
    program = "karpenter"
    instance_types = tuple(f"{family}.{size}" for family, size in product(_FAMILIES, _SIZES))
    capacity = (CAPACITY_TYPE, "spot", "on-demand")
    # consolidateAfter, a pass every 10 s, and 15 s in which it validates a decision.
    quiet_seconds = 50
    # They give `moorage plan` the same types, with the room that the kwok provider leaves.
    plan_flags = (
        f"--instance-type={','.join(instance_types)}",
        "--reserved=cpu=100m,memory=10Mi",
        "--max-pods=110",
    )

    def install(self) -> None:
        require_files(self.data, *_CRDS)
        kube = self.plane.kube
        for name in _CRDS:
            kube.create(yaml.safe_load((self.data / name).read_text()))
        node_class = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}
        kube.create(
            {
                "apiVersion": "karpenter.kwok.sh/v1alpha1",
                "kind": "KWOKNodeClass",
                "metadata": {"name": "default"},
                "spec": {"nodeRegistrationDelay": "3s"},
            }
        )
        requirements = [one_of(CAPACITY_TYPE, "spot", "on-demand"), one_of(label.ZONE, *ZONES)]
        nodes = {"nodeClassRef": node_class, "requirements": [r.to_json() for r in requirements]}
        disruption = {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "10s"}
        kube.create(
            {
                "apiVersion": "karpenter.sh/v1",
                "kind": "NodePool",
                "metadata": {"name": "default"},
                "spec": {"template": {"spec": nodes}, "disruption": disruption},
            }
        )

    def look_again(self) -> None:
        """After a pass that found nothing it waits five minutes, or until any pod is deleted."""
        spec = {"containers": [{"name": "none", "image": "none"}], "schedulerName": "none"}
        self.plane.kube.create(POD.stub(Key("default", "look-again")) | {"spec": spec})
        self.plane.kube.delete(POD, "look-again", "default")

    def _start(self, machines: Sequence[Machine], *, prefer_spot: bool) -> Process:
        """It prefers spot in any case, as the cheaper offering."""
        types = self.plane.directory / "instance-types.json"
        types.write_text(json.dumps(self._instance_types(machines)))
        ports = [self.plane.group.reserve_port() for _ in range(2)]
        flags = [
            f"--instance-types-file-path={types}",
            f"--metrics-port={ports[0]}",
            f"--health-probe-port={ports[1]}",
            "--disable-leader-election",
        ]
        process = self.plane.group.start(self.program, [self.executable(), *flags], self.plane.env)
        process.wait_until(lambda: any(map(_listeners_on, ports)))
        if any(_listeners_on(port) - {_LOOPBACK} for port in ports):
            process.kill()
            raise MoorageError(
                "this Karpenter listens on every address; use one that keeps to 127.0.0.1"
            )
        process.wait_until(lambda: "Starting workers" in process.logs())
        return process

    def _instance_types(self, machines: Sequence[Machine]) -> list[Json]:
        by_type = defaultdict(list)
        for machine in machines:
            by_type[machine.instance_type].append(machine)
        return [
            {
                "name": name,
                "architecture": "amd64",
                "operatingSystems": ["linux"],
                "resources": {"cpu": f"{own[0].millicores}m", "memory": f"{own[0].mebibytes}Mi"},
                "offerings": list(map(self._offering, own)),
            }
            for name, own in by_type.items()
        ]

    def _offering(self, machine: Machine) -> Json:
        requirements = (
            one_of(CAPACITY_TYPE, self.capacity_value(spot=machine.spot)),
            one_of(label.ZONE, machine.zone),
            one_of(label.REGION, REGION),
        )
        return {"Price": machine.price, "Requirements": [each.to_json() for each in requirements]}


def _listeners_on(port: int) -> set[str]:
    tables = (path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table)
    local = (row[1].split(":") for row in rows if row[3] == _LISTENING)
    return {address for address, number in local if int(number, 16) == port}
