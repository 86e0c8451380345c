import re
from itertools import pairwise

import pytest

from tests.docs.pages import PAGES, ROOT, inline, name_of, tokens


def links(page):
    targets = (token.attrs.get("href") or token.attrs["src"] for token in inline(page, "link_open", "image"))
    for path, _, anchor in (target.partition("#") for target in targets if "://" not in target):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    titles = (title.content for token, title in pairwise(tokens(page)) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_and_anchor_resolves(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_or_the_reference_lists_every_page():
    listed = {path for index in ("README.md", "docs/reference/README.md") for path, _ in links(ROOT / index)}
    assert set(ROOT.glob("docs/**/*.md")) - listed == set()


def test_the_functions_that_the_architecture_names_exist():
    page = ROOT / "docs/architecture.md"
    named = re.findall(r"\[`(\w+)`\]\((\S+\.py)\)", page.read_text())

    assert len(named) > 20
    for name, path in named:
        assert re.search(rf"(def|class) {name}\b", (page.parent / path).read_text()), f"{name} in {path}"
