"""The `moorage` command: each module of `commands` adds its own."""

import importlib
import pkgutil
import sys

import typer

from moorage.errors import MoorageError
from moorage_app import commands
from moorage_app.terminal import printable


def build() -> typer.Typer:
    app = typer.Typer(
        help="Places Kubernetes pods on a mix of spot and on-demand machines.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main() -> None:
    try:
        build()(prog_name="moorage")
    except MoorageError as error:
        sys.exit(f"moorage: {printable(str(error))}")
