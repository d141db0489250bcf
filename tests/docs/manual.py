"""Reads the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PACKAGES = ("moorage", "moorage_app", "extender", "webhooks", "certs")


def read(path):
    return path.read_text(encoding="utf-8")


def page_id(path):
    return str(path.relative_to(ROOT))


def yaml_blocks(page):
    return re.findall(r"^```ya?ml\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)


def source():
    return "\n".join(read(path) for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
