"""Reading a window's tokens as timed phrases, and finding the speech that they leave out."""

from dataclasses import dataclass
from itertools import pairwise

from worker.engines.speech.activity import Activity, Span
from worker.engines.speech.network import TICK_S
from worker.engines.speech.whisper import Decoding, Task

# Whisper's timestamps are loose. Less speech than this outside them is not a missed phrase,
_MISSED_S = 1.2
# unless the model itself said that it had more to come.
_ANNOUNCED_S = 0.25
_SHORTEST_TO_HALVE_S = 6
# Stricter than the -1 at which Whisper calls a decoding failed.
LEAST_LOGPROB = -0.8
# For each second of speech. Ordinary speech has three or more.
_LEAST_TOKENS_PER_S = 1.5


@dataclass(frozen=True)
class Phrase:
    span: Span
    tokens: list[int]


def read_window(
    window: Span, decoding: Decoding, task: Task, activity: Activity, may_redo: bool = True
) -> tuple[list[Phrase], list[Span]]:
    """The window's phrases, and the parts of it that need decoding again."""
    if decoding.is_noise:
        return [], []
    phrases: list[Phrase] = []
    start, text = window.start, []
    announced = False
    for token in decoding.tokens:
        if token < task.tokenizer.eot:
            text.append(token)
        elif token >= task.tokenizer.timestamp_begin:
            time = window.start + (token - task.tokenizer.timestamp_begin) * TICK_S
            time = min(max(time, start), window.end)
            if text:
                phrases.append(Phrase(Span(start, time), text))
            start, text, announced = time, [], not text

    rest = Span(phrases[-1].span.end if phrases else window.start, window.end)
    more_speech = activity.speech_seconds(rest) >= _ANNOUNCED_S
    if text and not (may_redo and phrases and more_speech):
        if may_redo and decoding.out_of_room and window.seconds > _SHORTEST_TO_HALVE_S:
            return [], activity.halves(window)
        phrases.append(Phrase(Span(start, window.end), text))
    if not phrases or not may_redo:
        return phrases, []

    ends = [window.start, *(phrase.span.end for phrase in phrases)]
    starts = [*(phrase.span.start for phrase in phrases), window.end]
    gaps = [Span(*gap) for gap in zip(ends, starts, strict=True)]
    least = [_MISSED_S] * len(phrases) + [_ANNOUNCED_S if announced else _MISSED_S]
    missed = [
        activity.trim(gap, margin=0.5)
        for gap, seconds in zip(gaps, least, strict=True)
        if activity.speech_seconds(gap) >= seconds
    ]
    return phrases, missed


def is_doubtful(
    window: Span, decoding: Decoding, phrases: list[Phrase], activity: Activity
) -> bool:
    """Whether the phrases show any sign of the ways in which Whisper fails."""
    if not phrases or decoding.repetitive or decoding.out_of_room:
        return True
    echoes = any(one.tokens == other.tokens for one, other in pairwise(phrases))
    outlasts_the_audio = phrases[-1].span.start >= window.end
    tokens = sum(len(phrase.tokens) for phrase in phrases)
    too_few_words = tokens < _LEAST_TOKENS_PER_S * activity.speech_seconds(window)
    unsure = decoding.avg_logprob < LEAST_LOGPROB or decoding.may_be_noise
    return echoes or outlasts_the_audio or too_few_words or unsure
