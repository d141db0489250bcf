import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler

from moorage.errors import MoorageError
from moorage_app.sandbox import programs
from moorage_app.sandbox.programs import PROGRAMS, control_plane_programs, fetch


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(MoorageError, match=r"`sandbox` extra.*pip install py-rattler"):
        control_plane_programs()


def test_assets_are_used_in_place_once_they_are_all_there(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    for name in ("etcd", "kube-apiserver", "kubectl"):
        (tmp_path / name).touch(0o755)
    with pytest.raises(MoorageError, match="lacks kube-controller-manager, kube-scheduler;"):
        control_plane_programs()
    for name in PROGRAMS:
        (tmp_path / name).touch(0o755)
    assert control_plane_programs() == tmp_path


def test_fetches_at_once_install_once(monkeypatch):
    installs, together = [], threading.Barrier(4)

    async def install(packages, prefix):
        installs.append(packages)
        (prefix / "bin").mkdir(parents=True)

    def fetch_together(_):
        together.wait()
        return fetch("tool", ["tool=1"])

    monkeypatch.setattr(programs, "_install", install)
    with ThreadPoolExecutor(4) as pool:
        [folder] = set(pool.map(fetch_together, range(4)))
    assert installs == [["tool=1"]]
    assert fetch("tool", ["tool=2"]) != folder


def test_a_broken_download_names_its_cause_and_is_not_taken_for_a_whole_one(monkeypatch):
    async def solve(*_, **__):
        return []

    async def break_off(records, prefix, **_):
        (prefix / "half").mkdir(parents=True)
        raise RuntimeError("connection reset")

    monkeypatch.setattr(rattler, "solve", solve)
    monkeypatch.setattr(rattler, "install", break_off)
    for _ in range(2):
        with pytest.raises(MoorageError, match="cannot fetch tool: connection reset"):
            fetch("tool", ["tool"])


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(MoorageError, match=r"cannot write to .*cache/moorage.*XDG_CACHE_HOME"):
        fetch("tool", ["tool"])
