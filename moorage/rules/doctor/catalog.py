"""Checks that the catalog is current and that each node has a known price and frequency."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from moorage.apis.catalog import InstanceCatalog
from moorage.apis.labels import INSTANCE_TYPE
from moorage.rules.catalog.cells import BUCKETS
from moorage.rules.catalog.google_names import is_google_type
from moorage.rules.doctor.findings import Caution, Finding, Outcome
from moorage.rules.spot.facts import FREQUENCY_LABEL, PRICE_LABEL, NodeFacts
from moorage.rules.wording import count, some_of

# As in the alert MoorageCatalogStale.
_STALE_AFTER = timedelta(days=30)
_IMPORT = "`moorage catalog import FILE...`"
_MOST_TYPES = 8
_WORST = len(BUCKETS) - 1


def check_catalog(
    nodes: Collection[NodeFacts],
    *,
    imported_at: datetime | None,
    problem: str,
    now: datetime,
    catalog: InstanceCatalog | None = None,
    default_frequency: int = _WORST,
) -> Outcome:
    unpriced = [node for node in nodes if node.price is None]
    unrated = [node for node in nodes if node.spot and not node.frequency_known]
    on_google = [node for node in unrated if is_google_type(node.pool.instance_type)]
    elsewhere = [node for node in unrated if not is_google_type(node.pool.instance_type)]
    findings = [
        *_gap(unpriced, "no price, and rank last", PRICE_LABEL),
        *_gap(elsewhere, "no interruption frequency, and get the default", FREQUENCY_LABEL),
        *_google_rates(on_google, catalog, default_frequency),
    ]
    if problem:
        fix = "fix the ConfigMap, or import everything again with --replace"
        findings = [Finding(problem=f"the catalog cannot be read: {problem}", fix=fix)]
    elif imported_at and now - imported_at > _STALE_AFTER:
        age = f"the catalog was imported {(now - imported_at).days} days ago"
        findings.append(Finding(problem=age, fix=f"import current prices with {_IMPORT}"))
    known = sum(n.price is not None and (n.frequency_known or not n.spot) for n in nodes)
    seen = f"price and frequency known for {known} of {count(len(nodes), 'node')}"
    return Outcome(seen, findings)


def _google_rates(
    unrated: list[NodeFacts], catalog: InstanceCatalog | None, default_frequency: int
) -> Iterator[Finding]:
    """Yield a finding while Google's spot nodes are in the worst bucket for want of a rate.

    The catalog is checked too, since an autoscaler starts no spot node that a policy would refuse.
    """
    if default_frequency != _WORST:
        return
    problem = (
        f"Google publishes no interruption rates, so its spot nodes count as bucket {_WORST} "
        "and a policy with a lower frequency uses none"
    )
    fix = (
        "choose a bucket with `moorage serve --default-frequency` (MOORAGE_DEFAULT_FREQUENCY), "
        "or import a CSV with the column frequency"
    )
    if unrated:
        yield Finding(problem=problem, fix=fix)
    elif catalog and _has_only_unrated_google_types(catalog):
        yield Caution(problem=problem, fix=fix)


def _has_only_unrated_google_types(catalog: InstanceCatalog) -> bool:
    frequencies = {
        facts.frequency
        for region in ("", *catalog.regions)
        for name, facts in catalog.in_region(region).items()
        if is_google_type(name)
    }
    return frequencies == {None}


def _gap(nodes: list[NodeFacts], effect: str, label: str) -> Iterator[Finding]:
    if types := Counter(node.pool.instance_type or f"no {INSTANCE_TYPE}" for node in nodes):
        listed = [f"{name} ({number})" for name, number in sorted(types.items())]
        yield Finding(
            problem=f"these nodes have {effect}: {some_of(listed, _MOST_TYPES)}",
            fix=f"add their types and region with {_IMPORT}, or label them {label}",
        )
