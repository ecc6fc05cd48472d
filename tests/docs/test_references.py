"""What the manual points to exists."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.commands import check_mention
from tests.docs.manual import PAGES, README, ROOT, Page

SOURCE_PATH = re.compile(r"(contract|deck|ledger|media|providers|worker|tests|examples)/[\w./-]*")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.path.name)


@every_page
def test_links_lead_somewhere(page):
    for link in page.links:
        if not (parts := urlsplit(link)).scheme:
            target = page.path.parent / parts.path if parts.path else page.path
            assert target.exists(), link
            assert not parts.fragment or unquote(parts.fragment) in Page(target).anchors, link


@every_page
def test_the_commands_and_source_files_that_it_names_exist(page):
    for text in page.code_spans:
        if text.startswith("deck "):
            check_mention(text)
        elif SOURCE_PATH.fullmatch(text):
            assert (ROOT / text).exists(), text


def test_the_readme_lists_every_page():
    table = "\n".join(line for line in README.path.read_text().splitlines() if line[:1] == "|")
    assert [page.path.name for page in PAGES[1:] if f"(docs/{page.path.name})" not in table] == []
