"""Puts on a sandbox what `moorage install` puts on a cluster, short of the pods."""

import asyncio
from pathlib import Path

from moorage.cluster.client import connect
from moorage_app.install.crds import install_crds
from moorage_app.options import DEFAULT_NAMESPACE
from moorage_app.sandbox.control_plane import ControlPlane


def install_kinds(plane: ControlPlane) -> None:
    """Moorage's namespace and CRDs."""

    async def install() -> None:
        async with connect(plane.kubeconfig) as client:
            await install_crds(client, DEFAULT_NAMESPACE)

    asyncio.run(install())


def install_account(plane: ControlPlane) -> Path:
    """The kubeconfig that the server and its scheduler run with."""
    return plane.kubeconfig
