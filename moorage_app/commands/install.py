"""`moorage install`."""

import asyncio
from typing import Annotated

import typer

from moorage_app.options import DEFAULT_NAMESPACE, Kubeconfig, Namespace
from moorage_app.terminal import say


def register(app: typer.Typer) -> None:
    @app.command()
    def install(
        crds_only: Annotated[
            bool, typer.Option("--crds-only", help="Apply only the namespace and the CRDs.")
        ],
        kubeconfig: Kubeconfig = None,
        namespace: Namespace = DEFAULT_NAMESPACE,
    ) -> None:
        """Install Moorage in a cluster, or upgrade it."""
        from moorage.cluster.client import connect
        from moorage_app.install.crds import install_crds

        async def run() -> None:
            async with connect(kubeconfig) as client:
                selection = await install_crds(client, namespace)
            for crd in selection.crds:
                say(f"customresourcedefinition/{crd['metadata']['name']} applied")
            for note in selection.notes:
                say(note, stderr=True)

        asyncio.run(run())
