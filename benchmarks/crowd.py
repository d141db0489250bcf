"""A large cluster of running pods, made quickly.

The API server makes each Deployment's first pod. Copies of its stored bytes, each with a name, a
UID and a node of its own, go straight into etcd, from which the API server serves them as usual.
"""

import base64
import random
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice

from yarl import URL

from benchmarks import objects, scenario
from benchmarks.load import MERGE_PATCH, Endpoint, Reply
from benchmarks.stage import PROTOBUF, Stage
from moorage.apis.base import Json, Key, key_of

REPLICAS = 30
_DEPLOYMENTS_A_NAMESPACE = 20
# The most that etcd takes in one transaction.
_PUTS_AT_ONCE = 128
_CONDITIONS = (
    "PodReadyToStartContainers",
    "Initialized",
    "Ready",
    "ContainersReady",
    "PodScheduled",
)


class Crowd:
    """A Deployment for each node, and every second namespace's are a SpotWorkload's components."""

    def __init__(self, stage: Stage, nodes: int) -> None:
        self._stage = stage
        self._dice = dice = random.Random(8)
        flags = (str(each).partition("=") for each in stage.api_server.command)
        etcd = next(URL(value) for flag, _, value in flags if flag == "--etcd-servers")
        self._etcd = Endpoint(etcd.port or 0)
        machines = scenario.made_up_nodes(nodes)
        stage.create(scenario.node_object(*each) for each in machines.items())
        self._nodes = {
            spot: [name for name, machine in machines.items() if machine.spot >= spot]
            for spot in (True, False)
        }
        spaces = [f"team-{number}" for number in range(nodes // _DEPLOYMENTS_A_NAMESPACE)]
        names = [f"service-{number}" for number in range(_DEPLOYMENTS_A_NAMESPACE)]
        stage.create(map(objects.namespace, spaces))
        self.workloads = [Key(each, "all") for each in spaces[::2]]
        components = {name: {"frequency": 4} for name in names}
        workloads = stage.create(objects.spot_workload(key, components) for key in self.workloads)
        self.policies = objects.policies_of(workloads)
        keys = (Key(space, name) for space in spaces for name in names)
        self.owners = stage.deploy(
            objects.deployment(key, REPLICAS, objects.varied_requests(dice)) for key in keys
        )
        self.pods = len(self.owners) * REPLICAS
        firsts = stage.create(map(self._first_pod, self.owners))
        copies = self._copies(firsts, stage.api.send(map(self._set_running, firsts)))
        batches = iter(lambda: list(islice(copies, _PUTS_AT_ONCE)), [])
        self._etcd.send(map(self._transaction, batches), connections=2)

    def lose_pod(self, number: int) -> None:
        """Deletes a replica of the first SpotWorkload, also while the API server is down."""
        key = Key(self.workloads[0].namespace, _pod_name(self.owners[0], number))
        request = self._etcd.request("POST", "/v3/kv/deleterange", {"key": _etcd_key(key)})
        self._etcd.send([request], connections=1)

    def _first_pod(self, owner: Json) -> Json:
        pod = objects.admitted(objects.pod_of(owner, _pod_name(owner, 0)), self.policies)
        pod["spec"]["nodeName"] = self._node_for(pod)
        return pod

    def _node_for(self, pod: Json) -> str:
        return self._dice.choice(self._nodes[pod["spec"]["schedulerName"] != "default-scheduler"])

    def _copies(self, firsts: list[Json], replies: list[Reply]) -> Iterator[tuple[Key, bytes]]:
        for pod, owner, reply in zip(firsts, self.owners, replies, strict=True):
            metadata = pod["metadata"]
            for number in range(1, REPLICAS):
                # Each is as long as what it replaces, which keeps the protobuf whole.
                changes = {
                    metadata["name"]: _pod_name(owner, number),
                    metadata["uid"]: str(uuid.UUID(int=self._dice.getrandbits(128))),
                    pod["spec"]["nodeName"]: self._node_for(pod),
                }
                stored = reply.body
                for old, new in changes.items():
                    stored = stored.replace(old.encode(), new.encode())
                yield Key(metadata["namespace"], changes[metadata["name"]]), stored

    def _set_running(self, pod: Json) -> bytes:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        container = {
            "name": "main",
            "image": pod["spec"]["containers"][0]["image"],
            "imageID": f"example.invalid/app@sha256:{self._dice.getrandbits(256):064x}",
            "containerID": f"containerd://{self._dice.getrandbits(256):064x}",
            "ready": True,
            "started": True,
            "state": {"running": {"startedAt": now}},
        }
        conditions = [{"type": t, "status": "True", "lastTransitionTime": now} for t in _CONDITIONS]
        status = {"phase": "Running", "conditions": conditions, "containerStatuses": [container]}
        key = key_of(pod)
        path = self._stage.kube.path("Pod", key.name, key.namespace, "status")
        return self._stage.api.request(
            "PATCH", path, {"status": status}, content_type=MERGE_PATCH, accept=PROTOBUF
        )

    def _transaction(self, pods: Iterable[tuple[Key, bytes]]) -> bytes:
        puts = (
            {"key": _etcd_key(key), "value": base64.b64encode(pod).decode()} for key, pod in pods
        )
        body = {"success": [{"requestPut": each} for each in puts]}
        return self._etcd.request("POST", "/v3/kv/txn", body)


def _pod_name(owner: Json, number: int) -> str:
    return f"{owner['metadata']['name']}-{number:05}"


def _etcd_key(pod: Key) -> str:
    return base64.b64encode(f"/registry/pods/{pod}".encode()).decode()
