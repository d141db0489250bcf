from dataclasses import fields

import pytest
import typer
from typer.testing import CliRunner

from moorage.errors import MoorageError
from moorage_app.commands import serve
from moorage_app.server import logs, replica
from moorage_app.settings import Settings


@pytest.fixture
def run(monkeypatch):
    """The settings that `serve` would start with, or what it says instead."""
    started = []

    async def record(settings):
        started.append(settings)

    monkeypatch.setattr(replica, "serve", record)
    monkeypatch.setattr(logs, "start_logging", lambda *_: None)
    app = typer.Typer(rich_markup_mode=None)
    app.callback()(lambda: None)
    serve.register(app)

    def run(*flags, **env):
        result = CliRunner().invoke(app, ["serve", *flags], env=env, catch_exceptions=False)
        return started.pop() if started else result.output

    return run


def test_with_no_flags_the_defaults_stand(run):
    settings = run()
    assert settings == Settings(spot_taint=settings.spot_taint or None)
    assert settings.bind == "127.0.0.1"


def test_every_setting_is_a_flag_and_a_variable(run):
    text = "".join(run("--help").split())
    for field in fields(Settings):
        assert f"--{field.name.replace('_', '-')}" in text
        assert f"MOORAGE_{field.name.upper()}" in text


def test_a_flag_wins_over_its_variable(run):
    settings = run(
        "--webhook-port=1",
        MOORAGE_WEBHOOK_PORT="2",
        MOORAGE_RETURN_AFTER="1h30m",
        MOORAGE_TAKE_OVER="true",
        MOORAGE_SPOT_TAINT="a b=c",
    )
    assert (settings.webhook_port, settings.return_after, settings.take_over) == (1, 5400, True)
    assert settings.spot_taint == ["a", "b=c"]


@pytest.mark.parametrize("url", ["https://LOCALHOST:9443/", "https://localhost:9443"])
def test_a_webhook_url_is_cut_to_its_origin(run, url):
    assert run(f"--webhook-url={url}").webhook_url == "https://localhost:9443"


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--webhook-url=http://localhost", "https://HOST:PORT"),
        ("--webhook-url=localhost:9443", "https://HOST:PORT"),
        ("--webhook-url=https://localhost/mutate", "https://HOST:PORT"),
        ("--webhook-url=https://localhost:99999", "https://HOST:PORT"),
        ("--webhook-url=https://me@localhost", "https://HOST:PORT"),
        ("--lease-duration=0", "at least 1s"),
        ("--shutdown-delay=soon", "not a duration"),
        ("--metrics-port=0", "--metrics-port"),
        ("--namespace=No", "not a namespace"),
    ],
)
def test_a_bad_value_is_refused_with_the_cause(run, flag, cause):
    assert cause in run(flag)


def test_the_extender_leaves_loopback_only_with_client_certificates(run):
    with pytest.raises(MoorageError, match="--extender-cert-dir"):
        run("--extender-bind=127.0.0.1")
