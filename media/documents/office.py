"""Word, Excel, PowerPoint, OpenDocument and RTF files, which anydoc parses.

Only its `to_document` is called, which never uses the network.
"""

import re
from collections.abc import Iterable
from itertools import groupby

import anydoc

from contract.base import Notice
from contract.errors import BadInput, LimitExceeded
from contract.modules.input_normalizer import OfficeFormat
from media.documents.document import PICTURE, Document, Parsed
from media.documents.notation import list_label, row_text
from media.documents.office_markup import packages

_PICTURE_TYPES = {f"image/{name}" for name in ("png", "jpeg", "gif", "bmp", "tiff", "webp")}
_PLAIN_FRACTION = re.compile(r"\\frac\{([\d.,]+|\w)\}\{([\d.,]+|\w)\}")
_OLD_FORMAT = Notice(
    code="OLD_FORMAT",
    message="In this format, headers and footers are not read, a power such as 10³ reads as 103, "
    "and tracked deletions are read too. Save the file as .docx or .pptx",
)


def read_office(data: bytes, kind: OfficeFormat, members: dict[str, bytes] | None) -> Parsed:
    """`members` are those of a file that is a ZIP archive."""
    parsed = Parsed(Document(kind), warnings=[_OLD_FORMAT] if kind in ("doc", "ppt", "rtf") else [])
    texts: list[str] = []
    for package in packages(members) if members else [data]:
        writer = _Writer(_opened(package, kind))
        # A first page and the rest often have the same header.
        if (text := writer.text()) not in texts or writer.pictures:
            texts.append(text)
            parsed.pictures += writer.pictures
    parsed.document.text = "\n\n".join(texts)
    return parsed


def _opened(data: bytes, kind: OfficeFormat) -> anydoc.Document:
    try:
        return anydoc.to_document(data, kind)
    except anydoc.EncryptedError:
        raise BadInput(
            "The file is encrypted. Save a copy without its password", code="ENCRYPTED_DOCUMENT"
        ) from None
    except anydoc.ResourceLimitError as error:
        raise LimitExceeded(f"The file is over its parser's limit {error.limit}") from None
    except anydoc.ConvertError:
        raise BadInput(
            f"The file is damaged, or is not a .{kind} file", code=f"INVALID_{kind.upper()}"
        ) from None


class _Writer:
    """Plain text. anydoc's own Markdown has escapes and marks that are not the author's words."""

    def __init__(self, document: anydoc.Document) -> None:
        self._document, self._assets, self._notes = document, document.assets, document.notes
        self._note_numbers = {note.id: number for number, note in enumerate(self._notes, 1)}
        self.pictures: list[bytes] = []

    def text(self) -> str:
        body = self._blocks(self._document.blocks, "\n\n")
        notes = (f"[{n}] {self._blocks(note.blocks)}" for n, note in enumerate(self._notes, 1))
        return "\n\n".join([body, *notes])

    def _blocks(self, blocks: Iterable[anydoc.Block], between: str = "\n") -> str:
        return between.join(filter(str.strip, map(self._block, blocks)))

    def _block(self, block: anydoc.Block) -> str:
        if items := block.list:
            return "\n".join(
                self._item(item, list_label(items.marker, number))
                for number, item in enumerate(items.items, items.start)
            )
        if table := block.table:
            rows = (
                [self._blocks(slot.cell.blocks).strip() if slot.cell else "" for slot in row]
                for row in table.grid
            )
            return "\n".join(filter(None, map(row_text, rows)))
        if block.kind == "math":
            return _formula(block.text or "")
        return block.text or self._inlines(block.content or []) or self._blocks(block.blocks or [])

    def _item(self, item: anydoc.ListItem, label: str) -> str:
        text = self._blocks(item.blocks).strip()
        # anydoc wraps a list that starts at a deeper level in an item that the document lacks.
        is_wrapper = not item.marker_label and item.blocks and item.blocks[0].list
        return text if is_wrapper else f"{item.marker_label or label} {text}"

    def _inlines(self, inlines: Iterable[anydoc.Inline]) -> str:
        written = ""
        for is_struck, group in groupby(inlines, lambda each: each.style and each.style.strike):
            text = ""
            for inline in group:
                # Or "2" and a half would read as "21/2".
                is_glued = inline.kind == "math" and (written + text)[-1:].isdigit()
                text += " " * is_glued + self._inline(inline)
            written += f"~~{text}~~" if is_struck else text
        return written

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "line_break":
                return "\n"
            case "checkbox":
                return "[x] " if inline.checked else "[ ] "
            case "note_ref":
                return f"[{self._note_numbers.get(inline.note_id or '', '?')}]"
            case "math":
                return _formula(inline.text or "")
            case "image":
                return self._picture(inline.source.asset_id if inline.source else None)
        return (inline.text or "").replace(PICTURE, "") or self._inlines(inline.content or [])

    def _picture(self, asset_id: int | None) -> str:
        if asset_id is None or self._assets[asset_id].media_type not in _PICTURE_TYPES:
            return ""
        self.pictures.append(self._assets[asset_id].data)
        return PICTURE


def _formula(latex: str) -> str:
    """It stays LaTeX, which loses nothing, unless it is a plain fraction or a mixed number."""
    if found := re.fullmatch(rf"(\d*)\s*{_PLAIN_FRACTION.pattern}", latex):
        return f"{found[1]} {found[2]}/{found[3]}".strip()
    return latex
