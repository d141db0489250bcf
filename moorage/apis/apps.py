"""The controllers that keep a number of replicas running."""

from moorage.apis.base import Condition, CustomKind, IntOrString, Kind, Model, Resource
from moorage.apis.core import PodTemplate
from moorage.apis.selectors import LabelSelector


class RollingUpdate(Model):
    max_surge: IntOrString | None = None


class Strategy(Model):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class ReplicatedSpec(Model):
    replicas: int = 1
    selector: LabelSelector = LabelSelector()
    template: PodTemplate = PodTemplate()
    strategy: Strategy = Strategy()
    min_ready_seconds: int = 0
    paused: bool = False
    volume_claim_templates: tuple[Resource, ...] | None = None


class ReplicatedStatus(Model):
    observed_generation: int = 0
    replicas: int = 0
    ready_replicas: int = 0
    updated_replicas: int = 0
    conditions: tuple[Condition, ...] = ()


class Replicated(Resource):
    """A Deployment, a StatefulSet or an Argo Rollout, which are alike in what Moorage reads."""

    spec: ReplicatedSpec = ReplicatedSpec()
    status: ReplicatedStatus = ReplicatedStatus()


class ReplicaSetSpec(Model):
    replicas: int = 1


class ReplicaSet(Resource):
    """Without its template: a cluster keeps about ten of these for each Deployment."""

    spec: ReplicaSetSpec = ReplicaSetSpec()
    status: ReplicatedStatus = ReplicatedStatus()


DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments", Replicated)
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets", Replicated)
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets", Replicated)
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets", ReplicaSet)
ROLLOUT = CustomKind("argoproj.io/v1alpha1", "Rollout", "rollouts", Replicated)
