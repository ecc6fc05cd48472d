"""Parakeet's tokens as words, and the words as stretches that can each be judged alone."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import fmean

import tokenizers

from media.text import language_id
from worker.engines.speech.activity import WORD_S, Activity, Span
from worker.engines.speech.parakeet.network import Token
from worker.engines.speech.timing import PAUSE_S, SENTENCE_ENDS, TimedWord, in_order

LANGUAGES = frozenset(
    "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split()  # noqa: SIM905
)
# Parakeet spells these much as they sound, so its text shows them.
_NEIGHBOURS = frozenset({"ca", "eu", "gl"})
# In log likelihood: a language is ruled out when another is over four times as likely.
_RULED_OUT = 1.5
# Less speech than this says little of its language, or of how well it was heard.
_BRIEF_S = 2
_LEAST_PAUSE_S = 0.1
SKIPPED_S = 1.0
"""More speech than this between two words is no breath or hesitation."""
# Nor is a single word, if such pauses set it apart.
_APART_S = 0.3
_SPECIAL = re.compile(r"<.+>")


@dataclass(frozen=True)
class Stretch:
    """A sentence or so. With no words, it is speech that Parakeet skipped."""

    span: Span
    """Up to its neighbours, so that a window's stretches cover it."""
    words: list[TimedWord]
    logprobs: list[float]
    """Of the tokens that spell words. Doubt about a comma is no doubt about what was said."""

    @cached_property
    def text(self) -> str:
        return "".join(word.text for word in self.words).strip()

    @property
    def logprob(self) -> float:
        return fmean(self.logprobs)

    @cached_property
    def languages(self) -> list[str]:
        """Those that its text could be in, the likeliest first."""
        scores = language_id.scores(self.text)
        ranked = [code for code in scores if code in LANGUAGES | _NEIGHBOURS]
        return [code for code in ranked if scores[ranked[0]] - scores[code] < _RULED_OUT]

    def followed_by(self, other: "Stretch") -> "Stretch":
        span = Span(self.span.start, other.span.end)
        return Stretch(span, self.words + other.words, self.logprobs + other.logprobs)


def read_stretches(
    tokens: list[Token], vocabulary: tokenizers.Tokenizer, window: Span, activity: Activity
) -> list[Stretch]:
    stretches: list[Stretch] = []
    for sentence in _sentences(_words(tokens, vocabulary, window), window, activity):
        if stretches and _belong_together(stretches[-1], sentence, activity):
            stretches[-1] = stretches[-1].followed_by(sentence)
        else:
            stretches.append(sentence)
    return stretches


def _words(tokens: list[Token], vocabulary: tokenizers.Tokenizer, window: Span) -> list[Stretch]:
    groups: list[list[tuple[str, Token]]] = []
    for token in tokens:
        piece = (vocabulary.id_to_token(token.id) or "").replace("\u2581", " ")
        if not _SPECIAL.fullmatch(piece):
            if not groups or piece.startswith(" "):
                groups.append([])
            groups[-1].append((piece, token))
    words: list[TimedWord] = []
    logprobs = []
    for group in groups:
        text = " " + "".join(piece for piece, _ in group).strip()
        if spelling := [token for piece, token in group if any(map(str.isalnum, piece))]:
            span = Span(window.start + spelling[0].start, window.start + spelling[-1].end)
            logprobs.append([token.logprob for token in spelling])
            words.append(TimedWord(text, span, math.exp(fmean(logprobs[-1]))))
        elif words:
            words[-1] = words[-1]._replace(text=words[-1].text + text.rstrip())
    timed = in_order(words, window)
    return [Stretch(word.span, [word], own) for word, own in zip(timed, logprobs, strict=True)]


def _sentences(words: list[Stretch], window: Span, activity: Activity) -> list[Stretch]:
    """Cut after each sentence, in each long pause, and around the speech that has no words."""
    sentences = words[:1]
    for word in words[1:]:
        last = sentences[-1]
        if word.span.start - last.span.end < PAUSE_S and not last.text.endswith(SENTENCE_ENDS):
            sentences[-1] = last.followed_by(word)
        else:
            sentences.append(word)
    if not sentences:
        return [Stretch(window, [], [])]

    times = [window.start, *(time for each in sentences for time in each.span), window.end]
    gaps = [
        _skipped(Span(*gap), window, activity) for gap in zip(times[::2], times[1::2], strict=True)
    ]
    found = [Stretch(gaps[0], [], [])]
    for sentence, (before, after) in zip(sentences, pairwise(gaps), strict=True):
        found += [replace(sentence, span=Span(before.end, after.start)), Stretch(after, [], [])]
    return [each for each in found if each.span.seconds]


def _skipped(gap: Span, window: Span, activity: Activity) -> Span:
    """The speech between two sentences. If there is none, the moment at which to part them."""
    opens, closes = gap.start == window.start, gap.end == window.end
    if activity.speech_seconds(gap) > SKIPPED_S or _holds_a_remark(gap, window, activity):
        # The times of the words on either side are a little off.
        room = min(SKIPPED_S, gap.seconds) / 3
        return Span(
            gap.start if opens else activity.pause(Span(gap.start, gap.start + room)),
            gap.end if closes else activity.pause(Span(gap.end - room, gap.end)),
        )
    if opens or closes or gap.seconds < _LEAST_PAUSE_S:
        cut = gap.start if opens else gap.end
    else:
        cut = activity.pause(gap)
    return Span(cut, cut)


def _holds_a_remark(gap: Span, window: Span, activity: Activity) -> bool:
    return any(
        gap.start <= run.start and run.end <= gap.end and run.seconds >= WORD_S
        for run in activity.runs(window, _APART_S)
    )


def _belong_together(first: Stretch, second: Stretch, activity: Activity) -> bool:
    """A brief remark is judged with its neighbour, unless it is in another language."""
    if not (first.words and second.words):
        return False
    is_brief = min(activity.speech_seconds(each.span) for each in (first, second)) < _BRIEF_S
    return is_brief and bool(set(first.languages) & set(second.languages))
