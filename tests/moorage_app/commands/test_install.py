import pytest
import yaml
from typer.testing import CliRunner

from moorage_app.cli import build


def run(*arguments):
    return CliRunner().invoke(build(), arguments, env={"COLUMNS": "200", "NO_COLOR": "1"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["install", "--features=spot,sopt"], "'sopt' is not one of spot, pods, queues, nodes"),
        (["install", "--features="], "'' is not one of"),
        (["install", "--image=two words"], "not an image reference"),
        (["install", "--only-namespaces=shop,Blog"], "'Blog' is not a namespace's name"),
        (["install", "--only-namespaces=,"], "',' is not a namespace's name"),
        (["install", "--only-namespaces=shop", "--all-namespaces"], "not both"),
        (["scheduler-config", "--extender-url=127.0.0.1:8888"], "is not a URL"),
        (["scheduler-config", "--extender-url=http://127.0.0.1:port"], "is not a URL"),
        (["scheduler-config", "--scheduler-name=My Scheduler"], "is not a name"),
    ],
)
def test_a_bad_option_is_named_before_any_cluster_is_asked(arguments, cause, tmp_path):
    result = run(*arguments, f"--kubeconfig={tmp_path / 'absent'}")
    assert result.exit_code == 2
    assert cause in result.output


def test_scheduler_config_keeps_names_as_text():
    arguments = ("--scheduler-name=true", "--namespace=123", "--extender-url=http://127.0.0.1:9/")
    config = yaml.safe_load(run("scheduler-config", *arguments).stdout)
    assert config["profiles"][0]["schedulerName"] == "true"
    assert config["leaderElection"]["resourceNamespace"] == "123"
    assert config["extenders"][0]["urlPrefix"] == "http://127.0.0.1:9"
