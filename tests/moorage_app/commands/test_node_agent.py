import pytest
from typer.testing import CliRunner

from moorage_app.cli import build


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--apply-command=", "--apply-command is empty"),
        ("--apply-command=sh -c 'true", "No closing quotation"),
        ("--apply-command=true && false", "without a shell, so '&&' would be"),
        ("--apply-command=echo done >> log", "without a shell, so '>>' would be"),
        ("--node-name=My Node", "'My Node' is not a node's name"),
    ],
)
def test_a_bad_option_is_named_before_any_cluster_is_asked(option, cause, tmp_path):
    sound = [f"--root={tmp_path}", "--apply-command=true", f"--kubeconfig={tmp_path / 'absent'}"]
    result = CliRunner().invoke(build(), ["node-agent", *sound, option])
    assert result.exit_code != 0
    assert cause in f"{result.output} {result.exception}"
