"""A document as rows of cells with their places, and the labels among them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from statistics import median
from typing import TypeVar

from deck.modules.field_extractor.invoice.labels import Phrase, adjoin, phrases_in
from deck.modules.field_extractor.invoice.record import Found
from media.text.folding import fold_aligned

T = TypeVar("T")

HEAD_ROWS = 12
# Distances are in heights of a line.
_NEAR_BESIDE = 5
_NEAR_BELOW = 2.2
_ROWS_BELOW = 4
_SMALL_WORDS = {"filler", "from", "to"}
_AFTER_LABEL = re.compile(r"[\s.:#°)\]*=_]*(?:- )?")


@dataclass(eq=False)
class Cell:
    """A run of words with no wide gap, or a part of one. `y` is its middle, and grows down."""

    text: str
    left: float
    right: float
    y: float
    height: float
    page: int
    legibility: float = 1
    row: int = 0

    @cached_property
    def folded(self) -> str:
        """In lower case and without accents, character for character."""
        return fold_aligned(self.text)

    @cached_property
    def phrases(self) -> list[Phrase]:
        return list(phrases_in(self.folded, allow_slips=self.legibility < 1))

    @cached_property
    def roles(self) -> frozenset[str]:
        return frozenset(role for phrase in self.phrases for role in phrase.roles)

    @cached_property
    def labels(self) -> list["Label"]:
        runs: list[list[Phrase]] = []
        for each in self.phrases:
            if runs and adjoin(self.folded, runs[-1][-1].end, each.start):
                runs[-1].append(each)
            else:
                runs.append([each])
        labels = []
        for run in runs:
            # Small words at either end belong to the text around it: "Sol S.A. CIF", "Factura A 7".
            while run and run[0].start and run[0].roles <= _SMALL_WORDS:
                del run[0]
            has_more = bool(run and re.match(r"[^:]*?\w", self.folded[run[-1].end :]))
            # A name may start with any of them: "Sres. Comercial Sol".
            longest = inf if any(x.roles & {"customer", "issuer"} for x in run) else 3
            while (
                has_more
                and run
                and run[-1].roles <= _SMALL_WORDS
                and run[-1].end - run[-1].start <= longest
            ):
                del run[-1]
            if run:
                roles = frozenset(role for each in run for role in each.roles)
                labels.append(Label(self, run[0].start, run[-1].end, roles))
        return labels

    @cached_property
    def unknown_words(self) -> list[str]:
        """Those of three letters or more that are in no label."""
        words = re.finditer(r"[a-z]{3,}", self.folded)
        return [x[0] for x in words if not any(p.start <= x.start() < p.end for p in self.phrases)]

    def part(self, start: int, end: int | None = None) -> "Cell":
        end = len(self.text) if end is None else end
        step = (self.right - self.left) / max(1, len(self.text))
        left, right = self.left + start * step, self.left + end * step
        return replace(self, text=self.text[start:end], left=left, right=right)

    def overlap(self, other: "Cell") -> float:
        """Along the line. Below zero it is the gap between them."""
        return min(self.right, other.right) - max(self.left, other.left)

    def found(self, value: object, doubt: str | None = None) -> Found:
        return Found(value, self.text.strip(), doubt=doubt, legibility=self.legibility)


@dataclass(frozen=True)
class Label:
    """Phrases that follow each other, with all their roles."""

    cell: Cell
    start: int
    end: int
    roles: frozenset[str]

    def has(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(roles)

    @property
    def is_leading(self) -> bool:
        """Whether it is no mere part of a sentence, or of a longer label that is not known."""
        return not re.search(r"[a-z]{2}\.? ?$", self.cell.folded[: self.start])

    @property
    def has_colon(self) -> bool:
        return bool(re.match(r"[ .)°]*:", self.cell.folded[self.end :]))

    @cached_property
    def rest(self) -> Cell:
        """What follows it in its cell."""
        gap = _AFTER_LABEL.match(self.cell.folded, self.end)
        return self.cell.part(gap.end() if gap else self.end)


class Sheet:
    def __init__(self, rows: Sequence[Sequence[Cell]]) -> None:
        self.rows = [[replace(cell, row=at) for cell in row] for at, row in enumerate(rows)]
        self.cells = [cell for row in self.rows for cell in row]
        self._labels: dict[tuple[str, ...], list[Label]] = {}

    @cached_property
    def text(self) -> str:
        return "\n".join("\t".join(cell.text for cell in row) for row in self.rows)

    @cached_property
    def folded(self) -> str:
        return fold_aligned(self.text)

    @cached_property
    def language(self) -> str | None:
        phrases = (x for cell in self.cells for x in cell.phrases if x.end - x.start > 2)
        counts = Counter(each.language for each in phrases if each.language)
        return max(counts, key=counts.__getitem__, default=None)

    @cached_property
    def line_height(self) -> float:
        return median(cell.height for cell in self.cells)

    def labels(self, *roles: str) -> list[Label]:
        """In reading order."""
        if roles not in self._labels:
            self._labels[roles] = [x for cell in self.cells for x in cell.labels if x.has(*roles)]
        return self._labels[roles]

    def beside(self, cell: Cell) -> list[Cell]:
        """The cells to its right, nearest first."""
        return [each for each in self._level_with(cell) if each.left > cell.left]

    def before(self, cell: Cell) -> list[Cell]:
        """The cells to its left, nearest first."""
        return [each for each in self._level_with(cell)[::-1] if each.left < cell.left]

    def _level_with(self, cell: Cell) -> list[Cell]:
        # OCR's boxes overlap a little. One that overlaps much is this cell, or holds it.
        most = min(cell.height, 0.9 * (cell.right - cell.left))
        own = [each for each in self.rows[cell.row] if each.overlap(cell) < most]
        # A row may miss a cell that is level with this one, where blocks differ in line spacing.
        near = [
            each
            for row in self.rows[max(0, cell.row - 1) : cell.row + 2]
            for each in row
            if each.row != cell.row
            and each.page == cell.page
            and abs(each.y - cell.y) < 0.4 * max(cell.height, each.height)
            and all(each.overlap(other) <= 0 for other in self.rows[cell.row])
        ]
        return sorted(own + near, key=lambda each: each.left)

    def below(self, cell: Cell, reach: float = _NEAR_BELOW) -> list[Cell]:
        """The cells of the next line under it, most overlapping first."""
        return self._next_line(cell, self.rows[cell.row + 1 : cell.row + 1 + _ROWS_BELOW], reach)

    def above(self, cell: Cell, reach: float = _NEAR_BELOW) -> list[Cell]:
        rows = self.rows[max(0, cell.row - _ROWS_BELOW) : cell.row]
        return self._next_line(cell, rows[::-1], reach)

    def _next_line(self, cell: Cell, rows: list[list[Cell]], reach: float) -> list[Cell]:
        for row in rows:
            near = [
                each
                for each in row
                if each.page == cell.page
                and each.overlap(cell) > 0
                and abs(each.y - cell.y) < (reach + 1) * max(cell.height, each.height)
            ]
            if near:
                return sorted(near, key=cell.overlap, reverse=True)
        return []

    def column(self, cell: Cell, most: int) -> Iterator[Cell]:
        """The lines of a block that follow its first."""
        for _ in range(most):
            if not (below := self.below(cell)):
                return
            left = cell.left
            yield (cell := min(below, key=lambda each: abs(each.left - left)))

    def _follows_label(self, cell: Cell) -> bool:
        near = (x for x in self.before(cell)[:1] if -x.overlap(cell) < _NEAR_BESIDE * cell.height)
        return any(each.text.endswith(":") for each in near)

    def value_of(self, label: Label, parse: Callable[[Cell], T | None]) -> T | None:
        """The first thing that parses after a label: in its cell, beside it or under it."""
        if label.rest.text:
            return parse(label.rest)
        cell = label.cell
        beside = self.beside(cell)[:1]
        # A heading may be centred over a value that is not.
        wide = replace(cell, left=cell.left - 2 * cell.height, right=cell.right + 2 * cell.height)
        below = self.below(cell) or self.below(wide)
        # A value that wraps starts the next line of its block.
        if not beside and label.has_colon:
            below += [x for each in self.before(cell)[:1] for x in self.below(each, 1)]
        below = [each for each in below if not self._follows_label(each)]
        is_near = beside and -cell.overlap(beside[0]) < _NEAR_BESIDE * cell.height
        places = beside + below if is_near else below + beside
        return next(filter(None, map(parse, places)), None)
