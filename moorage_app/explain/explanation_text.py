"""Prints the result of `moorage explain` as text."""

import json
from collections.abc import Mapping, Sequence

from moorage.rules.explain.answers import (
    CoverageAnswer,
    Explanation,
    Mutation,
    NodeRequest,
    PlanAnswer,
    PodAnswer,
    QueueAnswer,
    QuotaHolder,
    RankedNode,
    Remedy,
    SchedulingResult,
)
from moorage.rules.explain.remedies import MOST_CHANGES
from moorage.rules.wording import count, some_of
from moorage_app.explain.coverage_text import print_coverage
from moorage_app.explain.words import UNKNOWN, heading, money, print_gaps
from moorage_app.terminal import print_table, say

_MOST_RANKED = 10
_MOST_PLACES = 10
_LONGEST_VALUE = 100
_BOOKKEEPING = ("/metadata/labels", "/metadata/annotations")
_LACK_FIELDS = ("podSet", "flavor", "resource", "asked", "free", "short", "ceiling", "obstacle")
_MOST_HOLDERS = 10
_LACK_HEADERS = "Pod set, Flavor, Resource, Asks for, Free, Short by, At most, Obstacle"


def print_explanation(explanation: Explanation) -> None:
    if explanation.queue:
        _print_queue(explanation.queue)
    if explanation.pod:
        if explanation.queue:
            say()
        _print_pod(explanation.pod)
    parts: list[CoverageAnswer | PlanAnswer] = [
        *(explanation.coverage or ()),
        *(explanation.plans or ()),
    ]
    for position, each in enumerate(parts):
        if position:
            say(f"\n{'=' * 40}\n")
        if isinstance(each, PlanAnswer):
            _print_plan(each)
        else:
            print_coverage(each)
    if explanation.plans == () and not explanation.coverage:
        say("Nothing in the file makes pods, and no policy in it covers any in the cluster.")
    if explanation.gaps or explanation.not_modelled:
        say()
    print_gaps(explanation.gaps)
    if explanation.not_modelled:
        say(f"Not modelled: {explanation.not_modelled}.", style="dim")


def _print_pod(answer: PodAnswer) -> None:
    where = f"on {answer.node}" if answer.node else "and has no node"
    say(f"Pod {answer.namespace}/{answer.name} is {answer.phase} {where}.", style="bold")
    if answer.scheduler_message:
        say(f"Its scheduler, {answer.scheduler}, says: {answer.scheduler_message}")
    if answer.policy:
        say(f"Its policy is {answer.policy}.")
    print_gaps(answer.notes)
    if answer.asks_for:
        _print_node_request(answer.asks_for)
    heading("The webhook added" if answer.added else "The webhook added nothing.")
    _print_sources(answer.added)
    if answer.today.patch or answer.today.refusal:
        _print_mutation(answer.today, "Today the webhook")
    if answer.node:
        heading("If it were placed again now:")
    _print_verdict(answer.verdict, answer.node)
    if not (answer.node or answer.verdict.allowed):
        _print_remedies(answer.remedies)


def _print_node_request(request: NodeRequest) -> None:
    heading(f"It asks {request.autoscaler} for {request.slot}")
    for number, term in enumerate(dict.fromkeys(request.terms), 1):
        parts = (
            f"{each.key} {each.operator} {some_of(each.values or ())}".strip()
            for each in term.match_expressions
        )
        say(f"  {number}. {'; '.join(parts)}")


def _print_plan(answer: PlanAnswer) -> None:
    replicas = count(answer.replicas, "replica")
    pending = f", of which {answer.pending:,} would stay Pending" if answer.pending else ""
    say(f"{answer.kind} {answer.namespace}/{answer.name}: {replicas}{pending}.", style="bold")
    if answer.placed:
        places = [f"{pods} on {node}" for node, pods in answer.placed.items()]
        say(f"They would go: {some_of(places, _MOST_PLACES)}.")
    print_gaps(answer.notes)
    if answer.queue:
        say()
        _print_queue(answer.queue, "would be")
    if answer.mutation:
        _print_mutation(answer.mutation, "The webhook")
    if answer.verdict:
        heading(f"For the first replica{' that stays Pending' * bool(answer.pending)}:")
        _print_verdict(answer.verdict)
    if answer.pending:
        _print_remedies(answer.remedies)


def _print_queue(answer: QueueAnswer, verb: str = "is") -> None:
    state = "not queued" if answer.state == "NotQueued" else answer.state
    queue = f" in LocalQueue {answer.local_queue}" if answer.local_queue else ""
    say(f"{answer.namespace}/{answer.name} {verb} {state}{queue}.", style="bold")
    if answer.place:
        line = f"{answer.place:,} of {answer.line_length:,}"
        say(f"Its place is {line} in ClusterQueue {answer.cluster_queue}.")
    say(f"Why: {answer.message}.")
    if answer.lacks:
        say()
        lacks = (each.to_json() for each in answer.lacks)
        rows = ([lack.get(field) or "" for field in _LACK_FIELDS] for lack in lacks)
        print_table(_LACK_HEADERS.split(", "), rows)
    if answer.holders:
        heading(f"That quota is held by {count(len(answer.holders), 'Workload')}")
        print_table(
            ("Workload", "Queue", "Priority", "Uses"),
            map(_holder_cells, answer.holders[:_MOST_HOLDERS]),
        )
    if answer.pod_refusal:
        say(f"Its pods are refused: {answer.pod_refusal}", style="red")


def _holder_cells(each: QuotaHolder) -> tuple[object, ...]:
    uses = ", ".join(f"{amount} {what}" for what, amount in each.uses.items())
    return f"{each.namespace}/{each.name}", each.cluster_queue, each.priority, uses


def _print_sources(sources: Mapping[str, str]) -> None:
    for source in sources.values():
        say(f"  from {source}")


def _print_mutation(mutation: Mutation, subject: str) -> None:
    if mutation.refusal:
        heading(f"{subject} would refuse the pod")
        say(f"  {mutation.refusal}", style="red")
        return
    heading(f"{subject} would add" if mutation.patch else f"{subject} would add nothing.")
    _print_sources(mutation.sources)
    changes: dict[str, list[object]] = {}
    for operation in mutation.patch:
        if not operation["path"].startswith(_BOOKKEEPING):
            path, value = operation["path"].removesuffix("/-"), operation.get("value", "(removed)")
            changes.setdefault(path, []).extend(value if isinstance(value, list) else [value])
    for path, values in changes.items():
        field = path[1:].replace("/", ".").replace("~1", "/").replace("~0", "~")
        say(f"  {field}: {_brief(values)}")
    for warning in mutation.warnings:
        say(f"  warning: {warning}", style="yellow")


def _brief(values: Sequence[object]) -> str:
    # A toleration is known by its key.
    texts = [
        each.get("key", json.dumps(each)) if isinstance(each, dict) else each for each in values
    ]
    text = some_of(list(map(str, texts)), 2)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _print_verdict(verdict: SchedulingResult, current: str | None = None) -> None:
    if not (verdict.refused or verdict.allowed):
        heading("The cluster has no nodes.")
    if verdict.refused:
        heading(f"Refused: {count(sum(len(each.nodes) for each in verdict.refused), 'node')}")
        print_table(
            ("By", "Rule", "Why", "Nodes"),
            ((each.by, each.rule, each.reason, some_of(each.nodes)) for each in verdict.refused),
        )
    allowed = count(len(verdict.allowed), "node")
    if verdict.allowed and not verdict.ranked:
        heading(f"Allowed: {allowed}, among which the scheduler chooses without Moorage")
        say(f"  {some_of([each.node for each in verdict.allowed], _MOST_RANKED)}")
    elif verdict.allowed:
        heading(f"Allowed: {allowed}, best first")
        _print_ranking(verdict.allowed, current)


def _print_ranking(allowed: Sequence[RankedNode], current: str | None) -> None:
    shown = [each for at, each in enumerate(allowed) if at < _MOST_RANKED or each.node == current]
    print_table(
        ("Node", "Capacity", "Type", "Frequency", "Cost/h", "Score", "Note"),
        (_candidate_cells(each, current) for each in shown),
    )
    if len(shown) < len(allowed):
        say(f"and {len(allowed) - len(shown):,} more; -o json lists all.")


def _candidate_cells(node: RankedNode, current: str | None) -> list[object]:
    notes = ("its node" * (node.node == current), "at risk" * node.last_resort, node.passed_over)
    frequency = UNKNOWN if node.frequency is None else node.frequency
    return [
        node.node,
        node.capacity_type,
        node.instance_type or UNKNOWN,
        frequency if node.capacity_type == "spot" else "-",
        money(node.hourly_cost, 4, estimated=node.estimated),
        "-" if node.score is None else node.score,
        "; ".join(filter(None, notes)),
    ]


def _print_remedies(remedies: Sequence[Remedy]) -> None:
    if not remedies:
        heading(f"No way was found to place it with {MOST_CHANGES} changes or fewer.")
        return
    heading("Any one of these would place it, smallest first")
    for number, remedy in enumerate(remedies, 1):
        steps = [*remedy.changes, *["replace the pod"] * remedy.needs_new_pod]
        say(f"  {number}. {', and '.join(steps)} -> {remedy.node}")
