import pkgutil

from typer.testing import CliRunner

from moorage_app import cli, commands


def help_of(*command):
    return CliRunner().invoke(cli.build(), [*command, "-h"], terminal_width=78).output


def test_every_module_of_commands_is_listed():
    listed = {module.__name__.rpartition(".")[2] for module in cli._COMMANDS}
    assert listed == {module.name for module in pkgutil.iter_modules(commands.__path__)}


def test_help_cuts_nothing_short():
    assert [line for line in help_of().splitlines()[1:] if line.endswith("...")] == []
    assert "MOORAGE_CAPI_BOOTSTRAP_TEMPLATE" in help_of("serve")
