"""A text made ready to be read aloud: in clean sentences, and in pieces of bounded size."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from contract.errors import BadInput, LimitExceeded
from contract.modules.tts_engine import MAX_CHARACTERS
from media.text.clean import cleaned
from media.text.passages import sentence_ends

# RunPod's 20 MB hold five minutes of samples in base64. This much prose takes half a minute to
# say, and this many digits, symbols or spelt-out letters still take less than five.
PIECE_BYTES = 400

# No cut falls before a digit if another will do: half a phone number could not be masked.
_SAFE_START = re.compile(r"[^\s\d(]")
_CLAUSE_END = re.compile(r"[,;:]\s+")
# A shorter clause would finish playing before the rest of the sentence is ready.
_CLAUSE_WORDS = 5
_SPACE = re.compile(r"\s*")
_CUTS = [re.compile(cut) for cut in (r"[,;:]\s", r"(?<=[^\W\d]{2})\s(?=[^\W\d]{2})", r"\n", r"\s")]


def sentences(text: str) -> list[str]:
    """The sentences that have something to say, each with the space that follows it."""
    if len(text) <= 3 * MAX_CHARACTERS:
        text = cleaned(text)
    if len(text) > MAX_CHARACTERS:
        raise LimitExceeded(f"The text is over the limit of {MAX_CHARACTERS:,} characters")
    whole, last = finished_sentences(text)
    if spoken := list(filter(_says_something, [*whole, last])):
        return spoken
    raise BadInput("The text has no words to say", code="EMPTY_INPUT")


def finished_sentences(text: str) -> tuple[list[str], str]:
    """Split a text that is still being written into its whole sentences and the rest."""
    ends, seen = [0], 0
    for end in sentence_ends(text):
        if end > seen and (space := _SPACE.match(text, end)):
            seen, is_line_end = space.end(), text[end - 1] == "\n"
            is_paragraph = text.count("\n", end - 1, seen) > 1
            if is_paragraph or (not is_line_end and _SAFE_START.match(text, seen)):
                ends.append(seen)
    return [text[start:end] for start, end in pairwise(ends)], text[ends[-1] :]


def first_clause(sentence: str) -> str:
    """The start of an unfinished sentence, if that can be spoken alone. Otherwise empty."""
    for match in _CLAUSE_END.finditer(sentence):
        clause = sentence[: match.end()]
        if len(clause.split()) >= _CLAUSE_WORDS and _SAFE_START.match(sentence, match.end()):
            return clause
    return ""


def pieces(parts: Iterable[str]) -> Iterator[str]:
    """Whole sentences together, as far as they fit in PIECE_BYTES."""
    piece = ""
    for part in filter(_says_something, (cut for each in parts for cut in _short(each))):
        if len((piece + part).encode()) > PIECE_BYTES:
            yield piece.strip()
            piece = ""
        piece += part
    if piece:
        yield piece.strip()


def _short(sentence: str) -> Iterator[str]:
    while len(head := sentence.encode()[:PIECE_BYTES].decode(errors="ignore")) < len(sentence):
        ends = (match.end() for cut in _CUTS for match in reversed(list(cut.finditer(head))))
        end = next(ends, len(head))
        yield sentence[:end]
        sentence = sentence[end:]
    yield sentence


def _says_something(text: str) -> bool:
    return any(map(str.isalnum, text))
