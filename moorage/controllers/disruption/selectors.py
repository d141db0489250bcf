"""Finds the Services and budgets that would lose a pod if it were released."""

from collections.abc import Mapping

from moorage.apis.base import key_of
from moorage.apis.core import DISRUPTION_BUDGET, SERVICE
from moorage.apis.selectors import LabelSelector
from moorage.cluster.client import Client
from moorage.rules.disruption.command import Command, Strategy
from moorage.rules.disruption.release import Selectors, why_release_is_lost


async def list_selectors(client: Client, namespace: str = "") -> Selectors:
    """Return the selectors of the Services and budgets, in one namespace or in all."""
    found: dict[str, dict[str, LabelSelector]] = {}
    for kind in (SERVICE, DISRUPTION_BUDGET):
        for raw in await client.list(kind, namespace):
            selector, key = raw["spec"].get("selector"), key_of(raw)
            selector = {"matchLabels": selector} if selector and kind is SERVICE else selector
            if selector:
                own = found.setdefault(key.namespace, {})
                own[f"{kind.name} {key.name}"] = LabelSelector.model_validate(selector)
    return found


async def selects_on_hash(client: Client, namespace: str, labels: Mapping[str, str]) -> str | None:
    return why_release_is_lost(await list_selectors(client, namespace), namespace, labels)


async def within_selectors(client: Client, command: Command) -> Command:
    """Turn a drain's release into a plain eviction if it would take the pod out of its budget."""
    candidate = command.candidate
    if command.strategy == Strategy.REPLACE_FIRST and (
        why := await selects_on_hash(client, candidate.pod.namespace, candidate.pod.labels)
    ):
        candidate = candidate._replace(reason=f"{candidate.reason} and {why}")
        return Command(candidate, strategy=Strategy.AT_ONCE)
    return command
