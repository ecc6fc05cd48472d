"""The text of HTML pages and Word documents. A table's row becomes a line, with ` | ` in it."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

from lxml import etree

from contract.errors import BadInput, LimitExceeded

MAX_INFLATION_MB = 64
MAX_HTML_DEPTH = 1000

_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "table", "hr"}
_LINES = {
    *("address", "article", "aside", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "legend", "li", "main"),
    *("nav", "ol", "option", "section", "summary", "ul"),
}
_NOT_SHOWN = {"iframe", "noscript", "script", "style", "svg", "template", "title"}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_WORD_PARTS = ("header", "document", "footnotes", "endnotes", "footer")
_WORD_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "numPr": "- "}
# Tracked changes that were taken out, a drawing's second copy, and tab stops.
_WORD_NOT_SHOWN = {"del", "moveFrom", "pPrChange", "Fallback", "tabs"}


class _Writer:
    """Takes a parser's events, so that no tree is built."""

    def __init__(self) -> None:
        self._open: list[list[str]] = [[]]
        """The pieces of the document, then of each cell that has not ended."""
        self._rows: list[list[str]] = []
        self._hidden = 0

    def write(self, text: str) -> None:
        if text:
            self._open[-1].append(text)

    def break_line(self, lines: int = 1) -> None:
        pieces = self._open[-1]
        while pieces and pieces[-1] == " ":
            pieces.pop()
        tail = "".join(pieces[-2:])
        self.write("\n" * (lines - len(tail) + len(tail.rstrip("\n"))))

    def enter_table_part(self, tag: str) -> None:
        if tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th", "tc"):
            self._open.append([])

    def leave_table_part(self, tag: str) -> None:
        if tag == "tr":
            self._write_row(self._rows.pop())
        elif tag in ("td", "th", "tc"):
            cell = "".join(self._open.pop()).strip()
            if self._rows:
                self._rows[-1].append(cell)
            else:
                self._write_row([cell])

    def _write_row(self, cells: list[str]) -> None:
        self.break_line()
        # Mail lays out whole pages in cells, and those keep their lines.
        if len(cells) == 1 or any(cell.count("\n") > 4 for cell in cells):
            self.write("\n".join(filter(None, cells)))
        elif any(cells):
            self.write(" | ".join(" ".join(cell.split()) for cell in cells))
        self.break_line()

    def close(self) -> str:
        return "".join(piece for pieces in self._open for piece in pieces)


class _Page(_Writer):
    def __init__(self) -> None:
        super().__init__()
        self.title: list[str] = []
        self._in_title = False
        self._preformatted = 0
        self._depth = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_HTML_DEPTH:
            raise LimitExceeded(f"HTML may nest {MAX_HTML_DEPTH} levels deep at most")
        self._in_title = tag == "title" and not self._hidden
        hides = "hidden" in attributes or _HIDING_STYLE.search(attributes.get("style", ""))
        if self._hidden or hides or tag in _NOT_SHOWN:
            self._hidden += 1
            return
        self._separate(tag)
        self.enter_table_part(tag)
        self._preformatted += tag == "pre"
        self.write({"br": "\n", "li": "- "}.get(tag, ""))

    def end(self, tag: str) -> None:
        self._depth -= 1
        self._in_title = False
        if self._hidden:
            self._hidden -= 1
            return
        self._preformatted -= tag == "pre"
        self.leave_table_part(tag)
        self._separate(tag)

    def data(self, text: str) -> None:
        if self._in_title:
            self.title.append(text)
        if self._hidden:
            return
        if not self._preformatted:
            text = re.sub(r"\s+", " ", text)
            if not self._open[-1] or self._open[-1][-1][-1] in " \n":
                text = text.lstrip()
        self.write(text)

    def _separate(self, tag: str) -> None:
        if (tag in _PARAGRAPHS or tag in _LINES) and self._open[-1][-1:] != ["- "]:
            self.break_line(2 if tag in _PARAGRAPHS else 1)


class _WordPart(_Writer):
    _in_text = False

    def doctype(self, *_: object) -> None:
        raise BadInput("The Word document declares XML entities", code="INVALID_DOCX")

    def start(self, tag: str, _: object) -> None:
        tag = tag.rpartition("}")[2]
        if self._hidden or tag in _WORD_NOT_SHOWN:
            self._hidden += 1
            return
        self._in_text = tag == "t"
        self.enter_table_part(tag)
        self.write(_WORD_CHARACTERS.get(tag, ""))

    def end(self, tag: str) -> None:
        tag, self._in_text = tag.rpartition("}")[2], False
        if self._hidden:
            self._hidden -= 1
        elif tag in ("p", "tbl"):
            self.write("\n")
        else:
            self.leave_table_part(tag)

    def data(self, text: str) -> None:
        if self._in_text:
            self.write(text)


def read_html(html: str) -> tuple[str, str]:
    """What a reader would see, and the title. Nothing is fetched or run."""
    page: Any = _Page()
    parser = etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True)
    text = etree.fromstring(html.encode(errors="ignore"), parser)
    return str(text), " ".join("".join(page.title).split())


def read_docx(data: bytes) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            texts = [_word_text(archive, part) for part in _word_parts(archive, len(data))]
    except (
        zipfile.BadZipFile,
        zlib.error,
        etree.XMLSyntaxError,
        EOFError,
        RuntimeError,
        ValueError,
    ):
        raise BadInput("The Word document is damaged or locked", code="INVALID_DOCX") from None
    return "\n\n".join(dict.fromkeys(texts))


def _word_parts(archive: zipfile.ZipFile, packed_bytes: int) -> list[zipfile.ZipInfo]:
    members = archive.infolist()
    if sum(each.file_size for each in members) > packed_bytes + MAX_INFLATION_MB * 2**20:
        raise LimitExceeded(
            f"The archive would grow by more than {MAX_INFLATION_MB} MB if unpacked"
        )
    parts = {
        kind: [each for each in members if re.fullmatch(rf"word/{kind}\d*\.xml", each.filename)]
        for kind in _WORD_PARTS
    }
    if not parts["document"]:
        raise BadInput("The archive is not a Word document (.docx)", code="UNSUPPORTED_FORMAT")
    return [part for kind in _WORD_PARTS for part in parts[kind]]


def _word_text(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> str:
    # zipfile stops these two at the declared size. It inflates the others without bound.
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    writer: Any = _WordPart()
    parser = etree.XMLParser(target=writer, resolve_entities=False)
    with archive.open(part) as file:
        while chunk := file.read(2**16):
            parser.feed(chunk)
    return str(parser.close())
