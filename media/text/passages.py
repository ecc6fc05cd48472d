"""Cutting text into sentences, and into passages short enough to embed whole."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from media.text.spacing import UNSPACED

PASSAGE_WORDS = 60

# A run with no space, such as a URL, counts as a word for each 30 characters.
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]{{1,30}}")
_SENTENCE_END = re.compile(r"[.!?…][\"'»”)\]]{0,2}(?=\s)|[\u3002\uff01\uff1f\n]")
_ABBREVIATION = re.compile(
    r"\b(?:[A-Z]|Mrs?|Ms|Dra?|Sra?|Srta|Lic|Ing|Prof|St|Av|vs|e\.g|i\.e|ej|EE|UU"
    r"|MRS?|DRA?|SRA?|LIC|ING)\.\Z"
)
# These may end a sentence too, so they end one only before a capital.
_MAY_GO_ON = re.compile(
    r"\b(?:inc|ltda?|corp|co|llc|plc|bros|c[ií]a|etc|approx|aprox|dept|depto|dpto|n[uú]m|p[aá]g"
    r"|art|tel|[ap]\. ?m|jan|ene|feb|mar|apr|abr|jun|jul|aug|sept?|oct|nov|dec|dic"
    r"|mon|tues?|wed|thu(?:rs?)?|fri)\.\Z",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r" [a-záéíóú\d(]")
# "Delta S.A." ends in an initial, and a sentence may end with it.
_LEGAL_FORM = re.compile(r"\b(?:S\.[AL]|C\.V|S\.R\.L|S\.A\.S)\.\Z")


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


def sentence_ends(text: str) -> list[int]:
    """Where each sentence ends. The end of a line counts too."""
    ends = (end.end() for end in _SENTENCE_END.finditer(text))
    return [end for end in ends if not _is_abbreviation(text, end)]


def _is_abbreviation(text: str, end: int) -> bool:
    start = max(0, end - 8)
    if _MAY_GO_ON.search(text, start, end) or _LEGAL_FORM.search(text, start, end):
        return bool(_GOES_ON.match(text, end))
    return bool(_ABBREVIATION.search(text, start, end))


def sentences(text: str) -> list[Span]:
    ends, spans = sentence_ends(text), []
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        if sentence := text[start:end].strip():
            first = text.index(sentence[0], start)
            spans.append(Span(first, first + len(sentence)))
    return spans


def passages(text: str, most_words: int = PASSAGE_WORDS) -> list[Span]:
    """Runs of whole sentences that cover the text. A short sentence at a cut is in both."""
    spans: list[Span] = []
    run: list[tuple[Span, int]] = []
    size = 0
    for piece, words in _pieces(text, most_words):
        if size + words > most_words:
            spans.append(Span(run[0][0].start, run[-1][0].end))
            shared = run[-1][1] if len(run) > 1 and run[-1][1] + words <= most_words else 0
            run, size = run[-1:] if shared else [], shared
        run.append((piece, words))
        size += words
    return [*spans, Span(run[0][0].start, run[-1][0].end)] if run else []


def _pieces(text: str, most_words: int) -> Iterator[tuple[Span, int]]:
    """Sentences and their lengths. One that no passage could hold comes in half passages."""
    for sentence in sentences(text):
        words = [word.span() for word in _WORD.finditer(text, *sentence)]
        step = most_words if len(words) <= most_words else most_words // 2
        for first in range(0, len(words), step):
            part = words[first : first + step]
            yield Span(part[0][0], part[-1][1]), len(part)
