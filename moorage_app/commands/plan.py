"""`moorage plan`: the cheapest fleet for a cluster's pods, or for manifests."""

import asyncio
import gc
import time
from collections.abc import Sequence
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.errors import MoorageError
from moorage_app import options
from moorage_app.terminal import print_json, progress_line, say

if TYPE_CHECKING:
    from moorage.rules.plan.answer import Plan
    from moorage.rules.plan.planner import Inputs
    from moorage_app.plan.reading import Request

# A dump of a cluster takes about 10 KiB for each pod.
_MOST_BYTES = 256 * 2**20
_LIBRARIES = ("highspy", "jinja2", "numpy")


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    KARPENTER = "karpenter"
    CLUSTER_AUTOSCALER = "cluster-autoscaler"
    HTML = "html"


def register(app: typer.Typer) -> None:
    app.command()(plan)


def _list(name: str, metavar: str, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=f"{text} Repeat it, or use commas.")


def plan(
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--filename",
            "-f",
            metavar="FILE",
            help="Manifests or a dump: a file, a folder, or - for standard input. If they have "
            "pods, those are planned for, and not the cluster's.",
            readable=False,
        ),
    ] = None,
    catalogs: Annotated[
        list[str] | None,
        typer.Option(
            "--catalog",
            metavar="FILE | URL",
            help="What `catalog import` takes. Repeat it. By default the cluster's catalog.",
        ),
    ] = None,
    frequency: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=4,
            help="The highest interruption bucket, for pods with no policy. By default 0.",
        ),
    ] = None,
    min_on_demand: Annotated[
        str | None, typer.Option(help="Their replicas to keep on demand, such as 2 or 25%.")
    ] = None,
    kinds: Annotated[
        list[str] | None,
        _list("--kind", "KIND", "What those two flags cover. By default Deployment."),
    ] = None,
    region: Annotated[str, typer.Option(help="By default the nodes' or the catalog's only.")] = "",
    zones: Annotated[
        list[str] | None, _list("--zone", "ZONE", "By default the nodes' zones.")
    ] = None,
    architectures: Annotated[
        list[str] | None, _list("--arch", "ARCH", "amd64, arm64 or both. By default amd64.")
    ] = None,
    types: Annotated[
        list[str] | None, _list("--instance-type", "PATTERN", "Only these types, such as 'm6*'.")
    ] = None,
    excluded_types: Annotated[
        list[str] | None, _list("--exclude-type", "PATTERN", "Not these types, such as 't*'.")
    ] = None,
    reserved: Annotated[
        list[str] | None,
        _list(
            "--reserved", "NAME=AMOUNT", "What each node keeps from pods, as cpu=100m,memory=1Gi."
        ),
    ] = None,
    max_pods: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="The most pods on a node.")
    ] = None,
    default_frequency: Annotated[
        int | None,
        typer.Option(min=0, max=4, help="The bucket of a type that the catalog has none for."),
    ] = None,
    time_limit: Annotated[
        float,
        typer.Option(min=1, max=86_400, help="Seconds after which the best so far is printed."),
    ] = 60,
    node_class: Annotated[
        str, typer.Option(metavar="GROUP/KIND/NAME", help="The nodeClassRef for -o karpenter.")
    ] = "",
    pod_namespace: options.PodNamespace = None,
    output: Annotated[Output, typer.Option("--output", "-o", help="Output format.")] = Output.TABLE,
    kubeconfig: options.Kubeconfig = None,
    namespace: options.Namespace = options.DEFAULT_NAMESPACE,
    context: options.KubeContext = None,
) -> None:
    """Find the cheapest fleet for a cluster, or for manifests. Changes nothing."""
    # What is left after the search is the time to print.
    deadline = time.monotonic() + time_limit * 0.95
    if not all(map(find_spec, _LIBRARIES)):
        raise MoorageError("plan needs its solver: pip install 'moorage[plan]'")
    # A plan makes millions of objects that stay, and looking among them for cycles is slow.
    gc.set_threshold(100_000)
    from moorage.rules.plan.planner import Planner
    from moorage_app.catalog_sources import read_sources
    from moorage_app.explain.files import read_documents
    from moorage_app.plan import flags
    from moorage_app.plan.reading import Request

    policy = flags.policy(frequency, min_on_demand, _split(kinds))
    lists = _split(zones), _split(architectures), _split(types), _split(excluded_types)
    choices = flags.choices(region, *lists, _split(reserved), max_pods)
    class_ref = flags.node_class(node_class)
    with progress_line() as progress:
        progress("reading")
        request = Request(
            documents=read_documents(files, keep_nulls=True, most_bytes=_MOST_BYTES)
            if files
            else [],
            catalogs=read_sources(catalogs or []),
            policy=policy,
            choices=choices,
            default_frequency=default_frequency,
            home=namespace,
            only=pod_namespace or "",
        )
        inputs = _read(request, kubeconfig, context)
        planner = Planner(inputs, lambda: deadline - time.monotonic(), progress)
        answer = planner.plan(
            rule_costs=output not in (Output.KARPENTER, Output.CLUSTER_AUTOSCALER)
        )
    for source, parsed in zip(catalogs or [], request.catalogs, strict=True):
        for warning in parsed.warnings:
            say(f"{source}: {warning}", style="yellow", stderr=True)
    _print(answer, output, class_ref, () if inputs.choices.zones_assumed else inputs.choices.zones)
    if answer.unplaced:
        raise MoorageError("\nmoorage: ".join(f"no node for {each}" for each in answer.unplaced))


def _read(request: "Request", kubeconfig: Path | None, context: str | None) -> "Inputs":
    from moorage_app.plan.reading import read_cluster, read_files

    if not request.needs_cluster:
        return asyncio.run(read_files(request))
    if request.documents:
        lacking = "catalog" if request.has_pods else "pod or controller"
        say(f"The files have no {lacking}, so the cluster is read.", stderr=True)
    return options.with_client(kubeconfig, lambda client: read_cluster(client, request), context)


def _split(values: list[str] | None) -> tuple[str, ...]:
    parts = (part.strip() for value in values or () for part in value.split(","))
    return tuple(dict.fromkeys(filter(None, parts)))


def _print(
    answer: "Plan", output: Output, node_class: dict[str, str] | None, zones: Sequence[str]
) -> None:
    from moorage_app.plan import autoscalers, page, text

    match output:
        case Output.TABLE:
            text.print_plan(answer)
        case Output.JSON:
            print_json(answer)
        case Output.HTML:
            print(page.render(answer))
        case Output.KARPENTER:
            autoscalers.print_yaml(answer, autoscalers.node_pools(answer, zones, node_class))
        case Output.CLUSTER_AUTOSCALER:
            autoscalers.print_yaml(answer, autoscalers.node_groups(answer))
