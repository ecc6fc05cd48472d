"""A memory as text, Markdown or Word. Users' words stay words in each."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from deck.modules.output_adapter.formats import as_markdown

Style = Literal["title", "heading", "paragraph", "item"]

# XML 1.0 has no way to write these.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WORD_STYLES = {"title": "Title", "heading": "Heading 1", "paragraph": None, "item": "List Bullet"}


@dataclass(frozen=True)
class Block:
    style: Style
    text: str
    label: str = ""
    """Goes before the text, in bold where the format has that."""


def as_text(blocks: list[Block]) -> str:
    def written(block: Block) -> str:
        text = f"{block.label}: {block.text}" if block.label else block.text
        if block.style in ("title", "heading"):
            return f"{text}\n{('=' if block.style == 'title' else '-') * min(len(text), 80)}"
        return f"- {text}" if block.style == "item" else text

    return "".join(gap + written(block) for gap, block in _with_gaps(blocks)) + "\n"


def as_md(blocks: list[Block]) -> str:
    def written(block: Block) -> str:
        lines = [as_markdown(line).rstrip() for line in block.text.splitlines() if line.strip()]
        label = f"**{as_markdown(block.label).rstrip()}:** " if block.label else ""
        mark = {"title": "# ", "heading": "## ", "item": "- ", "paragraph": ""}[block.style]
        return mark + label + (" " if mark else "\\\n").join(lines)

    return "".join(gap + written(block) for gap, block in _with_gaps(blocks)) + "\n"


def as_docx(blocks: list[Block]) -> bytes:
    import docx

    document = docx.Document()
    # The library's template names the library as the author.
    document.core_properties.author = document.core_properties.comments = ""
    # Adding at the end searches all the paragraphs so far. Inserting before one does not.
    end = document.add_paragraph()
    for block in blocks:
        paragraph = end.insert_paragraph_before(style=_WORD_STYLES[block.style])
        if block.label:
            paragraph.add_run(_NOT_IN_XML.sub(" ", f"{block.label}: ")).bold = True
        paragraph.add_run(_NOT_IN_XML.sub(" ", block.text))
    written = io.BytesIO()
    document.save(written)
    return written.getvalue()


def _with_gaps(blocks: list[Block]) -> Iterator[tuple[str, Block]]:
    """A list's items follow each other. Anything else has a blank line before it."""
    for place, block in enumerate(blocks):
        in_list = block.style == blocks[place - 1].style == "item"
        yield "" if place == 0 else "\n" if in_list else "\n\n", block
