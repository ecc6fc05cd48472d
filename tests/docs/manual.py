"""The manual's pages, and what each holds.

Every fenced block is run or checked. A comment on the line before one can leave it out:

    <!-- not run: it needs Docker -->
    <!-- not run: `deck talk` needs a microphone -->

If the reason quotes commands, only those are left out.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]

_MARKER = re.compile(r"<!-- not run: (\S.*) -->")


@dataclass(frozen=True)
class Block:
    place: str
    kind: str
    text: str
    exemption: str = ""

    @property
    def exempt_commands(self) -> list[str]:
        return re.findall(r"`(.+?)`", self.exemption)

    @property
    def is_exempt(self) -> bool:
        return bool(self.exemption) and not self.exempt_commands

    @property
    def commands(self) -> list[str]:
        """Those of a shell block, without comments. One may span lines, in quotes or after `\\`."""
        commands, pending = [], ""
        for line in self.text.splitlines():
            pending += line
            try:
                shlex.split(pending, comments=True)
            except ValueError:
                pending += "\n"
                continue
            commands.append(re.sub(r"(^|\s+)# [^'\"]*$", "", pending).strip())
            pending = ""
        assert not pending, f"{self.place} ends inside a command"
        return [command for command in commands if command]


@dataclass(frozen=True)
class Page:
    path: Path

    @cached_property
    def _tokens(self) -> list[Token]:
        return MarkdownIt().enable("table").parse(self.path.read_text())

    def _inline(self, *types: str) -> Iterator[Token]:
        for token in self._tokens:
            yield from (each for each in token.children or [] if each.type in types)

    @property
    def blocks(self) -> list[Block]:
        blocks, exemption = [], ""
        for token in self._tokens:
            if token.type in ("fence", "code_block"):
                place = f"{self.path.name}:{token.map[0] + 1}"
                blocks.append(Block(place, token.info, token.content, exemption))
            marker = token.type == "html_block" and _MARKER.fullmatch(token.content.strip())
            exemption = marker[1] if marker else ""
        return blocks

    @property
    def links(self) -> list[str]:
        return [
            str(each.attrs.get("href") or each.attrs["src"])
            for each in self._inline("link_open", "image")
        ]

    @property
    def code_spans(self) -> list[str]:
        return [each.content for each in self._inline("code_inline")]

    @property
    def anchors(self) -> set[str]:
        """As GitHub makes them."""
        titles = (
            self._tokens[index + 1].content
            for index, token in enumerate(self._tokens)
            if token.type == "heading_open"
        )
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


README = Page(ROOT / "README.md")
PAGES = [README, *map(Page, sorted((ROOT / "docs").glob("*.md")))]
