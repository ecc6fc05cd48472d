"""A document's text as rows of cells, in a form that patterns can match without fuss."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

from contract.languages import language_code
from contract.request import Context
from media.text.folding import fold_aligned

# An invoice's heading and its totals lie at its ends.
_MOST_ROWS = 3000
# A longer line is wrapped, which bounds the time that any pattern takes.
_ROW = re.compile(r"\S.{0,500}(?!\S)|\S{500}")

_CELL = re.compile(r"[^\s|](?:[^\s|]| (?=[^\s|]))*")
_US_STATES = (
    "al|ak|az|ar|ca|co|ct|dc|de|fl|ga|hi|id|il|in|ia|ks|ky|la|me|md|ma|mi|mn|ms|mo|mt|ne|nv|nh|nj|"
    "nm|ny|nc|nd|oh|ok|or|pa|ri|sc|sd|tn|tx|ut|vt|va|wa|wv|wi|wy"
)
_NOT_ENGLISH = (
    r"\b(factura|fecha|importe|iva|cliente|recibo|gracias|pagar|facture|tva|ttc|rechnung|datum|"
    r"mwst|fattura|fatura|factuur)\b"
)


@dataclass(frozen=True)
class Found:
    value: str | float | None
    source: str | None
    doubt: str | None = None
    """Why the value may be wrong. It quotes nothing of the document."""


@dataclass(frozen=True)
class Row:
    text: str
    folded: str
    """In lower case and without accents, character for character."""

    @cached_property
    def cells(self) -> list[re.Match[str]]:
        """Parted by a tab, a bar or several spaces."""
        return list(_CELL.finditer(self.folded))

    def cell_at(self, position: int) -> int:
        return max(0, sum(cell.start() <= position for cell in self.cells) - 1)

    def quote(self, match: re.Match[str], group: int | str = 0) -> str:
        return self.text[slice(*match.span(group))]


class Sheet:
    def __init__(self, text: str, context: Context) -> None:
        text = "\n".join(unicodedata.normalize("NFC", text).splitlines())
        lines = [line.strip() for line in _ROW.findall(text)]
        self.is_whole = len(lines) <= _MOST_ROWS
        del lines[_MOST_ROWS // 2 : -_MOST_ROWS // 2]
        self.rows = [Row(line, fold_aligned(line)) for line in lines]
        tags = [tag for tag in (context.ambiente.locale, context.lang) if tag]
        self.language = next(filter(None, map(language_code, tags)), None)
        regions = (re.search(r"[-_]([A-Za-z]{2})(?![A-Za-z])", tag) for tag in tags)
        self.region = next((each[1].upper() for each in regions if each), None)

    def search(self, pattern: str) -> str | None:
        """The first passage that matches, as the document writes it."""
        for row in self.rows:
            if match := re.search(pattern, row.folded):
                return row.quote(match)
        return None

    def heading(self, index: int, position: int) -> str:
        """The cell above a position, where the two rows are a table."""
        row, above = self.rows[index], self.rows[max(0, index - 1)]
        if (
            not index
            or len(row.cells) != len(above.cells)
            or re.search(r"\d\d(?![\d.,]* ?%)", above.folded)
        ):
            return ""
        return above.cells[row.cell_at(position)][0] if row.cells else ""

    @cached_property
    def is_english(self) -> bool:
        return not self.search(_NOT_ENGLISH)

    @cached_property
    def has_us_address(self) -> bool:
        return self.is_english and bool(self.search(rf"[a-z], ?({_US_STATES}),? \d{{5}}\b"))
