"""The cluster as `moorage explain` sees it, in which pods can be admitted without being created."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from moorage.apis.base import Json
from moorage.apis.core import Pod, Volume
from moorage.rules.explain.answers import Mutation
from moorage.rules.pods.draft import AdmissionDenied, Edit
from moorage.rules.pods.mutation import mutate
from moorage.rules.pods.patch import patch_for
from moorage.rules.pods.policies import Policies
from moorage.rules.queues.view import QueueView
from moorage.rules.state import ClusterState


@dataclass(kw_only=True)
class World:
    policies: Policies
    now: datetime
    queues: QueueView = field(default_factory=QueueView)
    patch_for: Callable[[Json, Iterable[Edit]], list[Json]] = patch_for

    @property
    def state(self) -> ClusterState:
        return self.policies.state

    def with_state(self, state: ClusterState) -> "World":
        return replace(self, policies=replace(self.policies, state=state))

    def defaulted(self, pod: Pod) -> Pod:
        """Return the pod with what the API server fills in before it calls a webhook."""
        return pod.model_copy(update={"spec": self.queues.defaults.filled(pod.spec, pod.namespace)})

    def admit(self, pod: Pod) -> tuple[Pod, Mutation]:
        """Return the pod as the webhook would leave it, and what the webhook did."""
        try:
            draft = mutate(pod, pod.namespace, self.policies)
        except AdmissionDenied as refusal:
            return pod, Mutation(sources={}, refusal=str(refusal))
        # Leave out unset fields, so that the patch has the same paths as the webhook's.
        raw = pod.model_dump(mode="json", exclude_unset=True)
        patch = tuple(self.patch_for(raw, draft.edits))
        mutation = Mutation(sources=draft.notes, patch=patch, warnings=tuple(draft.warnings))
        return Pod.model_validate(raw), mutation


def with_spec(pod: Pod, **fields: object) -> Pod:
    return pod.model_copy(update={"spec": pod.spec.model_copy(update=fields)})


def with_claims(pod: Pod, claims: Iterable[str]) -> Pod:
    """Return the pod with just these claims as its volumes."""
    volumes = (Volume(persistent_volume_claim={"claimName": name}) for name in claims)
    return with_spec(pod, volumes=tuple(volumes))
