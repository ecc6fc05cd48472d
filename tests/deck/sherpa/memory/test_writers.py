"""Users' words stay words in every export."""

import io

import docx
from markdown_it import MarkdownIt

from deck.sherpa.memory.writers import Block, as_docx, as_md, as_text

BLOCKS = [
    Block("title", "Año <b>1</b> #"),
    Block("item", "![x](y.png)", "*Ana*"),
    Block("item", "1. First"),
    Block("paragraph", "# No heading\n    - nor a list\n===\nBell\x07"),
]


def test_text():
    assert (
        as_text(BLOCKS[:3])
        == "Año <b>1</b> #\n==============\n\n- *Ana*: ![x](y.png)\n- 1. First\n"
    )


def test_markdown():
    assert MarkdownIt().render(as_md(BLOCKS)).replace("\n", "") == (
        "<h1>Año &lt;b&gt;1&lt;/b&gt; #</h1>"
        "<ul><li><strong>*Ana*:</strong> ![x](y.png)</li><li>1. First</li></ul>"
        "<p># No heading<br />- nor a list<br />===<br />Bell\x07</p>"
    )


def test_word():
    paragraphs = docx.Document(io.BytesIO(as_docx(BLOCKS))).paragraphs
    assert [(each.style.name, each.text) for each in paragraphs if each.text] == [
        ("Title", "Año <b>1</b> #"),
        ("List Bullet", "*Ana*: ![x](y.png)"),
        ("List Bullet", "1. First"),
        ("Normal", "# No heading\n    - nor a list\n===\nBell "),
    ]
