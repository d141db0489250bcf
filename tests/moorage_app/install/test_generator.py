from moorage_app.install import generator
from moorage_app.manifests import MANIFESTS


def test_the_generated_manifests_are_current():
    stored = {
        path: path.read_text(encoding="utf-8")
        for path in (MANIFESTS / "install").rglob("*.yaml")
        if path.read_text(encoding="utf-8").startswith("# Generated")
    }
    assert stored == generator.files(), "run `python -m moorage_app.install.generator`"
