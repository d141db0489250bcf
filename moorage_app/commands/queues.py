"""`moorage queues`: each queue's quota, its use and what waits for it."""

from typing import TYPE_CHECKING, Annotated

import typer

from moorage_app import options
from moorage_app.terminal import print_json

if TYPE_CHECKING:
    from moorage.cluster.client import Client
    from moorage.rules.explain.queue_overview import QueueOverview


def register(app: typer.Typer) -> None:
    app.command()(queues)


def queues(
    waiting: Annotated[
        int, typer.Option(min=0, metavar="N", help="List the first N that wait in each queue.")
    ] = 10,
    output: options.Output = options.Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    namespace: options.Namespace = options.DEFAULT_NAMESPACE,
    context: options.KubeContext = None,
) -> None:
    """Show each queue's quota, use and cost, and what waits."""
    from moorage_app.explain.questions import describe_queues
    from moorage_app.explain.queues_text import print_queues

    async def ask(client: "Client") -> "QueueOverview":
        return await describe_queues(client, namespace, waiting)

    printer = print_json if output is options.Format.JSON else print_queues
    printer(options.with_client(kubeconfig, ask, context))
