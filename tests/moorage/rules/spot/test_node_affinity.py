"""The affinity that autoscaler mode writes admits exactly the nodes that the filter does."""

from hypothesis import given
from hypothesis import strategies as st

from moorage.apis.core import Pod
from moorage.rules.matching import selects_node
from tests.builders import catalog, node, pod, raw_pod, spot_workload
from tests.moorage.rules.pods.mutating import one_pass, policies
from tests.moorage.rules.spot.scheduling import placing

CATALOG = catalog(
    "instance_type,frequency,network_gbps,hibernation,storage",
    "calm,0,12.5,yes,nvme",
    "wild,3,5,no,hdd",
    "vague,,,,",
)


def maybe(**choices):
    optional = {name: st.sampled_from(values) for name, values in choices.items()}
    return st.fixed_dictionaries({}, optional=optional)


node_labels = maybe(
    **{
        "node.kubernetes.io/instance-type": ["calm", "wild", "vague", "unlisted"],
        "moorage.dev/capacity-type": ["spot", "on-demand", "typo"],
        "karpenter.sh/capacity-type": ["spot", "on-demand"],
        "moorage.dev/interruption-frequency": ["0", "2", "4", "often"],
        "moorage.dev/interruption-behavior": ["terminate", "Stop", "hibernate"],
        "moorage.dev/network-gbps": ["2.5", "25"],
        "karpenter.k8s.aws/instance-network-bandwidth": ["750", "50000"],
        "moorage.dev/storage-type": ["ssd", "hdd"],
        "eks.amazonaws.com/instance-local-nvme": ["0", "75"],
    }
)
components = maybe(
    frequency=[1, 3, 4],
    network=[1, 10],
    behavior=["stop", "hibernation"],
    storageType=["ssd", "hdd", "gp3"],
    fallback=["Wait"],
)


@given(st.lists(node_labels, min_size=4, max_size=10), components, st.sampled_from([0, 4]))
def test_affinity_and_filter_agree(labels, component, default_frequency):
    nodes = [node(f"n{i}", spot=False, labels=each) for i, each in enumerate(labels)]
    rules = policies(
        spot_workload(web=component),
        nodes=nodes,
        catalog=CATALOG,
        autoscaled=True,
        default_frequency=default_frequency,
    )
    spec = Pod.model_validate(one_pass(raw_pod(of="web"), rules)[0]).spec
    by_filter = placing(rules.fleet, pod(of="web")).allowed(rules.fleet.nodes).names
    assert {each.name for each in nodes if selects_node(spec, each)} == set(by_filter)
