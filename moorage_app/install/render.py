"""Renders the shipped manifests with one cluster's values."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import yaml

from moorage.apis.admission import MUTATING, VALIDATING
from moorage.apis.base import Json, key_of
from moorage.apis.custom_kinds import CUSTOM_KINDS
from moorage.apis.extensions import CRD
from moorage_app.install import kustomize
from moorage_app.install.crds import CrdSelection
from moorage_app.options import DEFAULT_NAMESPACE
from moorage_app.scheduler_config import scheduler_config

NAME = "moorage"
SCHEDULER_CONFIG_MAP = "moorage-scheduler"
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
# Apply order. RBAC precedes CRDs, because a running server starts a controller once it sees the
# CRD. Webhooks come last, after the Deployment that serves them.
_LAST = {CRD.name: 1, "Deployment": 2, MUTATING.name: 3, VALIDATING.name: 3}


@dataclass(frozen=True, kw_only=True)
class Values:
    """Overrides for the shipped manifests. An empty value keeps the shipped one."""

    namespace: str = DEFAULT_NAMESPACE
    image: str = ""
    scheduler_image: str = ""
    replicas: int = 0
    only_namespaces: tuple[str, ...] = ()


def render(selection: CrdSelection, values: Values) -> list[Json]:
    """Return the objects in the order in which to apply them."""
    crds = {key_of(crd).name for crd in selection.crds}
    objects: list[Json] = [
        _in_namespace(each, values.namespace)
        for each in kustomize.build(selection.features)
        if each["kind"] != CRD.name or key_of(each).name in crds
    ]
    config_map = kustomize.find(objects, "ConfigMap", SCHEDULER_CONFIG_MAP)
    config_map["data"] = scheduler_files(values.namespace)
    _fit_deployment(kustomize.find(objects, "Deployment", NAME), values)
    _keep_webhooks_for(crds, kustomize.find(objects, VALIDATING.name, NAME))
    for kind in (MUTATING, VALIDATING) if values.only_namespaces else ():
        _narrow(kustomize.find(objects, kind.name, NAME), values.only_namespaces)
    return sorted(objects, key=lambda each: _LAST.get(each["kind"], 0))


def scheduler_files(namespace: str) -> dict[str, str]:
    config = scheduler_config(namespace=namespace)
    return {"scheduler.yaml": yaml.safe_dump(config, sort_keys=False)}


def containers(deployment: Json) -> dict[str, Json]:
    return {each["name"]: each for each in deployment["spec"]["template"]["spec"]["containers"]}


def _in_namespace(value: Any, namespace: str) -> Any:
    if isinstance(value, dict):
        return {key: _in_namespace(each, namespace) for key, each in value.items()}
    if isinstance(value, list):
        return [_in_namespace(each, namespace) for each in value]
    return namespace if value == DEFAULT_NAMESPACE else value


def _fit_deployment(deployment: Json, values: Values) -> None:
    deployment["spec"]["replicas"] = max(deployment["spec"]["replicas"], values.replicas)
    for name, image in (("server", values.image), ("scheduler", values.scheduler_image)):
        if image:
            containers(deployment)[name]["image"] = image


def _keep_webhooks_for(crds: Collection[str], configuration: Json) -> None:
    """Drop the validating webhooks of CRDs that are not being installed."""

    def resource_of(webhook: Json) -> str:
        (rule,) = webhook["rules"]
        return f"{rule['resources'][0]}.{rule['apiGroups'][0]}"

    left_out = {kind.crd_name for kind in CUSTOM_KINDS}.difference(crds)
    webhooks = configuration["webhooks"]
    configuration["webhooks"] = [each for each in webhooks if resource_of(each) not in left_out]


def _narrow(configuration: Json, namespaces: tuple[str, ...]) -> None:
    """Limit the webhooks for pods, Jobs and evictions, which alone have a namespaceSelector."""
    for webhook in configuration["webhooks"]:
        if expressions := webhook["namespaceSelector"].get("matchExpressions"):
            expressions.append(
                {"key": NAMESPACE_NAME_LABEL, "operator": "In", "values": list(namespaces)}
            )
