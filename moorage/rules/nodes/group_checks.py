"""Validates a NodeGroup, and warns about fields that have no effect."""

import re
from collections.abc import Iterator
from decimal import Decimal

from moorage.apis import node_keys as keys
from moorage.apis.deckhouse import CloudInstances, Cri, NodeGroup, NodeTemplate
from moorage.apis.duration import parse_duration
from moorage.rules import validation as check
from moorage.rules.nodes import template as templates
from moorage.rules.nodes.counts import check_count
from moorage.rules.nodes.machine_deployments import is_kind
from moorage.rules.nodes.settings import DEFAULT_RUNTIME
from moorage.rules.nodes.windows import check_window
from moorage.rules.validation import Errors, FieldError, unknown_fields

_LONGEST_NAME = 42
_PATH = re.compile(r"(?:/[A-Za-z0-9_.-]+)+/?")
_LONGEST_PATH = 255
# A node's annotations may total 256 KiB, and these count twice: last-applied holds a copy.
_ANNOTATION_BYTES = 64 * 1024
_TEN_YEARS = 87600 * 3600


def check_group(group: NodeGroup, old: NodeGroup | None = None) -> Errors:
    spec = group.spec
    if len(group.name) > _LONGEST_NAME or not check.is_dns_label(group.name):
        syntax = f"at most {_LONGEST_NAME} lower-case letters, digits and '-'"
        yield FieldError("metadata.name", f"must be a DNS label of {syntax}")
    if old is not None and old.spec.node_type != spec.node_type:
        yield FieldError("spec.nodeType", f"cannot be changed from {old.spec.node_type}")
    if spec.node_type == "CloudEphemeral":
        yield from _check_cloud("spec.cloudInstances", spec.cloud_instances or CloudInstances())
    yield from _check_template("spec.nodeTemplate", spec.node_template)
    yield from _check_cri("spec.cri", spec.cri)
    yield from _check_least("spec.kubelet.maxPods", spec.kubelet.max_pods, 1)
    yield from _check_path("spec.kubelet.rootDir", spec.kubelet.root_dir)
    yield from check_count("spec.update.maxConcurrent", spec.update.max_concurrent, least=1)
    for index, window in enumerate(spec.disruptions.automatic.windows):
        yield from check_window(f"spec.disruptions.automatic.windows[{index}]", window)
    yield from _check_period("spec.chaos.period", spec.chaos.period)


def _check_cloud(path: str, cloud: CloudInstances) -> Errors:
    least, most = cloud.min_per_zone, cloud.max_per_zone
    counts = {
        "minPerZone": least,
        "maxPerZone": most,
        "maxSurgePerZone": cloud.max_surge_per_zone,
        "maxUnavailablePerZone": cloud.max_unavailable_per_zone,
    }
    for field, count in counts.items():
        yield from _check_least(f"{path}.{field}", count, 0)
    if least is not None and most is not None and least > most:
        yield FieldError(f"{path}.minPerZone", f"{least} is more than maxPerZone, {most}")
    if cloud.max_surge_per_zone == cloud.max_unavailable_per_zone == 0:
        message = "cannot be 0 while maxUnavailablePerZone is: no machine could be replaced"
        yield FieldError(f"{path}.maxSurgePerZone", message)
    if not is_kind(cloud.class_reference.kind):
        message = "must be a machine template's kind, such as AWSMachineTemplate"
        yield FieldError(f"{path}.classReference.kind", message)
    if not check.is_dns_subdomain(cloud.class_reference.name):
        yield FieldError(f"{path}.classReference.name", "must be a machine template's name")
    for index, zone in enumerate(cloud.zones):
        if not (zone and check.is_label_value(zone)):
            yield FieldError(f"{path}.zones[{index}]", f"{zone!r} is not a zone's name")
    yield from check_count(f"{path}.standby", cloud.standby, least=0)
    free = cloud.standby_holder.not_held_resources
    yield from _check_least(f"{path}.standbyHolder.notHeldResources.cpu", free.cpu, 0)
    yield from _check_least(f"{path}.standbyHolder.notHeldResources.memory", free.memory, 0)


def _check_template(path: str, template: NodeTemplate) -> Errors:
    yield from check.check_labels(f"{path}.labels", template.labels)
    for key in filter(templates.is_restricted, template.labels):
        message = "may not be set: node-restriction.kubernetes.io labels are an administrator's"
        yield FieldError(f"{path}.labels[{key}]", message)
    for key in template.annotations:
        yield from check.check_label_key(f"{path}.annotations", key.lower())
    size = sum(len(f"{key}{value}".encode()) for key, value in template.annotations.items())
    if size > _ANNOTATION_BYTES:
        message = f"total {size} bytes, but may total at most {_ANNOTATION_BYTES}"
        yield FieldError(f"{path}.annotations", message)
    yield from check.check_taints(f"{path}.taints", template.taints)


def _check_cri(path: str, cri: Cri) -> Errors:
    runtime = cri.type or DEFAULT_RUNTIME
    blocks = {"containerd": cri.containerd, "docker": cri.docker, "notManaged": cri.not_managed}
    for field, block in blocks.items():
        if block is not None and field.lower() != runtime.removesuffix("V2").lower():
            yield FieldError(f"{path}.{field}", f"does not match {path}.type, which is {runtime}")
    second = cri.containerd_v2 if runtime == "ContainerdV2" else None
    pulling = {"containerd": cri.containerd, "containerdV2": second, "docker": cri.docker}
    for field, pulls in pulling.items():
        if pulls is not None:
            downloads = pulls.max_concurrent_downloads
            yield from _check_least(f"{path}.{field}.maxConcurrentDownloads", downloads, 1)
    if cri.not_managed is not None:
        yield from _check_path(f"{path}.notManaged.criSocketPath", cri.not_managed.cri_socket_path)


def _check_least(path: str, count: int | Decimal | None, least: int) -> Errors:
    if count is None:
        yield FieldError(path, "is required")
    elif count < least:
        yield FieldError(path, f"must be {least} or more")


def _check_path(path: str, text: str) -> Errors:
    well_formed = len(text) <= _LONGEST_PATH and _PATH.fullmatch(text)
    if text and (not well_formed or {".", ".."}.intersection(text.split("/"))):
        syntax = f"at most {_LONGEST_PATH} letters, digits, '/', '_', '-' and '.'"
        yield FieldError(path, f"must be an absolute path of {syntax}, with no '.' or '..' step")


def _check_period(path: str, period: str) -> Errors:
    try:
        if period and not 0 < parse_duration(period) <= _TEN_YEARS:
            yield FieldError(path, "must be above zero, and at most ten years")
    except ValueError as error:
        yield FieldError(path, str(error))


def warnings_for(group: NodeGroup) -> Iterator[str]:
    spec, template = group.spec, group.spec.node_template
    for path in unknown_fields("spec", spec):
        yield f"{path} is kept, but does nothing in Moorage"
    yield from _unused_fields(group)
    if keys.ROLE_PREFIX + group.name in templates.CONTROL_PLANE_ROLES:
        yield f"nodes do not get the role {group.name}, which Moorage never adds"
    inherent = {keys.GROUP: group.name, keys.NODE_TYPE: spec.node_type}
    carried = templates.template_of(group).labels | inherent
    ignored = [f"labels[{k}]" for k, value in template.labels.items() if carried.get(k) != value]
    ignored += [
        f"annotations[{k}]" for k in template.annotations if not templates.may_set_annotation(k)
    ]
    ignored += [f"taints[{t.key}]" for t in template.taints if not templates.may_set_taint(t.key)]
    for path in ignored:
        yield f"spec.nodeTemplate.{path} is never applied: a template may not set it"


def _unused_fields(group: NodeGroup) -> Iterator[str]:
    spec, cri, disruptions = group.spec, group.spec.cri, group.spec.disruptions
    if spec.node_type in ("CloudPermanent", "CloudStatic"):
        yield f"spec.nodeType {spec.node_type} acts as Static: Moorage manages no machine for it"
    # Go clients serialize an empty cloudInstances into every group, which needs no warning.
    if spec.cloud_instances not in (None, CloudInstances()) and group.cloud is None:
        yield f"spec.cloudInstances does nothing in a {spec.node_type} group"
    if cri.containerd_v2 and cri.type != "ContainerdV2":
        yield "spec.cri.containerdV2 does nothing unless spec.cri.type is ContainerdV2"
    elif cri.containerd_v2 and cri.containerd:
        yield "spec.cri.containerd does nothing beside spec.cri.containerdV2"
    if disruptions.approval_mode == "Manual" and disruptions.automatic.windows:
        yield "spec.disruptions.automatic.windows does nothing while approvalMode is Manual"
