"""Seeded clusters in which every rule comes up."""

import random

from tests.builders import container, deployment, node, spot_workload
from tests.moorage.rules.explain.worlds import world
from tests.moorage.rules.pods.mutating import flavor, group, topology

COMPONENTS = ("web", "db", "cache")
_TAINTS = (
    "moorage.dev/interrupted",
    "karpenter.sh/disrupted",
    "DeletionCandidateOfClusterAutoscaler",
    "example.com/reserved",
)


def sometimes(dice, chance, **choices):
    """Each key with that chance, and then with one of its values."""
    return {key: dice.choice(values) for key, values in choices.items() if dice.random() < chance}


def random_world(seed):
    dice = random.Random(f"world {seed}")
    nodes = [_node(dice, f"node-{number}") for number in range(dice.randint(2, 14))]
    components = {name: _component(dice, name) for name in COMPONENTS}
    spec = sometimes(dice, 0.15, share=[False], mode=["Observe", "NewPods"])
    return world(
        nodes,
        spot_workload(spec=spec, **components),
        flavor("big", pool="large"),
        topology(group("small", cpu=2, cost=1), group("large", cpu=4, cost=2)),
        deployments=[deployment(name, replicas=dice.randint(1, 6)) for name in COMPONENTS],
        default_frequency=dice.randint(0, 4),
        autoscaled=dice.random() < 0.15,
        paused=dice.random() < 0.05,
    )


def random_pod(dice):
    """Arguments for `raw_pod`."""
    asks = {"moorage.dev/flavor": ["big", "big", "missing"], "moorage.dev/topology": ["sizes"]}
    sizes = sometimes(dice, 0.7, cpu=["250m", 1, 3], memory=["1Gi", "6Gi"])
    return {
        "of": dice.choice([*COMPONENTS, "web", "uncovered"]),
        "labels": sometimes(dice, 0.12, **asks),
        "containers": [container(**sizes, **sometimes(dice, 0.15, limits=[{"cpu": 3}]))],
        **sometimes(dice, 0.4, tolerations=[[{"operator": "Exists"}]]),
        **sometimes(dice, 0.08, nodeSelector=[{"pool": "small"}]),
    }


def _node(dice, name):
    return node(
        name,
        cpu=dice.choice([2, 4, 16]),
        spot=dice.random() < 0.7,
        type=dice.choice(["m", "c"]),
        zone=dice.choice("ab"),
        frequency=dice.choice([0, 0, 1, 2, 4, None]),
        price=dice.choice([0.05, 0.1, 0.4, None]),
        labels={"pool": dice.choice(["small", "large"])},
        **sometimes(dice, 0.6, network=[2, 10, 25], storage=["nvme", "hdd"]),
        **sometimes(dice, 0.12, behavior=["stop"], cordoned=[True], taints=[[t] for t in _TAINTS]),
    )


def _component(dice, name):
    relations = {"cache": {"affinity": [["db"]]}, "web": {"anti-affinity": [["web"], ["db"]]}}
    return {
        "frequency": dice.randint(0, 4),
        **sometimes(dice, 0.2, network=[5], storageType=["ssd"], behavior=["hibernate"]),
        **sometimes(dice, 0.3, fallback=["Wait"], minOnDemand=[1, "50%"], vCPUs=[1, 4]),
        **sometimes(dice, 0.3, **relations.get(name, {})),
    }
