"""The options that every command takes."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.rules.validation import is_dns_label

DEFAULT_NAMESPACE = "moorage-system"


def _namespace(name: str) -> str:
    if not is_dns_label(name):
        raise typer.BadParameter(f"{name!r} is not a namespace's name")
    return name


Kubeconfig = Annotated[
    Path | None,
    typer.Option(help="By default KUBECONFIG, then ~/.kube/config, then the pod's own account."),
]
Namespace = Annotated[str, typer.Option(help="Moorage's own namespace.", callback=_namespace)]
