"""The sandbox's client, with what only tests need."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from moorage_app.sandbox.kube import Kube
from moorage_app.sandbox.pod_script import EXIT_CODE, RUN_FOR
from moorage_app.sandbox.waiting import wait_for
from tests.builders import eviction
from tests.e2e.harness.readers import condition, is_ready
from tests.e2e.harness.watch import Watch


def run(command, env, *, input=None, check=True, timeout=180):
    done = subprocess.run(
        command, env=env, input=input or "", capture_output=True, text=True, timeout=timeout
    )
    assert not check or done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done


class AdminKube(Kube):
    def __init__(self, plane):
        super().__init__(plane.session)
        self._plane = plane

    def kubectl(self, *arguments, input=None):
        """Its output. It must succeed: `cluster.kubectl(check=False)` need not."""
        command = [self._plane.programs / "kubectl", *arguments]
        return run(command, self._plane.env, input=input).stdout

    def watch(self, kind, namespace="", *, labels="", fields=""):
        query = {"labelSelector": labels, "fieldSelector": fields}
        return Watch(self.session, self.kind(kind).path(namespace), query)

    def create_all(self, bodies, namespace=""):
        """Several at a time, in no order."""
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda body: self.create(body, namespace), bodies))

    def pods(self, namespace, labels=""):
        """Those that are not terminating."""
        pods = self.list("Pod", namespace, labels=labels)
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def wait_ready(self, namespace, count, labels="", **waiting):
        """The pods, once there are exactly that many and all are Ready."""
        pods = []

        def states():
            pods[:] = self.pods(namespace, labels)
            return {pod["metadata"]["name"]: _state(pod) for pod in pods}

        wait_for(
            states,
            lambda _: len(pods) == count and all(map(is_ready, pods)),
            what=f"{count} Ready pods",
            **waiting,
        )
        return pods

    def events(self, namespace="", name=""):
        return self.list("Event", namespace, fields=name and f"involvedObject.name={name}")

    def annotate(self, kind, name, annotations, namespace=""):
        return self.patch(kind, name, {"metadata": {"annotations": annotations}}, namespace)

    def finish_pod(self, name, namespace, *, exit_code=0):
        """Have the pod's containers exit, as soon as it has a node."""
        self.annotate("Pod", name, {RUN_FOR: "0", EXIT_CODE: str(exit_code)}, namespace)

    def evict(self, name, namespace):
        self.post("Pod", name, "eviction", eviction(name), namespace)

    def cordon(self, node, *, on=True):
        self.patch("Node", node, {"spec": {"unschedulable": on}})


def _state(pod):
    if is_ready(pod):
        return "Ready"
    return condition(pod, "PodScheduled").get("message") or pod["status"]["phase"]
