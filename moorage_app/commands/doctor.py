"""`moorage doctor`."""

import asyncio
from typing import TYPE_CHECKING

import typer

from moorage_app.options import (
    DEFAULT_NAMESPACE,
    Format,
    Kubeconfig,
    Namespace,
    Output,
    PodNamespace,
)
from moorage_app.terminal import print_json

if TYPE_CHECKING:
    from moorage.rules.doctor.findings import Diagnosis


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    pod_namespace: PodNamespace = None,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
) -> None:
    """Check an install, and say how to fix what is wrong. Exits with 1 on a finding.

    Changes nothing. Its one write is the dry run of a pod, in the namespace of -n.
    """
    from moorage.cluster.client import connect
    from moorage_app.doctor.examination import examine
    from moorage_app.doctor.text import print_diagnosis

    async def ask() -> "Diagnosis":
        async with connect(kubeconfig) as client:
            return await examine(client, namespace, pod_namespace)

    diagnosis = asyncio.run(ask())
    (print_json if output is Format.JSON else print_diagnosis)(diagnosis)
    raise typer.Exit(0 if diagnosis.healthy else 1)
