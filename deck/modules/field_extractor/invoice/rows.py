"""Turning pages, or plain text, into rows of cells."""

import cmath
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from statistics import StatisticsError, fmean, linear_regression

from contract.modules.ocr_core import Page
from deck.modules.field_extractor.invoice.sheet import Cell
from media.documents.document import Document
from media.documents.layout import direction

Row = list[Cell]

# A longer line is wrapped, which bounds the time that any pattern takes.
_LINE = re.compile(r".{1,500}(?!\S)|.{500}")
_BETWEEN_CELLS = re.compile(r" *[\t|] *| {2,}")
_TEXT_WIDTH = 60
# Wider than any invoice. Finding neighbours takes time in the square of this.
_MOST_CELLS = 24
_SIGN = re.compile(r"-? ?(?:[A-Z]{0,3} ?[$€£]|-)")
_RAISED_CENTS = re.compile(r"(?<=\d)(?<![.,]\d\d)[.,]?(?=[⁰¹²³⁴-⁹]{2}(?!\w))(..)")
_CUT_NUMBER = re.compile(r"\d\t/|/\t\d|\d ?-\t\d{8}|\d{4}\t-(?: ?\d{8}|$)")


def rows_of(document: Document) -> list[Row]:
    if document.pages:
        rows = [row for page in document.pages for row in _grouped(_level_cells(page))]
    else:
        rows = list(_text_rows(document.spaced_text or document.text))
    parted = ([part for cell in _joined(row) for part in _parted(cell)] for row in rows)
    return [row[:_MOST_CELLS] for row in parted if row]


def _text_rows(text: str) -> Iterator[Row]:
    """Text has no geometry, so the cells of a row share its width equally."""
    lines = unicodedata.normalize("NFC", text).replace("\xa0", " ").splitlines()
    wrapped = (part for line in lines for part in _LINE.findall(line) if part.strip())
    for index, line in enumerate(wrapped):
        texts = _BETWEEN_CELLS.split(line.strip(" |").rstrip())
        width = _TEXT_WIDTH / max(2, len(texts))
        yield [
            Cell(each, at * width, (at + 0.99) * width, 1.5 * index, 1, page=1)
            for at, each in enumerate(texts)
            if each
        ]


def _level_cells(page: Page) -> list[Cell]:
    """With the page's tilt undone, and the fanning out of lines that perspective gives a photo."""
    level, cells, slopes = 1 / direction(page.lines), [], []
    for line in page.lines:
        corners = [complex(*corner) * level for corner in line.box]
        run, height = corners[1] - corners[0], max(abs(corners[3] - corners[0]), 0.1)
        if abs(cmath.phase(run)) > 0.3 and len(line.text) > 3:
            continue  # A stamp, or a note up the margin.
        xs, y = [corner.real for corner in corners], sum(corners).imag / 4
        text = line.text[:500].replace("\xa0", " ").strip()
        cells.append(Cell(text, min(xs), max(xs), y, height, page.number, line.confidence or 1))
        if page.source == "ocr" and run.real > 6 * height:
            slopes += [(y, run.imag / run.real)] * round(run.real / height / 6) ** 2
    try:
        fan, tilt = linear_regression([y for y, _ in slopes], [slope for _, slope in slopes])
    except StatisticsError:
        return cells
    top, bottom = min(slopes)[0], max(slopes)[0]
    middle = fmean(cell.left + cell.right for cell in cells) / 2
    for cell in cells:
        slope = tilt + fan * min(max(cell.y, top), bottom)
        cell.y -= slope * ((cell.left + cell.right) / 2 - middle)
    return cells


def _grouped(cells: list[Cell]) -> list[Row]:
    rows: list[Row] = []
    for cell in sorted(cells, key=lambda cell: cell.y):
        row = rows[-1] if rows else []
        height = min(cell.height, max((each.height for each in row), default=0))
        if (
            row
            and cell.y - fmean(each.y for each in row) < 0.55 * height
            and all(cell.overlap(each) < height for each in row)
        ):
            row.append(cell)
        else:
            rows.append([cell])
    return [sorted(row, key=lambda cell: cell.left) for row in rows]


def _joined(row: Row) -> Row:
    """Mends what was cut apart: an amount and its sign, the parts of a date, a name's words."""
    cells: Row = []
    for cell in row:
        cell.text = _RAISED_CENTS.sub(_lowered, cell.text.lstrip(": "))
        if cells and cell.text and _belong_together(last := cells[-1], cell):
            legibility = min(last.legibility, cell.legibility)
            text = f"{last.text} {cell.text}"
            left = cell.left if _SIGN.fullmatch(last.text) else last.left
            cells[-1] = replace(cell, text=text, left=left, legibility=legibility)
        elif cell.text:
            cells.append(cell)
    return cells


def _lowered(cents: re.Match[str]) -> str:
    return "." + unicodedata.normalize("NFKC", cents[1])


def _belong_together(left: Cell, right: Cell) -> bool:
    if _SIGN.fullmatch(left.text) and left.text != "-":
        return bool(re.fullmatch(r"[\d.,() -]+", right.text))
    if _CUT_NUMBER.search(f"{left.text[-6:]}\t{right.text[:10]}"):
        return True
    return (
        right.legibility < 1
        and -left.overlap(right) < 0.3 * right.height
        and 0.75 < left.height / right.height < 1.33
        and (left.text[-1] + right.text[0]).isalpha()
        and bool(left.unknown_words and right.unknown_words)
    )


def _parted(cell: Cell) -> list[Cell]:
    """Each "label: value" of a cell becomes a cell."""
    starts = [0]
    for label in cell.labels if ":" in cell.text else ():
        before = cell.folded[starts[-1] : label.start]
        if label.has_colon and re.search(r":.*\w.* $|\d[ .,|-]* $", before):
            starts.append(label.start)
    # OCR may run a name in capitals into the title beside it.
    for label in cell.labels[-1:] if cell.legibility < 1 and ":" not in cell.text else ():
        name = cell.part(0, label.start)
        is_title = label.has("invoice", "credit_note") and not label.rest.text
        if is_title and name.text.isupper() and len(name.unknown_words) > 1:
            starts.append(label.start)
    ends = [len(cell.text[:start].rstrip(" |-")) for start in starts[1:]]
    return [cell.part(*span) for span in zip(starts, ends, strict=False)] + [cell.part(starts[-1])]
