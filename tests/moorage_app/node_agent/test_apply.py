import sys

import pytest
from typer.testing import CliRunner

from moorage.rules.nodes.settings import (
    CONTAINERD_DROP_IN,
    DOCKER_SETTINGS,
    KUBELET_DROP_IN,
    render,
    settings_of,
)
from moorage_app.cli import build
from moorage_app.node_agent.apply import Applier
from moorage_app.node_agent.files import NodeFiles
from tests.node_builders import group

DEFAULTS = settings_of(group())
DOCKER = settings_of(group(cri={"type": "Docker"}, kubelet={"maxPods": 7}))
FAILS_ON_APPLY = "import os, sys; os.environ['MOORAGE_ACTION'] == 'apply' and sys.exit('no luck')"


def applier(root, script="", *arguments, timeout=60):
    command = [sys.executable, "-I", "-S", "-c", script, *arguments]
    return Applier(files=NodeFiles(root), command=command, timeout=timeout)


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): (path.read_bytes(), path.stat().st_mode) for path in files}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


async def test_settings_are_in_place_until_someone_edits_a_file(tmp_path):
    assert not applier(tmp_path).in_place(DEFAULTS)
    assert await applier(tmp_path).apply(DEFAULTS) is None
    assert applier(tmp_path).in_place(DEFAULTS)
    (tmp_path / KUBELET_DROP_IN).write_text("maxPods: 1")
    assert not applier(tmp_path).in_place(DEFAULTS)


async def test_the_old_runtimes_drop_in_goes(tmp_path):
    await applier(tmp_path).apply(DEFAULTS)
    await applier(tmp_path).apply(DOCKER)
    assert contents(tmp_path).keys() & {CONTAINERD_DROP_IN, DOCKER_SETTINGS} == {DOCKER_SETTINGS}


async def test_a_failure_puts_back_every_byte(tmp_path):
    await applier(tmp_path).apply(DEFAULTS)
    write(tmp_path / DOCKER_SETTINGS, b'{\r\n"labels": ["caf\xc3\xa9"]}')
    before = contents(tmp_path)
    failure = await applier(tmp_path, FAILS_ON_APPLY).apply(DOCKER)
    assert failure == "the apply command exited with 1: no luck; the old files are back"
    assert contents(tmp_path) == before


async def test_a_failure_after_a_crash_goes_back_to_the_files_before_the_crash(tmp_path):
    await applier(tmp_path).apply(DEFAULTS)
    before, files = contents(tmp_path), NodeFiles(tmp_path)
    files.replace(render(DOCKER, files.read))
    assert not applier(tmp_path).in_place(DOCKER)
    assert await applier(tmp_path, FAILS_ON_APPLY).apply(DOCKER)
    assert contents(tmp_path) == before


async def test_a_command_that_hangs_is_ended(tmp_path):
    failure = await applier(tmp_path, "import time; time.sleep(600)", timeout=0.2).apply(DEFAULTS)
    assert "did not end within 0.2s" in failure and "failed on them too" in failure
    assert contents(tmp_path) == {}


async def test_a_missing_command_is_named(tmp_path):
    missing = Applier(files=NodeFiles(tmp_path), command=[str(tmp_path / "absent")], timeout=60)
    assert "absent: No such file" in await missing.apply(DEFAULTS)


async def test_arguments_reach_the_command_as_text_and_output_is_cut(tmp_path):
    script = "import sys; print('x' * 9999, sys.argv[1]); sys.exit(3)"
    failure = await applier(tmp_path, script, "$HOME;*").apply(DEFAULTS)
    assert "exited with 3" in failure and "x $HOME;*" in failure and len(failure) < 600


async def test_a_damaged_docker_file_is_reported_and_nothing_changes(tmp_path):
    write(tmp_path / DOCKER_SETTINGS, b"{")
    before = contents(tmp_path)
    assert "daemon.json is not JSON" in await applier(tmp_path).apply(DOCKER)
    assert contents(tmp_path) == before


async def test_nothing_is_written_through_a_link_out_of_the_root(tmp_path):
    root, elsewhere = tmp_path / "root", tmp_path / "elsewhere"
    root.mkdir()
    elsewhere.mkdir()
    (root / "etc").symlink_to(elsewhere)
    assert "leads out of" in await applier(root).apply(DEFAULTS)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--apply-command="], "--apply-command is empty"),
        (["--apply-command='open"], "No closing quotation"),
        (["--apply-command=true", "--node-name=a,b"], "'a,b' is not a node's name"),
    ],
)
def test_a_bad_flag_is_named(tmp_path, flags, cause):
    places = [f"--root={tmp_path}", f"--kubeconfig={tmp_path / 'absent'}"]
    assert cause in str(CliRunner().invoke(build(), ["node-agent", *places, *flags]).exception)
