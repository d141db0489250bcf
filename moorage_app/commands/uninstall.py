"""`moorage uninstall`."""

import asyncio
from typing import Annotated

import typer

from moorage_app.options import DEFAULT_NAMESPACE, Kubeconfig, Namespace
from moorage_app.terminal import say


def register(app: typer.Typer) -> None:
    @app.command()
    def uninstall(
        purge: Annotated[
            bool,
            typer.Option("--purge", help="Also delete our CRDs, their objects and the catalog."),
        ] = False,
        kubeconfig: Kubeconfig = None,
        namespace: Namespace = DEFAULT_NAMESPACE,
    ) -> None:
        """Take Moorage out of a cluster. Its server need not be alive."""
        from moorage.cluster.client import connect
        from moorage_app.install.uninstall import uninstall

        async def main() -> list[str]:
            async with connect(kubeconfig) as client:
                return await uninstall(client, namespace, purge=purge)

        needs_a_person = asyncio.run(main())
        kept = "is kept" if purge else "is kept, as are the CRDs, their objects and the catalog"
        say(f"Moorage is uninstalled. The namespace {namespace} {kept}.")
        if needs_a_person:
            say("Left for you:", style="yellow")
        for line in needs_a_person:
            say(f"  {line}")
