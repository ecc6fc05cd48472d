"""One recording on its way through Whisper."""

import asyncio
import math
from collections.abc import AsyncIterator
from typing import NamedTuple

from contract.modules.asr_engine import AsrOptions, Segment, Word
from media.audio.clips import SAMPLE_RATE, Samples
from worker.engines.base import Control
from worker.engines.speech import fitting
from worker.engines.speech.activity import WINDOW_S, Activity, Span
from worker.engines.speech.network import Encoding
from worker.engines.speech.phrases import Phrase, is_doubtful, read_window
from worker.engines.speech.timing import TimedWord, split_lines, time_words
from worker.engines.speech.whisper import Decoding, Task, Whisper
from worker.engines.speech.windows import Window

_MOST_REDOS = 6
# Less than this, skipped once and doubtful the second time, is noise such as other people's talk.
_SCRAP_S = 3
# Cutting a segment needs word times, which cost a fifth more. They are spent freely on subtitles.
_LONGEST_SUBTITLE_S = 8
_LONGEST_SEGMENT_S = 15
# In longer silences Whisper invents words.
_HARMLESS_SILENCE_S = 1.5


class _Turn(NamedTuple):
    window: Window
    fit: bool
    redos: int = 0
    encoding: asyncio.Task[Encoding] | None = None
    """If it is already under way."""


class Transcription:
    def __init__(
        self, whisper: Whisper, activity: Activity, options: AsrOptions, control: Control
    ) -> None:
        self._whisper = whisper
        self._activity = activity
        self._options = options
        self._control = control
        self._has_language = asyncio.Event()
        self._early: tuple[Window, asyncio.Task[Encoding]] | None = None
        self.language = options.language
        self.segments: list[Segment] = []
        """In the order in which they were finished."""
        self.left_out_words = False
        """Whether any words were read and then dropped as noise."""
        self.tokens = 0
        self.probability_sum = 0.0

    async def previewing(self, blocks: AsyncIterator[Samples]) -> AsyncIterator[Samples]:
        """Passes the blocks on. A clip is encoded whole meanwhile, since it is seldom trimmed."""
        first = await anext(blocks)
        whole = Window(Span(0, len(first) / SAMPLE_RATE), first)
        if self._whisper.has_spare_time and whole.span.seconds <= WINDOW_S:
            self._early = whole, asyncio.create_task(self._encode(_Turn(whole, fit=False)))
        yield first
        async for block in blocks:
            yield block

    async def finish(
        self, groups: AsyncIterator[list[Window]], fit: bool, room: asyncio.Semaphore
    ) -> None:
        """As many groups of windows at once as `room` lets in. The first tells the language."""
        is_first = True
        try:
            async with asyncio.TaskGroup() as tasks:
                async for group in groups:
                    # A clip holds little, and must not wait for long recordings to make room.
                    if takes_room := not is_first or len(group) > 1:
                        await room.acquire()
                    turns = [self._first_turn(window, fit) for window in group]
                    task = tasks.create_task(self._transcribe(turns, is_first))
                    if takes_room:
                        task.add_done_callback(lambda _: room.release())
                    is_first = False
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            if self._early:
                self._early[1].cancel()

    def _first_turn(self, window: Window, fit: bool) -> _Turn:
        if self._early:
            whole, encoding = self._early
            if whole.span.seconds - window.span.seconds < _HARMLESS_SILENCE_S:
                return _Turn(whole, fit, encoding=encoding)
        return _Turn(window, fit)

    async def _encode(self, turn: _Turn) -> Encoding:
        return await (
            turn.encoding or self._whisper.encode(turn.window.samples, turn.fit, self._control)
        )

    async def _transcribe(self, turns: list[_Turn], is_first: bool) -> None:
        whisper, options, control = self._whisper, self._options, self._control
        while turns:
            encodings = await asyncio.gather(*map(self._encode, turns))
            if not (language := await self._language(encodings, is_first)):
                turns = [turn._replace(fit=False) for turn in turns]
                continue
            task = whisper.task(language, options.task, options.prompt, options.temperature)
            decodings = await whisper.decode(encodings, task, control)
            readings = zip(turns, encodings, decodings, strict=True)
            left = await asyncio.gather(*(self._read(task, *each) for each in readings))
            turns = [turn for turns in left for turn in turns]

    async def _language(self, encodings: list[Encoding], is_first: bool) -> str | None:
        """None when it takes full windows to tell."""
        if not self.language and is_first:
            language, probability = await self._whisper.detect_language(encodings)
            unsure = probability < fitting.LEAST_LANGUAGE_PROBABILITY
            if not (unsure and any(encoding.is_fitted for encoding in encodings)):
                self.language = language
                self._has_language.set()
        elif not self.language:
            await self._has_language.wait()
        return self.language

    async def _read(
        self, task: Task, turn: _Turn, encoding: Encoding, decoding: Decoding
    ) -> list[_Turn]:
        """Store the reliable phrases, and return the parts to decode again."""
        window = turn.window.span
        # A fitted window that loops is decoded again at full length, which works better than a
        # higher temperature.
        if decoding.repetitive and not encoding.is_fitted:
            decoding = await self._whisper.escape_loop(encoding, task, decoding, self._control)
        phrases, missed = read_window(
            window, decoding, task, self._activity, may_redo=turn.redos < _MOST_REDOS
        )
        if is_doubtful(window, decoding, phrases, self._activity):
            if encoding.is_fitted:
                return [turn._replace(fit=False)]
            if turn.redos and window.seconds < _SCRAP_S:
                self.left_out_words |= bool(phrases)
                return []
        await self._keep(window, encoding, task, decoding, phrases)
        return [_Turn(turn.window.part(span), turn.fit, turn.redos + 1) for span in missed]

    async def _keep(
        self,
        window: Span,
        encoding: Encoding,
        task: Task,
        decoding: Decoding,
        phrases: list[Phrase],
    ) -> None:
        def add(text: str, span: Span, words: list[TimedWord]) -> None:
            segment = Segment(
                **_times(span),
                text=text,
                words=[_word(word) for word in words] if self._options.word_timestamps else None,
                avg_logprob=round(decoding.avg_logprob, 4),
                no_speech_prob=round(decoding.no_speech_prob, 4),
            )
            self.segments.append(segment)

        phrases = [p for p in phrases if any(map(str.isalnum, task.tokenizer.decode(p.tokens)))]
        tokens = [token for phrase in phrases for token in phrase.tokens]
        self.tokens += len(tokens)
        self.probability_sum += len(tokens) * math.exp(decoding.avg_logprob)

        timed = self._options.segment_timestamps or self._options.word_timestamps
        longest_s = _LONGEST_SUBTITLE_S if timed else _LONGEST_SEGMENT_S
        spans = [self._activity.trim(phrase.span, margin=0.2) for phrase in phrases]
        too_long = any(span.seconds > longest_s or not span.seconds for span in spans)
        if phrases and (too_long or self._options.word_timestamps):
            aligned = await self._whisper.align(encoding, task, tokens, self._control)
            for words in time_words(*aligned, task, window, phrases, self._activity):
                for line in split_lines(words, longest_s):
                    span = Span(line[0].span.start, line[-1].span.end)
                    add("".join(word.text for word in line), span, line)
        else:
            for phrase, span in zip(phrases, spans, strict=True):
                add(task.tokenizer.decode(phrase.tokens), span, [])


def _word(word: TimedWord) -> Word:
    return Word(**_times(word.span), word=word.text, probability=round(word.probability, 4))


def _times(span: Span) -> dict[str, float]:
    """Rounded down, so that nothing ends after the recording."""
    return {name: math.floor(time * 1000) / 1000 for name, time in span._asdict().items()}
