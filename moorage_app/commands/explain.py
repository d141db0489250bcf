"""`moorage explain` and `moorage report`: why pods run where they do, and what that costs."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.errors import MoorageError
from moorage_app import options
from moorage_app.terminal import print_json

if TYPE_CHECKING:
    from moorage.cluster.client import Client
    from moorage.rules.explain.answers import Explanation
    from moorage.rules.explain.report import Report

Files = Annotated[
    list[Path] | None,
    typer.Option(
        "--filename",
        "-f",
        metavar="FILE",
        help="Manifests that are not applied yet: a file, a folder, or - for standard input.",
        readable=False,
    ),
]


class Grouping(StrEnum):
    OWNER = "owner"
    NAMESPACE = "namespace"


def register(app: typer.Typer) -> None:
    app.command()(explain)
    app.command()(report)


def explain(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="POD | KIND/NAME",
            help="A pod, job, cronjob, workload, deployment, statefulset, replicaset or rollout.",
        ),
    ] = None,
    files: Files = None,
    pod_namespace: options.PodNamespace = None,
    output: options.Output = options.Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    namespace: options.Namespace = options.DEFAULT_NAMESPACE,
    context: options.KubeContext = None,
) -> None:
    """Explain where a pod or Job runs, and why. With -f, preview manifests."""
    from moorage.apis.base import Key
    from moorage_app.explain.explanation_text import print_explanation
    from moorage_app.explain.files import read_documents
    from moorage_app.explain.manifests import sort_out
    from moorage_app.explain.questions import explain_manifests, explain_object, parse_target

    if (target is None) == (not files):
        raise MoorageError("name either a pod, or KIND/NAME, or files with -f")
    documents = read_documents(files, keep_nulls=True) if files else []
    kind, name = parse_target(target or "")

    async def ask(client: "Client") -> "Explanation":
        scope = pod_namespace or client.transport.target.namespace
        if documents:
            manifests = sort_out(documents, scope)
            return await explain_manifests(client, namespace, manifests, pod_namespace or "")
        return await explain_object(client, namespace, kind, Key(scope, name))

    printer = print_json if output is options.Format.JSON else print_explanation
    printer(options.with_client(kubeconfig, ask, context))


def report(
    files: Files = None,
    pod_namespace: options.PodNamespace = None,
    output: options.Output = options.Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    namespace: options.Namespace = options.DEFAULT_NAMESPACE,
    context: options.KubeContext = None,
    by: Annotated[
        Grouping, typer.Option(help="A row for each component or owner, or for each namespace.")
    ] = Grouping.OWNER,
    forecast: Annotated[
        bool, typer.Option(help="Work out what repair would move. In a large cluster that is slow.")
    ] = True,
) -> None:
    """Show each component's cost, savings and risk. Use -n for one namespace."""
    from moorage_app.explain.files import read_documents
    from moorage_app.explain.manifests import sort_out
    from moorage_app.explain.questions import report_on
    from moorage_app.explain.report_text import print_report

    documents = read_documents(files, keep_nulls=True) if files else []

    async def ask(client: "Client") -> "Report":
        scope = pod_namespace or client.transport.target.namespace
        manifests = sort_out(documents, scope) if documents else None
        return await report_on(
            client, namespace, pod_namespace or "", manifests, forecasts=forecast
        )

    costs = options.with_client(kubeconfig, ask, context)
    if output is options.Format.JSON:
        print_json(costs)
    else:
        print_report(costs, by_namespace=by is Grouping.NAMESPACE)
