"""Word times, and segments short enough to be subtitles."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

from worker.engines.speech.activity import Activity, Span
from worker.engines.speech.phrases import Phrase
from worker.engines.speech.whisper import Task

SENTENCE_ENDS = tuple(".?!…\u3002\uff1f\uff01\u061f\u0964")
PAUSE_S = 1
"""This long a pause ends a sentence, whatever its punctuation."""
_CLAUSE_ENDS = tuple(",;:\u3001\uff0c\u060c")
_OPENING_MARKS = "¿¡«“([\"'"
_LEAST_WORD_S = 0.04
_USUAL_WORD_S = 0.5
_MOST_TOKENS_PER_S = 25


class TimedWord(NamedTuple):
    text: str
    """With the space before it, where the language has one."""
    span: Span
    probability: float


def time_words(
    offsets: list[float],
    probabilities: list[float],
    task: Task,
    window: Span,
    phrases: list[Phrase],
    activity: Activity,
) -> list[list[TimedWord]]:
    """The words of each phrase, in order and without overlap, from their tokens' alignment."""
    times = [min(window.start + offset, window.end) for offset in offsets]
    timed: list[list[TimedWord]] = []
    first = 0
    for phrase in phrases:
        timed.append([])
        for text, size in _words(task, phrase.tokens):
            last = first + size
            # Alignment gives each pause to a neighbouring word.
            span = activity.trim(Span(times[first], times[last]), margin=0.15)
            timed[-1].append(TimedWord(text, span, min(1.0, fmean(probabilities[first:last]))))
            first = last
    for index, (phrase, words) in enumerate(zip(phrases, timed, strict=True)):
        if not can_be_said(phrase, Span(words[0].span.start, words[-1].span.end)):
            # The alignment failed, and gave this phrase's time to the word before it.
            start = timed[index - 1][-1].span.start + _USUAL_WORD_S if index else window.start
            end = timed[index + 1][0].span.start if timed[index + 1 :] else window.end
            timed[index] = _spread(words, activity.trim(Span(min(start, end), end), margin=0.15))
    ordered = iter(in_order([word for words in timed for word in words], window))
    return [[next(ordered) for _ in words] for words in timed]


def can_be_said(phrase: Phrase, span: Span) -> bool:
    return len(phrase.tokens) < _MOST_TOKENS_PER_S * span.seconds


def _spread(words: list[TimedWord], span: Span) -> list[TimedWord]:
    """Each gets a share of the time by its length."""
    ends = list(accumulate((len(word.text) for word in words), initial=0))
    times = pairwise(span.start + span.seconds * end / ends[-1] for end in ends)
    return [word._replace(span=Span(*each)) for word, each in zip(words, times, strict=True)]


def in_order(words: list[TimedWord], window: Span) -> list[TimedWord]:
    """Within the window and without overlap, each with some length. Models give neither."""
    least_s = min(_LEAST_WORD_S, window.seconds / max(1, len(words)))
    placed, latest = [], window.end
    for index, word in reversed(list(enumerate(words))):
        earliest = window.start + index * least_s
        start = max(earliest, min(word.span.start, latest - least_s))
        placed.append(
            word._replace(span=Span(start, min(latest, max(word.span.end, start + least_s))))
        )
        latest = start
    return placed[::-1]


def _words(task: Task, tokens: list[int]) -> list[tuple[str, int]]:
    """Each word with its punctuation, and its number of tokens."""
    words: list[tuple[str, int]] = []
    for text, own in zip(*task.tokenizer.split_to_word_tokens(tokens), strict=True):
        is_mark = not any(map(str.isalnum, text))
        opens = is_mark and text.startswith(" ") and text.strip() in _OPENING_MARKS
        after_opening = words and not any(map(str.isalnum, words[-1][0]))
        if words and (after_opening or (is_mark and not opens)):
            words[-1] = (words[-1][0] + text, words[-1][1] + len(own))
        else:
            words.append((text, len(own)))
    return words


def split_lines(words: list[TimedWord], longest_s: float) -> Iterator[list[TimedWord]]:
    """Cut in each long pause, where someone on another track may speak, and then for length."""
    pauses = [after.span.start - before.span.end for before, after in pairwise(words)]
    cuts = [index for index, seconds in enumerate(pauses, 1) if seconds >= PAUSE_S]
    for first, last in pairwise([0, *cuts, len(words)]):
        yield from _short_lines(words[first:last], longest_s)


def _short_lines(words: list[TimedWord], longest_s: float) -> Iterator[list[TimedWord]]:
    """Cut after a sentence, else after a clause, else in a pause near the middle."""
    start, end = words[0].span.start, words[-1].span.end
    if end - start <= longest_s or len(words) < 2:
        yield words
        return

    def merit(before: TimedWord, after: TimedWord) -> float:
        mark = 2 * before.text.endswith(SENTENCE_ENDS) + before.text.endswith(_CLAUSE_ENDS)
        off_centre = abs(before.span.end - (start + end) / 2) / (end - start)
        return mark + min(1, after.span.start - before.span.end) - 3 * off_centre

    merits = [merit(*pair) for pair in pairwise(words)]
    cut = merits.index(max(merits)) + 1
    yield from _short_lines(words[:cut], longest_s)
    yield from _short_lines(words[cut:], longest_s)
