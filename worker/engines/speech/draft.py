"""A transcript as the models write it, and what each of them must do."""

import math
from collections.abc import AsyncIterator
from typing import Protocol

from contract.modules.asr_engine import AsrOptions, Gap, Segment, Word
from media.audio.clips import Samples
from worker.engines.base import Control
from worker.engines.speech.activity import Activity, Span
from worker.engines.speech.languages import Languages
from worker.engines.speech.timing import TimedWord, split_lines
from worker.models.store import Model

_LONGEST_SUBTITLE_S = 8
_LONGEST_SEGMENT_S = 15


class Draft:
    def __init__(self, options: AsrOptions, control: Control) -> None:
        self.options = options
        self.control = control
        self.activity = Activity()
        self.languages = Languages()
        self.segments: list[Segment] = []
        """In the order in which they were finished."""
        self.gaps: list[Gap] = []
        """Speech that no model could read."""
        self.models: dict[str, None] = {}
        """The names of those that listened, in order."""
        self.warnings: dict[str, str] = {}
        """A message for each code."""
        self.tokens = 0
        self.probability_sum = 0.0
        timed = options.segment_timestamps or options.word_timestamps
        self.longest_segment_s = _LONGEST_SUBTITLE_S if timed else _LONGEST_SEGMENT_S

    def count(self, tokens: int, mean_logprob: float) -> None:
        self.tokens += tokens
        self.probability_sum += tokens * math.exp(mean_logprob)

    def add_words(self, words: list[TimedWord], **fields: object) -> None:
        """As segments that are short enough. `fields` are those that all of them share."""
        for line in split_lines(words, self.longest_segment_s):
            span = Span(line[0].span.start, line[-1].span.end)
            timed = [_word(word) for word in line] if self.options.word_timestamps else None
            self.add("".join(word.text for word in line), span, words=timed, **fields)

    def add(self, text: str, span: Span, **fields: object) -> None:
        self.segments.append(Segment.model_validate({**_times(span), "text": text, **fields}))

    def add_gap(self, span: Span, reason: str) -> None:
        self.gaps.append(Gap(**_times(span), reason=reason))


class Recognizer(Protocol):
    """A speech model, with all that it needs to be run well."""

    model: Model
    translates: bool
    batch: int
    """How many windows it works on at once."""

    async def transcribe(self, blocks: AsyncIterator[Samples], draft: Draft) -> None: ...

    def close(self) -> None: ...


def _word(word: TimedWord) -> Word:
    return Word(**_times(word.span), word=word.text, probability=round(word.probability, 4))


def _times(span: Span) -> dict[str, float]:
    """Rounded down, so that nothing ends after the recording."""
    return {name: math.floor(time * 1000) / 1000 for name, time in span._asdict().items()}
