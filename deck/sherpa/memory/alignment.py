"""Carrying places and times over from a text to its corrected form, word by word."""

import bisect
import re
from collections.abc import Iterator

from rapidfuzz.distance import Indel

from deck.sherpa.memory.details import SENTENCE_ENDS, Line, TimedWord

_WORD = re.compile(r"\S+")


def _blocks(old: list[str], new: list[str]) -> Iterator[tuple[range, range]]:
    """Runs of old words with the new ones that take their place. An unchanged word is one."""
    old_at = new_at = 0
    for same in Indel.editops(old, new).as_matching_blocks():
        if (same.a, same.b) != (old_at, new_at):
            yield range(old_at, same.a), range(new_at, same.b)
        for step in range(same.size):
            yield range(same.a + step, same.a + step + 1), range(same.b + step, same.b + step + 1)
        old_at, new_at = same.a + same.size, same.b + same.size


def moved(old: str, new: str, places: list[int]) -> list[int]:
    """Where each place in the old text, at which a line or a page begins, is in the new one."""
    old_words, new_words = list(_WORD.finditer(old)), list(_WORD.finditer(new))
    old_texts, new_texts = [each[0] for each in old_words], [each[0] for each in new_words]
    becomes: dict[int, int] = {}
    for before, after in _blocks(old_texts, new_texts):
        # Words that are added after the end of a sentence begin the next line.
        if not before and before.start and old_texts[before.start - 1].endswith(SENTENCE_ENDS):
            becomes[before.start] = after.start
        for step, word in enumerate(before):
            becomes.setdefault(word, after.start + step * len(after) // len(before))
    becomes |= {0: 0, len(old_words): len(new_words)}
    old_starts = [each.start() for each in old_words]
    new_starts = [*(each.start() for each in new_words), len(new)]
    return [new_starts[becomes[bisect.bisect_left(old_starts, place)]] for place in places]


def reworded(line: Line, text: str) -> Line:
    """The line keeps its times, and so does each word. New words share those of the old ones."""
    if text.split() == line.text.split():
        return line.model_copy(update={"text": text})
    words = line.words and list(_retimed(line.words, text.split()))
    return line.model_copy(update={"text": text, "words": words, "doubtful": False})


def _retimed(old: list[TimedWord], new: list[str]) -> Iterator[TimedWord]:
    for before, after in _blocks([each["word"] for each in old], new):
        if before:
            start, end = old[before.start]["start"], old[before.stop - 1]["end"]
        else:
            start = old[before.start - 1]["end"] if before.start else old[0]["start"]
            end = old[before.start]["start"] if before.start < len(old) else start
        for step, word in enumerate(after):
            if len(before) == len(after):
                yield old[before[step]] | {"word": new[word]}
            else:
                share = max(0, end - start) / len(after)
                times = (round(start + share * each, 3) for each in (step, step + 1))
                yield TimedWord(word=new[word], start=next(times), end=next(times))
