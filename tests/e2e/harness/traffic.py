"""Steady spot pods and queued Jobs, and what must hold of them whatever fails."""

import itertools
import json
import threading
from contextlib import contextmanager, suppress
from functools import reduce
from operator import xor

from moorage.apis import labels as label
from moorage.apis.base import key_of
from moorage.apis.kueue import WORKLOAD
from moorage_app.server.health import fingerprint
from tests.e2e.harness import (
    RUN_FOR,
    ApiError,
    condition,
    deployment,
    is_ready,
    name_of,
    node_of,
    wait_for,
)
from tests.e2e.harness.queues import Team, holds_quota
from tests.e2e.harness.spot import machine, spot_workload
from tests.queue_builders import flavor

# Jobs of one core each.
QUOTA = 2
_BACKLOG = 4
_REPLICAS = 3
_PAUSE_SECONDS = 0.4


class Traffic:
    def __init__(self, kube, namespace):
        self.kube, self.namespace = kube, namespace
        self._submitting = threading.Lock()
        self._numbers = itertools.count()
        kube.create_all(
            [
                machine("calm", frequency=0, price=2),
                machine("risky", frequency=4, price=1),
                machine("batch", spot=False, labels={"pool": "batch"}),
            ]
        )
        self.team = Team(kube, namespace).open(flavor(pool="batch"), cpu=QUOTA)
        kube.create(spot_workload(namespace=namespace, web={"frequency": 1, "fallback": "Wait"}))
        # With these labels no pod is created unless Moorage has seen it.
        labels = {label.SPOT_WORKLOAD: "shop", label.COMPONENT: "web"}
        kube.create(deployment("web", namespace, replicas=_REPLICAS, labels=labels, cpu="100m"))

    @contextmanager
    def flowing(self):
        stop = threading.Event()

        def repeat(action):
            while not stop.wait(_PAUSE_SECONDS):
                with suppress(ApiError, OSError):
                    action()

        actions = (self._replace_a_pod, self._submit_a_job)
        threads = [threading.Thread(target=repeat, args=[action]) for action in actions]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    @contextmanager
    def witnessed(self):
        """Judges every state that the pods and Workloads pass through."""
        with (
            self.kube.watch("Pod", self.namespace) as pods,
            self.kube.watch(WORKLOAD, self.namespace) as workloads,
        ):
            yield
        assert max(sum(map(holds_quota, state)) for state in workloads.states()) <= QUOTA
        assert max(sum(map(_is_running_job, state)) for state in pods.states()) <= QUOTA
        for pod in (*pods.initial, *(body for _, body in pods.events)):
            if pod["metadata"]["labels"].get("app") == "web":
                assert node_of(pod) in ("", "calm")
            else:
                assert pod["spec"]["nodeSelector"] == {"pool": "batch"}

    def no_new_jobs(self):
        return self._submitting

    def wait_for_progress(self):
        """Until a pod of each sort, which did not exist at this call, has been placed."""

        def placed():
            pods = self.kube.list("Pod", self.namespace)
            return {
                name_of(pod).partition("-")[0]
                for pod in pods
                if node_of(pod) and name_of(pod) not in old
            }

        old = set(map(name_of, self.kube.list("Pod", self.namespace)))
        wait_for(placed, lambda sorts: sorts == {"web", "job"}, what="new pods of both sorts")

    def assert_nothing_is_left_over(self):
        wait_for(self._unfinished_jobs, lambda jobs: not jobs, what="every Job to complete")
        self.team.wait_admitted()
        self.team.wait_status(pendingWorkloads=0, admittedWorkloads=0)
        self.kube.wait_ready(self.namespace, _REPLICAS, "app=web")
        assert not self.kube.list("Pod", self.namespace, labels=label.RELEASED)
        jobs = set(map(name_of, self.kube.list("Job", self.namespace)))
        assert set(map(name_of, self.kube.list(WORKLOAD, self.namespace))) <= jobs

    def _replace_a_pod(self):
        ready = list(filter(is_ready, self.kube.pods(self.namespace, "app=web")))
        if ready:
            self.kube.delete("Pod", name_of(ready[0]), self.namespace)

    def _submit_a_job(self):
        with self._submitting:
            if len(self._unfinished_jobs()) < _BACKLOG:
                name = f"job-{next(self._numbers)}"
                self.kube.create(self.team.job(name, cpu=1, annotations={RUN_FOR: "0.2"}))

    def _unfinished_jobs(self):
        jobs = self.kube.list("Job", self.namespace)
        return [name_of(each) for each in jobs if not condition(each, "Complete")]


def cache_differences(kube, replica):
    """The kinds of which the replica's cache does not hold just what the API server does."""
    summaries = json.loads(replica.get("/cachez")[1])
    assert {"Pod", "Node", "SpotWorkload"} <= {each["kind"] for each in summaries}
    return [each["kind"] for each in summaries if int(each["digest"], 16) != _digest(kube, each)]


def _digest(kube, summary):
    query = {name: summary[name] for name in ("labelSelector", "fieldSelector")}
    items = kube.session.call("GET", summary["path"], query=query).body["items"] or ()
    prints = (fingerprint(key_of(each), each["metadata"]["resourceVersion"]) for each in items)
    return reduce(xor, prints, 0)


def _is_running_job(pod):
    is_job = "job-name" in pod["metadata"]["labels"]
    return is_job and pod["status"]["phase"] in ("Pending", "Running")
