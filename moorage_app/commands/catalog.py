from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from moorage_app.options import (
    DEFAULT_NAMESPACE,
    Format,
    Kubeconfig,
    KubeContext,
    Namespace,
    Output,
    with_client,
)
from moorage_app.terminal import say


class ImportOutput(StrEnum):
    YAML = "yaml"


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Prices, risks and hardware of instance types.", no_args_is_help=True)
    group.command("import")(import_files)
    group.command()(show)
    app.add_typer(group, name="catalog")


def _region(text: str) -> str:
    from moorage.rules.catalog.cells import location

    try:
        return location(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} {error}") from None


def import_files(
    files: Annotated[
        list[str],
        typer.Argument(
            help="A path or an https URL: CSV, or a list from AWS, Google Cloud, Azure or "
            "SkyPilot. At most 64 MiB each.",
            metavar="FILE",
        ),
    ],
    region: Annotated[
        str,
        typer.Option(
            help="Import only this region. CSV rows without a region are assigned to it.",
            callback=_region,
        ),
    ] = "",
    replace: Annotated[
        bool, typer.Option("--replace", help="Drop what earlier imports stored.")
    ] = False,
    output: Annotated[
        ImportOutput | None,
        typer.Option("--output", "-o", help="Print the ConfigMaps, and use no cluster."),
    ] = None,
    kubeconfig: Kubeconfig = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    context: KubeContext = None,
) -> None:
    """Merge files into the catalog. If any file is invalid, nothing changes."""
    from moorage.cluster.catalog_import import import_rows
    from moorage.rules.catalog import Catalog
    from moorage.rules.catalog.files import combine, currency_of_files
    from moorage_app.catalog_output import print_config_maps, summary
    from moorage_app.catalog_sources import read_sources

    parsed_files = read_sources(files)
    rows = combine(parsed_files, region)
    currency = currency_of_files(parsed_files)
    now = datetime.now(UTC).replace(microsecond=0)
    for path, parsed in zip(files, parsed_files, strict=True):
        say(f"{path}: {parsed.format}, rows: {len(parsed.rows):,}", stderr=True)
        for warning in parsed.warnings:
            say(f"{path}: {warning}", style="yellow", stderr=True)
    if output is ImportOutput.YAML:
        print_config_maps(Catalog(rows, now, currency), namespace)
        return
    store = partial(
        import_rows, namespace=namespace, rows=rows, now=now, replace=replace, currency=currency
    )
    say(summary(with_client(kubeconfig, store, context)))


def show(
    region: Annotated[str, typer.Option(help="Only this region.", callback=_region)] = "",
    types: Annotated[
        list[str] | None, typer.Option("--type", help="Only these types, such as 'm5.*'.")
    ] = None,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    context: KubeContext = None,
) -> None:
    """Show the prices, interruption frequencies and hardware in the catalog."""
    from moorage.cluster.catalog_import import read_catalog
    from moorage_app.catalog_output import print_facts, print_facts_as_json, select

    catalog = with_client(kubeconfig, lambda client: read_catalog(client, namespace), context)
    printer = print_facts_as_json if output is Format.JSON else print_facts
    printer(catalog, select(catalog, region, types or ["*"]))
