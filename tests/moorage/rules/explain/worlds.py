"""Worlds and manifests for the tests of `explain` and `report`."""

from moorage.apis.apps import Replicated
from moorage.apis.core import Pod
from moorage.rules.explain.preview import ManifestPreview
from moorage.rules.explain.subjects import subject_of
from moorage.rules.explain.world import World
from moorage.rules.pod_summary import summarize
from tests.builders import NOW, raw_pod
from tests.moorage.rules.pods.mutating import REQUIRED, policies


def world(nodes, *objects, pods=(), queues=None, **settings):
    """`objects` are SpotWorkloads, flavors and topologies."""
    built = World(
        policies=policies(*objects, nodes=nodes, **settings),
        now=NOW,
        **({"queues": queues} if queues else {}),
    )
    for each in pods:
        built.state.put_pod(summarize(each))
    return built


def created(world, *, on="", **arguments):
    """A pod that has been through the webhook, and is in the world."""
    pod, mutation = world.admit(Pod.model_validate(raw_pod(**arguments)))
    assert mutation.refusal is None, mutation.refusal
    pod = pod.model_copy(update={"spec": pod.spec.model_copy(update={"node_name": on})})
    world.state.put_pod(summarize(pod))
    return pod


def planned_deployment(name, *, replicas=1, labels=None, **template):
    template = {"metadata": {"labels": labels or {}}, "spec": raw_pod(**template)["spec"]}
    spec = {"replicas": replicas, "template": template}
    return Replicated(metadata={"name": name, "namespace": "shop"}, spec=spec)


def plan(world, *deployments):
    """The answers by name, with the Deployments laid over the world's."""
    world.state.controllers["Deployment"].update({each.key: each for each in deployments})
    answers = ManifestPreview(
        world, [subject_of("Deployment", each) for each in deployments]
    ).answers()
    return {each.name: each for each in answers}


def pod_terms(kind, *selectors, key="kubernetes.io/hostname", **term):
    """`kind` is podAffinity or podAntiAffinity. Each selector is a term's matchLabels."""
    terms = [{"labelSelector": {"matchLabels": s}, "topologyKey": key, **term} for s in selectors]
    return {kind: {REQUIRED: terms}}
