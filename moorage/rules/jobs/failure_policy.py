"""The podFailurePolicy by which a lost node does not count against a Job's `backoffLimit`."""

from collections.abc import Iterator

from moorage.apis.batch import JobSpec
from moorage.rules.pods.draft import Edit

_DISRUPTED = "DisruptionTarget"
_IGNORE = {"action": "Ignore", "onPodConditions": [{"type": _DISRUPTED, "status": "True"}]}
ADVICE = (
    "an interruption counts against this Job's backoffLimit; with restartPolicy: Never, add "
    "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}"
)


def handles_disruptions(spec: JobSpec) -> bool:
    """Return whether a rule says what a disruption does, whichever action it has."""
    rules = spec.pod_failure_policy.rules if spec.pod_failure_policy else None
    return any(c.type == _DISRUPTED for r in rules or () for c in r.on_pod_conditions or ())


def ignoring_disruptions(spec: JobSpec) -> Iterator[Edit]:
    """Yield the edits that give a new Job that policy, unless it has its own or may have none."""
    if spec.pod_failure_policy is None and spec.template.spec.restart_policy == "Never":
        yield Edit("set", ("spec", "podFailurePolicy"), {"rules": [_IGNORE]})
        # The only value that Kubernetes accepts beside a podFailurePolicy.
        yield Edit("set", ("spec", "podReplacementPolicy"), "Failed")
