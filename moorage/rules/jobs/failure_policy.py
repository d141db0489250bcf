"""The podFailurePolicy by which a lost node does not count against a Job's `backoffLimit`."""

import json
from collections.abc import Iterator

from moorage.apis.base import Json
from moorage.apis.batch import JobSpec
from moorage.rules.pods.draft import Edit

_DISRUPTED = "DisruptionTarget"
_IGNORE = {"action": "Ignore", "onPodConditions": [{"type": _DISRUPTED, "status": "True"}]}
ADVICE = (
    "an interruption counts against this Job's backoffLimit; with restartPolicy: Never, add "
    "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}"
)
_REPLACEMENT, _EARLY = "podReplacementPolicy", "TerminatingOrFailed"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def handles_disruptions(spec: JobSpec) -> bool:
    """Return whether a rule says what a disruption does, whichever action it has."""
    rules = spec.pod_failure_policy.rules if spec.pod_failure_policy else None
    return any(c.type == _DISRUPTED for r in rules or () for c in r.on_pod_conditions or ())


def ignoring_disruptions(spec: JobSpec, raw: Json) -> Iterator[Edit]:
    """Yield the edits that give a new Job that policy, unless it has its own or may have none."""
    if _lacks_policy(spec) and not _asks_for_early_replacement(raw):
        yield Edit("set", ("spec", "podFailurePolicy"), {"rules": [_IGNORE]})
        # The only value that Kubernetes accepts beside a podFailurePolicy.
        yield Edit("set", ("spec", _REPLACEMENT), "Failed")


def why_no_policy(spec: JobSpec, raw: Json) -> str | None:
    """Return the warning for a new Job whose own podReplacementPolicy rules that policy out."""
    if not (_lacks_policy(spec) and _asks_for_early_replacement(raw)):
        return None
    return (
        f"{_REPLACEMENT}: {_EARLY} allows no podFailurePolicy, so a drain or a lost node counts "
        "against this Job's backoffLimit; leave the field out to avoid that"
    )


def _lacks_policy(spec: JobSpec) -> bool:
    return spec.pod_failure_policy is None and spec.template.spec.restart_policy == "Never"


def _asks_for_early_replacement(raw: Json) -> bool:
    """Return whether the Job's author is known to have written that value.

    The API server fills in the same value before any webhook is called. Only an apply, by kubectl
    or on the server, leaves a record of what was written.
    """
    if raw.get("spec", {}).get(_REPLACEMENT) != _EARLY:
        return False
    metadata = raw.get("metadata", {})
    applied = (m for m in metadata.get("managedFields") or () if m.get("operation") == "Apply")
    if any(f"f:{_REPLACEMENT}" in m.get("fieldsV1", {}).get("f:spec", {}) for m in applied):
        return True
    try:
        return bool(json.loads(metadata["annotations"][_LAST_APPLIED])["spec"][_REPLACEMENT])
    except (KeyError, TypeError, ValueError, RecursionError):
        return False
