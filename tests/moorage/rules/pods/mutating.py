"""Runs the pod rules as the webhook does, and applies the patch with another implementation."""

import copy

import jsonpatch

from moorage.apis.core import Pod
from moorage.apis.flavor import ResourceFlavor
from moorage.apis.topology import NodeTopology
from moorage.rules.pods.mutation import mutate
from moorage.rules.pods.patch import patch_for
from moorage.rules.pods.policies import Policies
from tests.builders import cluster_state

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def flavor(name="gpu", taints=(), **labels):
    return ResourceFlavor(metadata={"name": name}, labels=labels, taints=taints)


def group(value, *, cost=None, unit="USD", part="limits", **size):
    sizes = {name.replace("gpu", "example.com/gpu"): str(each) for name, each in size.items()}
    sized = {"allocatable": sizes} if part == "allocatable" else {"resources": {part: sizes}}
    priced = {} if cost is None else {"cost": {"unit": unit, "price": str(cost)}}
    return {"topologyValue": value, **sized, **priced}


def topology(*groups, **spec):
    spec = {"topologyKey": "pool", "nodeGroups": groups, **spec}
    return NodeTopology(metadata={"name": "sizes"}, spec=spec)


def policies(*objects, **settings):
    def of(kind):
        return {each.key: each for each in objects if isinstance(each, kind)}

    workloads = [each for each in objects if isinstance(each, dict)]
    return Policies(
        flavors=of(ResourceFlavor),
        topologies=of(NodeTopology),
        state=cluster_state(workloads=workloads, **settings),
    )


def one_pass(raw, given):
    draft = mutate(Pod.model_validate(raw), raw["metadata"]["namespace"], given)
    operations = patch_for(copy.deepcopy(raw), draft.edits)
    return jsonpatch.apply_patch(raw, copy.deepcopy(operations)), draft.warnings


def mutated(raw, *objects, **settings):
    """The pod after the webhook, which a second pass must leave as it is."""
    given = policies(*objects, **settings)
    once, _ = one_pass(raw, given)
    assert one_pass(once, given)[0] == once
    return once


def node_affinity(*terms):
    """Each term is a list of (key, operator, values...)."""
    written = [
        {"matchExpressions": [expression(*each) for each in term]} if term else {} for term in terms
    ]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": written}}}


def expression(key, operator, *values):
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
