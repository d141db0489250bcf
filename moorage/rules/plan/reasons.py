"""Says why a pod has no place in any fleet."""

from moorage.apis import labels as label
from moorage.apis.quantity import format_resources
from moorage.rules.plan.demands import Demand
from moorage.rules.plan.machines import GPU
from moorage.rules.plan.offerings import Offerings
from moorage.rules.plan.translation import Capacity
from moorage.rules.pod_summary import PodSummary
from moorage.rules.scheduling.matching import selected_keys
from moorage.rules.spot.node_rules import broken_rule


def why_unplaced(demand: Demand, pod: PodSummary, offerings: Offerings, capacity: Capacity) -> str:
    selected, fits = offerings.selected_by(pod), capacity.fits(demand)
    if not selected.any():
        keys = sorted(selected_keys(pod.spec))
        hint = "; --arch adds an architecture" * any(key.endswith(label.ARCH) for key in keys)
        return (
            f"no priced instance type in these zones has what it selects by {', '.join(keys)}{hint}"
        )
    if not (selected & fits).any():
        size = format_resources(pod.requests)
        has_gpus = any(GPU in each.status.allocatable for each in offerings)
        hint = "; the catalog has no GPUs, see its manual" * (GPU in pod.requests and not has_gpus)
        return f"no priced instance type that it may use has room for {size}{hint}"
    if pod.uid in demand.reaching and not (selected & fits & demand.reaching[pod.uid]).any():
        return f"no new node in these zones could reach the volume of {' and '.join(pod.claims)}"
    if not demand.is_confined and demand.policy and not (demand.allowed & fits).any():
        spot_first = sorted((selected & fits).nonzero()[0], key=lambda n: not offerings.spot[n])
        failure = broken_rule(offerings[spot_first[0]].facts, demand.policy)
        cause = f": {failure.reason}" if failure else ""
        return f"{demand.policy.source} allows no priced instance type that has room for it{cause}"
    if not demand.is_confined and not (demand.for_floor & fits).any():
        return "it has to run on demand, and no instance type for it has an on-demand price"
    if demand.joins:
        return not_met(f"no instance type has room for it beside {demand.joins[0].replicas}")
    return not_met("its affinity, spread or host port leaves it no zone or node")


def not_met(rule: str) -> str:
    return f"{rule} (a plan tries only one way to meet the rules between pods)"
