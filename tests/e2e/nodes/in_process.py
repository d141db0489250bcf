"""The controllers and the agents in the test's own process, where it can set the clock."""

import asyncio
import sys
import threading
from contextlib import suppress
from datetime import datetime

from prometheus_client import REGISTRY

from moorage.cluster.cache import Cache
from moorage.cluster.client import connect
from moorage.cluster.events import Recorder
from moorage.controllers.context import Context
from moorage.controllers.nodes.assembly import node_controllers
from moorage.rules.nodes.machine_deployments import CapiCluster
from moorage_app.node_agent.agent import Agent
from moorage_app.node_agent.apply import Applier
from moorage_app.node_agent.files import NodeFiles
from moorage_app.options import DEFAULT_NAMESPACE
from tests.e2e.harness import wait_for

AGENT = "moorage-node-agent"
# Notes each run, and refuses one value of maxPods as a kubelet would refuse a bad file.
APPLY_SCRIPT = """
import os, pathlib, sys
root = pathlib.Path(os.environ["MOORAGE_ROOT"])
with (root / "runs").open("a") as runs:
    print(os.environ["MOORAGE_ACTION"], file=runs)
if any("maxPods: 13\\n" in each.read_text() for each in root.rglob("*.conf")):
    sys.exit("the kubelet does not start")
"""
APPLY_COMMAND = [sys.executable, "-I", "-S", "-c", APPLY_SCRIPT]


class Background:
    """Runs a coroutine on a thread of its own. Stopping it loses all that it had in memory."""

    def __init__(self, coroutine):
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(coroutine)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait([self._task]))

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        with suppress(asyncio.CancelledError):
            self._task.result()


class Controllers:
    def __init__(self, kubeconfig):
        self._kubeconfig = kubeconfig
        self.set_clock("2027-01-04T12:00")
        self._running = Background(self._run())

    def set_clock(self, time):
        self.now = datetime.fromisoformat(f"{time}Z")

    def restart(self):
        self.stop()
        self._running = Background(self._run())

    def stop(self):
        self._running.stop()

    def let_act(self, controller, passes=5):
        """Return once that controller has had several more turns."""

        def turns():
            labels = {"controller": controller, "outcome": "done"}
            return REGISTRY.get_sample_value("moorage_reconciles_total", labels) or 0

        start = turns()
        wait_for(turns, lambda count: count >= start + passes, what=f"turns of {controller}")

    async def _run(self):
        async with connect(self._kubeconfig) as client, asyncio.TaskGroup() as group:
            cache, events = Cache(client, DEFAULT_NAMESPACE), Recorder(client)
            tasks = node_controllers(
                Context(cache=cache, client=client, events=events, now=lambda: self.now),
                capi=CapiCluster("prod", "default", "KubeadmConfigTemplate", "workers"),
                standby_image="example.invalid/pause",
                clock_seconds=0.1,
            )
            group.create_task(cache.run())
            group.create_task(events.run())
            await cache.synced.wait()
            for task, kind in tasks:
                group.create_task(cache.while_owned(kind, task))


def agent_kubeconfig(cluster, node_name):
    """With the token that the kubelet would give the agent's pod on that node."""
    kube = cluster.kube
    (pod,) = wait_for(
        lambda: [p for p in kube.pods(AGENT) if p["spec"].get("nodeName") == node_name],
        what=f"the agent's pod on {node_name}",
    )
    bound = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"]}
    request = {"spec": {"boundObjectRef": bound}}
    token = kube.post("ServiceAccount", AGENT, "token", request, AGENT)["status"]["token"]
    return cluster.write_kubeconfig(f"agent-{node_name}", token)


async def run_agents(kubeconfigs, roots):
    async def run(name):
        applier = Applier(files=NodeFiles(roots[name]), command=APPLY_COMMAND, timeout=60)
        async with connect(kubeconfigs[name]) as client:
            await Agent(client, name, applier).run()

    async with asyncio.TaskGroup() as group:
        for name in kubeconfigs:
            group.create_task(run(name))
