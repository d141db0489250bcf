"""A Deployment `web` under a SpotWorkload, whose pods a case places, releases and makes Ready."""

from dataclasses import replace
from datetime import timedelta

from moorage.apis.apps import ReplicaSet, Replicated
from moorage.apis.base import Key
from moorage.rules.pod_summary import Owner, summarize
from moorage.rules.spot.claims import Claim
from moorage.rules.spot.lifecycle.needs import repair_state
from moorage.rules.spot.lifecycle.records import Cause
from moorage.rules.spot.lifecycle.release import peers_among, releasing
from moorage.rules.spot.lifecycle.repair import Planning, labels_of, startable
from moorage.rules.spot.lifecycle.settling import Settling
from moorage.rules.spot.policy import REVISION
from tests.builders import NOW, fleet, node, pod, raw_pod, spot_workload

DEADLINE = NOW + timedelta(seconds=90)
REVISION_1 = {"deployment.kubernetes.io/revision": "1"}


def steady(name="steady", **facts):
    return node(name, spot=False, **facts)


class Scene:
    def __init__(self, *nodes, mode="Enforce", autoscaled=False, **components):
        workload = spot_workload(spec={"mode": mode}, **(components or {"web": {}}))
        self.fleet = fleet(nodes, [workload], autoscaled=autoscaled)
        self.replica_sets = {}
        self.pods = {}
        self._clock = NOW - timedelta(hours=1)

    def policy(self, name="web"):
        return self.fleet.policies.get(Claim("shop", "shop", name))

    def deploy(
        self,
        *nodes,
        name="web",
        spec=None,
        template=None,
        annotations=None,
        status=None,
        **pod_state,
    ):
        """One replica on each of the nodes."""
        template = {"spec": raw_pod(**(template or {}))["spec"]}
        own = {"name": name, "namespace": "shop", "uid": name}
        own["annotations"] = REVISION_1 | (annotations or {})
        spec = {"replicas": len(nodes), "template": template, **(spec or {})}
        deployment = Replicated.model_validate(
            {"metadata": own, "spec": spec, "status": status or {}}
        )
        self.fleet.controllers["Deployment"][deployment.key] = deployment
        self.replica_set(name)
        return [self.add(each, name, **pod_state) for each in nodes]

    def replica_set(self, name="web", *, failure="", annotations=REVISION_1, replicas=1):
        owner = {"kind": "Deployment", "name": name, "uid": name, "controller": True}
        own = {"name": f"{name}-h1", "namespace": "shop", "uid": f"shop/{name}-h1"}
        own |= {"annotations": annotations, "ownerReferences": [owner]}
        conditions = [{"type": "ReplicaFailure", "status": str(bool(failure)), "message": failure}]
        state = {"spec": {"replicas": replicas}, "status": {"conditions": conditions}}
        built = ReplicaSet.model_validate({"metadata": own, **state})
        self.replica_sets[built.key] = built

    def add(self, on, name="web", *, ready=True, mutated=True, cpu=1, **changes):
        self._clock += timedelta(seconds=1)
        policy = self.policy(name)
        built = summarize(pod(of=name, cpu=cpu, labels=labels_of(policy) if mutated else None))
        state = {
            "node_name": on,
            "created": self._clock,
            "ready_since": self._clock if ready and on else None,
            "unschedulable": not on,
            "annotations": {REVISION: policy.revision} if mutated else {},
        }
        return self.change(built, **state | changes)

    def change(self, which, **changes):
        before = self.pods.get(which.uid)
        self.pods[which.uid] = replace(before or which, **changes)
        self.fleet.update_pod(before, self.pods[which.uid])
        return self.pods[which.uid]

    def remove(self, which):
        self.fleet.update_pod(self.pods.pop(which.uid), None)

    def release(self, which, cause=Cause.INTERRUPTED):
        deployment = self.fleet.controller_of(which)
        patch = releasing(which, deployment, peers_among(self.pods.values()), cause, DEADLINE)
        labels = {key: value for key, value in {**which.labels, **patch["labels"]}.items() if value}
        annotations = {**which.annotations, **patch["annotations"]}
        owner = Owner("Deployment", deployment.name, deployment.uid)
        return self.change(which, labels=labels, annotations=annotations, owner=owner)

    def settling(self, now=NOW, **others):
        return Settling(
            deployment=self.fleet.controllers["Deployment"].get(Key("shop", "web")),
            pods=[each for each in self.pods.values() if not each.terminating],
            replica_sets=self.replica_sets,
            fleet=self.fleet,
            now=now,
            **others,
        )

    def actions(self, now=NOW, **others):
        return [step.action.name for step in self.settling(now, **others).steps()]

    def needs(self, name="web"):
        return repair_state(self.policy(name), self.fleet).needs

    def next_pod(self, name="web", **spec):
        return pod(of=name, cpu=1, labels=labels_of(self.policy(name)), **spec)

    def plan(self, name="web", **spec):
        policy = self.policy(name)
        at_rest = startable(self.needs(name), policy, self.fleet, self.replica_sets)
        planning = Planning(self.next_pod(name, **spec), policy, self.fleet, NOW)
        return planning.plan(need for needs in at_rest.values() for need in needs)
