"""One cluster that starts with no nodes, and runs services beside a real autoscaler."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Self

from benchmarks import objects
from benchmarks.autoscalers import deployments
from benchmarks.autoscalers.deployments import NAMESPACE
from benchmarks.autoscalers.peer import Peer
from benchmarks.offerings import read_offerings
from benchmarks.quality.audit import Audit
from benchmarks.quality.problem import Machine, Service
from benchmarks.results import MOORAGE
from moorage.apis import labels as label
from moorage.apis.base import Json, Key
from moorage.apis.core import Node, Pod
from moorage.cluster.catalog_import import import_rows
from moorage.rules.plan.offerings import SPOT_TAINT
from moorage.rules.pod_summary import PodSummary, summarize
from moorage_app.options import DEFAULT_NAMESPACE
from moorage_app.sandbox.control_plane import ControlPlane
from moorage_app.sandbox.installation import as_admin, install_account, install_kinds
from moorage_app.sandbox.pod_script import READY_AFTER
from moorage_app.sandbox.replica import Replica
from moorage_app.sandbox.waiting import TimedOut, wait_for

# Minutes become seconds, as in the autoscalers' own settings.
_SERVE_FLAGS = ("--shutdown-delay=0", "--return-after=15s", "--repair-timeout=40s")
_NOTICE = {"key": "aws-node-termination-handler/spot-itn", "effect": "NoSchedule"}
_NOTICE_SECONDS = 30
_SETTLING_SECONDS = 900


class Setup(StrEnum):
    ALONE = "Autoscaler alone"
    BY_HAND = "Split by hand"
    WITH_MOORAGE = MOORAGE


class Trial(ControlPlane):
    def __init__(
        self, peer: type[Peer], setup: Setup, data: Path, serve_flags: Sequence[str] = ()
    ) -> None:
        peer.executable()
        self.offerings = read_offerings(data, peer.instance_types)
        super().__init__()
        self.peer = peer(self, data)
        self.setup = setup
        self._serve_flags = [*_SERVE_FLAGS, *self.peer.serve_flags, *serve_flags]
        self.services: dict[str, Service] = {}

    def __enter__(self) -> Self:
        try:
            self.start_api_server()
            install_kinds(self)
            self.peer.install()
            self.start_scheduler()
            self.start_controllers()
            self.wait_for_controllers()
            self.kube.create(objects.namespace(NAMESPACE))
            self.peer.offer(self.offerings.machines, prefer_spot=self.setup == Setup.ALONE)
            if self.setup == Setup.WITH_MOORAGE:
                self._start_moorage()
        except BaseException:
            self.group.close()
            raise
        return self

    def cover(self, services: Iterable[Service], **more: object) -> None:
        """Apply a SpotWorkload for the services. `more` goes into each component."""
        components = {each.name: objects.component_of(each) | more for each in services}
        self.kube.apply(objects.spot_workload(Key(NAMESPACE, "shop"), components))

    def deploy(self, services: Iterable[Service], revision: str = "1") -> None:
        """Create or change the services' Deployments. A new `revision` starts a rollout."""
        for service in services:
            self.services[service.name] = service
            self.kube.apply(deployments.budget(service))
            for each in self._deployments_of(service):
                annotations = {"revision": revision, READY_AFTER: "2"}
                each["spec"]["template"]["metadata"]["annotations"] = annotations
                self.kube.apply(each)

    def interrupt_largest_pool(self) -> None:
        """Give the spot pool with the most pods its notice, and then take its nodes away."""
        machines = self.machines()
        homes = (machines[pod.node_name] for pod in self.pods())
        ((pool, _),) = Counter(each.pool for each in homes if each.spot).most_common(1)
        doomed = [name for name, each in machines.items() if each.spot and each.pool == pool]
        for name in doomed:
            self.kube.patch("Node", name, {"spec": {"taints": [_NOTICE]}})

        def left() -> list[PodSummary]:
            return [pod for pod in self.pods() if pod.node_name in doomed]

        with suppress(TimedOut):
            wait_for(lambda: not left(), timeout=_NOTICE_SECONDS)
        for name in doomed:
            self.kube.delete("Node", name)
        for pod in left():
            self.kube.delete("Pod", pod.name, NAMESPACE, grace_seconds=0)

    def settle(self) -> None:
        """Wait until every pod is Ready, and no pod or node has come or gone for a while."""
        last: tuple[object, float] = (None, 0)

        def waiting_for() -> list[str]:
            nonlocal last
            time.sleep(2)
            nodes, pods = self.nodes(), self.pods()
            state = {each.uid for each in nodes} | {each.uid for each in pods}
            busy = [pod.name for pod in pods if not (pod.ready and pod.active)]
            busy += [n.name for n in nodes if n.terminating or {*n.spec.taints} - {SPOT_TAINT}]
            if busy or state != last[0]:
                last = state, time.monotonic()
            self.peer.look_again()
            return busy or ["quiet"] * (time.monotonic() - last[1] < self.peer.quiet_seconds)

        wait_for(waiting_for, lambda busy: not busy, timeout=_SETTLING_SECONDS, what="rest")

    def nodes(self) -> list[Node]:
        return list(map(Node.model_validate, self.kube.list("Node")))

    def pods(self) -> list[PodSummary]:
        return [summarize(Pod.model_validate(each)) for each in self.kube.list("Pod", NAMESPACE)]

    def machines(self) -> dict[str, Machine]:
        """By node."""
        key, spot, _ = self.peer.capacity
        known = {(*each.pool, each.spot): each for each in self.offerings.machines}
        return {
            node.name: known[
                node.labels[label.INSTANCE_TYPE], node.labels[label.ZONE], node.labels[key] == spot
            ]
            for node in self.nodes()
        }

    def bill(self) -> float:
        """Of every node, empty or not, in USD an hour."""
        return sum(each.price for each in self.machines().values())

    def audit(self) -> Audit:
        placed = ((self.services[pod.labels["app"]], pod.node_name) for pod in self.pods())
        return Audit(self.machines(), placed)

    def _deployments_of(self, service: Service) -> Sequence[Json]:
        if self.setup == Setup.BY_HAND:
            return deployments.split_by_hand(service, self.peer, self.offerings.machines)
        return [deployments.whole(service)]

    def _start_moorage(self) -> None:
        rows, now = self.offerings.catalog.rows, datetime.now(UTC).replace(microsecond=0)
        as_admin(self, lambda client: import_rows(client, DEFAULT_NAMESPACE, rows, now))
        account, flags = install_account(self), self._serve_flags
        # The other replica serves the webhook and the scheduler, so that the leader can be killed.
        standby = Replica(self, account)
        self.leader = Replica(self, account, webhook_url=standby.webhook_url)
        self.leader.start_server(flags)
        self.leader.server.wait_until(lambda: self.leader.metric("moorage_leader"))
        standby.start_server(flags)
        standby.start_scheduler()
        standby.wait_ready()
        self.leader.wait_ready()
