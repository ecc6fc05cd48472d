"""Finding where on a document's pages some quoted words are."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from contract.modules.ocr_core import Line, Page, Point, Quad

# A source is made of cells, such as a label and its value, which need not be neighbours.
_BETWEEN_PIECES = re.compile(r"[\t\n]+")
_MOST_PIECES = 200
_MOST_PLACES = 50


@dataclass(frozen=True)
class Mark:
    page: int
    box: Quad


@dataclass(frozen=True)
class _Place:
    """One occurrence of a piece. It has a mark for each line that it runs over."""

    marks: list[Mark]
    is_whole: bool
    """False for "Total" in "Subtotal", or "21" in "1210"."""

    def distance(self, other: "_Place") -> float:
        ours, theirs = self.marks[0], other.marks[0]
        (x, y), (other_x, other_y) = ours.box[0], theirs.box[0]
        # A value may be far along its label's row, but is never far below it.
        return math.hypot((x - other_x) / 10, y - other_y) + 1e6 * abs(ours.page - theirs.page)


def _squeezed(text: str) -> str:
    """Readers differ in the spaces that they put between letters."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


class Finder:
    def __init__(self, pages: Sequence[Page]) -> None:
        self._lines = [(page.number, line) for page in pages for line in page.lines]
        texts = [_squeezed(line.text) for _, line in self._lines]
        self._text = "".join(texts)
        self._starts = [0, *accumulate(map(len, texts))]

    def marks(self, source: str) -> list[Mark]:
        """Of words that are there more than once, those that lie nearest to the others."""
        pieces = [
            places
            for piece in _BETWEEN_PIECES.split(source)[:_MOST_PIECES]
            for places in self._places_of_parts(piece)
        ]
        if not pieces:
            return []
        choices = [
            (anchor, [min(places, key=anchor.distance) for places in pieces])
            for anchor in min(pieces, key=len)
        ]
        _, chosen = min(choices, key=lambda choice: sum(map(choice[0].distance, choice[1])))
        return list(dict.fromkeys(mark for place in chosen for mark in place.marks))

    def _places_of_parts(self, piece: str) -> Iterator[list[_Place]]:
        """A piece that is nowhere as it stands may have been joined from several lines."""
        if places := self._places(piece):
            yield places
        elif len(words := piece.split()) > 1:
            yield from self._places_of_parts(" ".join(words[: len(words) // 2]))
            yield from self._places_of_parts(" ".join(words[len(words) // 2 :]))

    def _places(self, piece: str) -> list[_Place]:
        if not (wanted := _squeezed(piece)):
            return []
        found = islice(re.finditer(re.escape(wanted), self._text), _MOST_PLACES)
        places = [self._place(*each.span()) for each in found]
        return [each for each in places if each.is_whole] or places

    def _place(self, start: int, end: int) -> _Place:
        marks, is_whole = [], True
        first, last = (bisect_right(self._starts, at) - 1 for at in (start, end - 1))
        for index in range(first, last + 1):
            (page, line), offset = self._lines[index], self._starts[index]
            # For each squeezed character, its position in the line's own text.
            positions = [at for at, each in enumerate(line.text) for _ in _squeezed(each)]
            if covered := positions[max(start - offset, 0) : end - offset]:
                left, right = covered[0], covered[-1] + 1
                marks.append(Mark(page, _part_of(line, left, right)))
                is_whole &= not (_cuts_a_word(line.text, left) or _cuts_a_word(line.text, right))
        return _Place(marks, is_whole)


def _cuts_a_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1 : at + 1].isalnum()


def _part_of(line: Line, start: int, end: int) -> Quad:
    """As if all its characters had one width."""
    top_left, top_right, bottom_right, bottom_left = line.box

    def along(left: Point, right: Point, at: int) -> Point:
        share = at / len(line.text)
        return left[0] + share * (right[0] - left[0]), left[1] + share * (right[1] - left[1])

    return (
        along(top_left, top_right, start),
        along(top_left, top_right, end),
        along(bottom_left, bottom_right, end),
        along(bottom_left, bottom_right, start),
    )
