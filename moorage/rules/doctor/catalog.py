"""Whether the catalog, or their own labels, say enough of the cluster's nodes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta

from moorage.apis.labels import INSTANCE_TYPE
from moorage.rules.doctor.findings import Finding, Outcome
from moorage.rules.spot.facts import FREQUENCY_LABEL, PRICE_LABEL, NodeFacts
from moorage.rules.wording import count, some_of

# As in the alert MoorageCatalogStale.
_STALE_AFTER = timedelta(days=30)
_IMPORT = "`moorage catalog import FILE...`"
_MOST_TYPES = 8


def check_catalog(
    nodes: Collection[NodeFacts], *, imported_at: datetime | None, problem: str, now: datetime
) -> Outcome:
    findings = list(_gaps(nodes))
    if problem:
        fix = "mend the ConfigMap, or import everything again with --replace"
        findings = [Finding(problem=f"the catalog cannot be read: {problem}", fix=fix)]
    elif imported_at and now - imported_at > _STALE_AFTER:
        age = f"the catalog was imported {(now - imported_at).days} days ago"
        findings.append(Finding(problem=age, fix=f"import current prices with {_IMPORT}"))
    known = sum(not (_lacks_price(node) or _lacks_frequency(node)) for node in nodes)
    return Outcome(
        f"price and frequency known for {known} of {count(len(nodes), 'node')}", findings
    )


def _lacks_price(node: NodeFacts) -> bool:
    return node.price is None


def _lacks_frequency(node: NodeFacts) -> bool:
    return node.spot and not node.frequency_known


def _gaps(nodes: Collection[NodeFacts]) -> Iterator[Finding]:
    gaps: dict[str, tuple[Callable[[NodeFacts], bool], str]] = {
        PRICE_LABEL: (_lacks_price, "no price, and rank last"),
        FREQUENCY_LABEL: (_lacks_frequency, "no interruption frequency, and get the default"),
    }
    for own_label, (lacks, effect) in gaps.items():
        types = Counter(n.pool.instance_type or f"no {INSTANCE_TYPE}" for n in nodes if lacks(n))
        if types:
            listed = [f"{name} ({number})" for name, number in sorted(types.items())]
            yield Finding(
                problem=f"these nodes have {effect}: {some_of(listed, _MOST_TYPES)}",
                fix=f"add their types and region with {_IMPORT}, or label them {own_label}",
            )
