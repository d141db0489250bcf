"""autoscaling/v2: a HorizontalPodAutoscaler's minimum, and its targets that depend on requests."""

from moorage.apis.base import Kind, Model, Resource
from moorage.apis.core import ObjectReference


class MetricTarget(Model):
    average_utilization: int | None = None


class ResourceMetric(Model):
    name: str = ""
    # Empty for the whole pod.
    container: str = ""
    target: MetricTarget = MetricTarget()


class Metric(Model):
    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class AutoscalerSpec(Model):
    scale_target_ref: ObjectReference = ObjectReference()
    min_replicas: int = 1
    metrics: tuple[Metric, ...] = ()


class Autoscaler(Resource):
    spec: AutoscalerSpec = AutoscalerSpec()

    @property
    def resource_metrics(self) -> list[ResourceMetric]:
        return list(filter(None, (m.resource or m.container_resource for m in self.spec.metrics)))


AUTOSCALER = Kind(
    "autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", Autoscaler
)
