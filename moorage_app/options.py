"""The options that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from moorage.rules.validation import is_dns_label

DEFAULT_NAMESPACE = "moorage-system"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def _namespace(name: str | None) -> str | None:
    if name is not None and not is_dns_label(name):
        raise typer.BadParameter(f"{name!r} is not a namespace's name")
    return name


Kubeconfig = Annotated[
    Path | None,
    typer.Option(help="By default KUBECONFIG, then ~/.kube/config, then the pod's own account."),
]
Namespace = Annotated[str, typer.Option(help="Moorage's own namespace.", callback=_namespace)]
PodNamespace = Annotated[
    str | None,
    typer.Option("--pod-namespace", "-n", help="The namespace of the pods.", callback=_namespace),
]
Output = Annotated[Format, typer.Option("--output", "-o", help="How to print it.")]
