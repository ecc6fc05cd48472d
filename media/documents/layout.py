"""Reading order: rows from top to bottom, except that columns of prose are read one by one."""

import cmath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from contract.modules.ocr_core import Line, Page, Quad

# Distances are in heights of a line.
_CELL_GAP = 0.8
TYPED_CELL_GAP = 0.35
"""A PDF's own line is cut only between cells, so less of a gap will do there."""
_SECTION_GAP = 2.5
_PRICE = re.compile(r"\d[.,]\d\d\W{0,3}\w{0,3}$")


@dataclass(frozen=True)
class _Cell:
    """A line's place once the page is level."""

    line: Line
    left: float
    right: float
    middle: float
    height: float
    is_prose: bool
    is_price: bool


Row = list[_Cell]
Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom."""


def page_of(number: int, size: tuple[float, float], lines: Sequence[Line]) -> Page:
    """In its text, a tab parts the cells of a row."""
    rows = _in_order(_cells(lines))
    recognised = sum(line.confidence is not None for line in lines)
    return Page(
        number=number,
        width=round(size[0], 2),
        height=round(size[1], 2),
        source="ocr" if recognised == len(lines) else "mixed" if recognised else "pdf",
        text="\n".join(map(_text, rows)),
        confidence=mean_confidence(lines),
        lines=[cell.line for row in rows for cell in row],
    )


def text_of(pages: Iterable[Page]) -> str:
    return "\n\n".join(page.text for page in pages if page.text)


def mean_confidence(lines: Iterable[Line]) -> float | None:
    rated = [(len(line.text), line.confidence) for line in lines if line.confidence is not None]
    letters = sum(length for length, _ in rated)
    return round(sum(length * each for length, each in rated) / letters, 4) if letters else None


def scaled(lines: Iterable[Line], factor: float) -> list[Line]:
    return [moved(line, factor) for line in lines]


def moved(line: Line, factor: complex, offset: complex = 0) -> Line:
    """Points count as complex numbers, so that `factor` both scales and turns."""
    box = quad(complex(*corner) * factor + offset for corner in line.box)
    return line.model_copy(update={"box": box})


def quad(corners: Iterable[complex]) -> Quad:
    a, b, c, d = ((round(corner.real, 1), round(corner.imag, 1)) for corner in corners)
    return a, b, c, d


def bounds(box: Quad) -> Bounds:
    xs, ys = zip(*box, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def merged(own: Sequence[Line], recognised: Iterable[Line]) -> list[Line]:
    """A PDF's own lines, and the recognised ones that are not those same lines seen again."""
    taken = [bounds(line.box) for line in own]

    def is_new(line: Line) -> bool:
        left, top, right, bottom = bounds(line.box)
        # By width, and only along the line: a stamp across the page hides nothing under it.
        shared = sum(
            max(0, min(right, x1) - max(left, x0))
            for x0, y0, x1, y1 in taken
            if top < (y0 + y1) / 2 < bottom and y1 - y0 < 2 * (bottom - top)
        )
        return shared < 0.6 * (right - left)

    return [*own, *filter(is_new, recognised)]


def direction(lines: Sequence[Line]) -> complex:
    """The way that the text runs, as a unit vector. Long lines tell it best."""
    runs = [complex(*line.box[1]) - complex(*line.box[0]) for line in lines]
    if not (rough := sum(runs)):
        return 1
    longest = sorted(runs, key=abs)[len(runs) // 2 :]
    return cmath.rect(1, cmath.phase(rough) + median(cmath.phase(run / rough) for run in longest))


def _cells(lines: Sequence[Line]) -> list[_Cell]:
    level, cells = 1 / direction(lines), []
    for line in lines:
        corners = [complex(*corner) * level for corner in line.box]
        xs = [corner.real for corner in corners]
        letters = sum(map(str.isalpha, line.text))
        is_wordy = letters > 0.5 * len(line.text)
        cells.append(
            _Cell(
                line,
                left=min(xs),
                right=max(xs),
                middle=sum(corners).imag / 4,
                height=max(abs(corners[3] - corners[0]), 0.1),
                is_prose=is_wordy and letters >= 12 and " " in line.text and line.text[-1] != ":",
                is_price=not is_wordy and bool(_PRICE.search(line.text)),
            )
        )
    return cells


def _rows(cells: Iterable[_Cell]) -> list[Row]:
    rows: list[Row] = []
    for cell in sorted(cells, key=lambda cell: cell.middle):
        if rows and _continues(rows[-1], cell):
            rows[-1].append(cell)
        else:
            rows.append([cell])
    return [sorted(row, key=lambda cell: cell.left) for row in rows]


def _continues(row: Row, cell: _Cell) -> bool:
    height = min(cell.height, max(each.height for each in row))
    middle = sum(each.middle for each in row) / len(row)
    return cell.middle - middle < 0.55 * height and all(
        min(each.right, cell.right) - max(each.left, cell.left) < height for each in row
    )


def _in_order(cells: list[_Cell]) -> list[Row]:
    rows = _rows(cells)
    found = max(_columns(rows), key=lambda each: each[1] - each[0], default=None)
    if found is None:
        return rows
    start, end, gutter = found
    above, within, below = (
        [cell for row in part for cell in row]
        for part in (rows[:start], rows[start:end], rows[end:])
    )
    parts = above, *_sides(within, gutter), below
    return [row for part in parts for row in _in_order(part)]


def _columns(rows: list[Row]) -> Iterator[tuple[int, int, float]]:
    """Each run of rows that a gutter parts into prose on both sides."""
    prose = [cell for row in rows for cell in row if cell.is_prose]
    if len(prose) < 4:
        return
    step = median(cell.height for cell in prose) / 4
    for gutter in sorted({(cell.left // step - 0.5) * step for cell in prose}):
        for start, end in _open_runs(rows, gutter):
            sides = _sides([cell for row in rows[start:end] for cell in row], gutter)
            if all(sum(cell.is_prose for cell in side) >= max(2, len(side) / 2) for side in sides):
                yield start, end, gutter


def _open_runs(rows: list[Row], gutter: float) -> Iterator[tuple[int, int]]:
    start = 0
    for index, row in enumerate(rows):
        # A price belongs with the words to its left, however far they are.
        if any(cell.right > gutter and (cell.left < gutter or cell.is_price) for cell in row):
            yield start, index - (index - start > 1 and _is_heading(*rows[index - 2 : index + 1]))
            start = index + 1
        elif index > start:
            last = rows[index - 1][0]
            if row[0].middle - last.middle > (1 + _SECTION_GAP) * max(last.height, row[0].height):
                yield start, index
                start = index
    yield start, len(rows)


def _is_heading(above: Row, row: Row, below: Row) -> bool:
    """Whether a lone line belongs with what follows it."""
    lean = (row[0].middle - above[0].middle) - (below[0].middle - row[0].middle)
    return len(row) == 1 and lean > 0.3 * row[0].height


def _sides(cells: list[_Cell], gutter: float) -> tuple[list[_Cell], list[_Cell]]:
    left = [cell for cell in cells if cell.left < gutter]
    return left, [cell for cell in cells if cell.left >= gutter]


def _text(row: Row) -> str:
    parts = [row[0].line.text]
    for before, cell in pairwise(row):
        gap = (
            TYPED_CELL_GAP if cell.line.confidence is before.line.confidence is None else _CELL_GAP
        )
        is_apart = cell.left - before.right > gap * min(cell.height, before.height)
        parts += ["\t" if is_apart else " ", cell.line.text]
    return "".join(parts)
