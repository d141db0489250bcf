import re

import pytest
from typer.main import get_command

from moorage_app.cli import build
from scripts.generate import reference
from tests.docs.manual import PAGES, ROOT, page_id, read, source

OUR_KEY = re.compile(r"(?<![.\w])moorage\.dev/(?!v1alpha1)([a-z-]*[a-z])")


@pytest.mark.parametrize("page", reference.files(), ids=page_id)
def test_the_generated_reference_is_current(page):
    assert read(page) == reference.files()[page], "run `make generate`"


def test_the_reference_lists_exactly_the_keys_in_use():
    in_use = set(OUR_KEY.findall(source().replace("{PREFIX}", "moorage.dev/")))
    assert set(OUR_KEY.findall(read(ROOT / "docs/reference/labels.md"))) == in_use


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_a_page_names_only_keys_and_flags_that_exist(page):
    text = read(page)
    assert set(OUR_KEY.findall(text)) <= set(
        OUR_KEY.findall(read(ROOT / "docs/reference/labels.md"))
    )
    commands = get_command(build()).commands
    for name, rest in re.findall(
        r"(?:^|`|\$ )moorage ([a-z-]+)((?: [^`\n|]*)?)", text, re.MULTILINE
    ):
        assert name in commands or name.startswith("-"), name
        if name in commands:
            family = [commands[name], *getattr(commands[name], "commands", {}).values()]
            known = {flag for each in family for param in each.params for flag in param.opts}
            assert set(re.findall(r" (--[a-z-]+)", rest)) <= known | {"--help"}, (name, rest)


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(path), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_the_readme_links_every_page():
    readme = read(PAGES[0])
    assert [page_id(page) for page in PAGES[1:] if f"]({page_id(page)})" not in readme] == []
