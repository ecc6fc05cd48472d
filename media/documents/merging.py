"""Joining a PDF's own text with the text that OCR found, and checking the one by the other."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from contract.modules.ocr_core import Line, Page
from media.documents import layout
from media.documents.pages import Size
from media.documents.survey import PdfPage
from media.text.folding import fold

# OCR reads Latin letters and Chinese. Of other scripts it makes nonsense, with less confidence.
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\uac00-\ud7af]")
_SURE = 0.95
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d_]+")


@dataclass
class PageParts:
    size: Size
    own: PdfPage | None = None
    seen: Sequence[Line] = ()
    """What OCR read."""
    keeps_doubted: bool = False


def agreement(claimed: Sequence[Line], seen: Sequence[Line], both_ways: bool = False) -> float:
    """How much of a text layer OCR saw. With `both_ways`, the layer must also have all it saw."""
    said, shown = (fold(" ".join(line.text for line in lines)) for lines in (claimed, seen))
    is_foreign = 2 * len(_OTHER_SCRIPT.findall(said)) > sum(map(str.isalpha, said))
    if is_foreign and (layout.mean_confidence(seen) or 0) < _SURE:
        return 1
    return min(_share(said, shown), _share(shown, said) if both_ways else 1)


def _share(said: str, shown: str) -> float:
    """Of the words of one text that the other has, or of its numbers if that is lower."""
    shares = []
    for token in (_WORD, _NUMBER):
        # OCR loses and adds spaces.
        run_together = "".join(token.findall(shown))
        if tokens := token.findall(said):
            shares.append(sum(each in run_together for each in tokens) / len(tokens))
    return min(shares, default=0)


def merged_pages(parts: Mapping[int, PageParts]) -> list[Page]:
    def page(index: int, each: PageParts) -> Page:
        own = (each.own.all_lines if each.keeps_doubted else each.own.lines) if each.own else []
        read = layout.page_of(index + 1, each.size, layout.merged(own, each.seen))
        is_blank = not read.lines and each.own and not each.own.objects
        return read.model_copy(update={"source": "pdf"}) if is_blank else read

    return [page(index, each) for index, each in parts.items()]
