"""One recording on its way through Whisper."""

import asyncio
from collections.abc import AsyncIterator
from itertools import pairwise
from typing import NamedTuple

from media.audio.clips import SAMPLE_RATE, Samples
from worker.engines.speech.activity import WINDOW_S, WORD_S, Span
from worker.engines.speech.draft import Draft
from worker.engines.speech.languages import LIKELY, Guess
from worker.engines.speech.network import SLICE_S, Encoding
from worker.engines.speech.phrases import LEAST_LOGPROB, Phrase, is_doubtful, read_window
from worker.engines.speech.timing import can_be_said, time_words
from worker.engines.speech.whisper import Decoding, Task, Whisper
from worker.engines.speech.windows import Window

_MOST_REDOS = 6
_MOST_SPLITS = 2
# Less than this, skipped once and doubtful the second time, is noise such as other people's talk.
_SCRAP_S = 3
# In longer silences Whisper invents words.
_HARMLESS_SILENCE_S = 1.5


class Turn(NamedTuple):
    window: Window
    fit: bool
    redos: int = 0
    splits: int = 0
    """How often the window was cut where its language changes."""
    encoding: asyncio.Task[Encoding] | None = None
    """If it is already under way."""

    def part(self, span: Span) -> "Turn":
        return self._replace(window=self.window.part(span), encoding=None)


class Transcription:
    def __init__(self, whisper: Whisper, model_name: str, draft: Draft) -> None:
        self._whisper = whisper
        self._model_name = model_name
        self._draft = draft
        self._activity, self._options, self._control = draft.activity, draft.options, draft.control
        self._early: tuple[Window, asyncio.Task[Encoding]] | None = None

    async def previewing(self, blocks: AsyncIterator[Samples]) -> AsyncIterator[Samples]:
        """Passes the blocks on. A clip is encoded whole meanwhile, since it is seldom trimmed."""
        first = await anext(blocks)
        whole = Window(Span(0, len(first) / SAMPLE_RATE), first)
        if self._whisper.has_spare_time and whole.span.seconds <= WINDOW_S:
            self._early = whole, asyncio.create_task(self._encode(Turn(whole, fit=False)))
        yield first
        async for block in blocks:
            yield block

    async def finish(
        self, groups: AsyncIterator[list[Window]], fit: bool, room: asyncio.Semaphore
    ) -> None:
        """As many groups of windows at once as `room` lets in."""
        is_first = True
        try:
            async with asyncio.TaskGroup() as tasks:
                async for group in groups:
                    # A clip holds little, and must not wait for long recordings to make room.
                    if takes_room := not is_first or len(group) > 1:
                        await room.acquire()
                    turns = [self._first_turn(window, fit) for window in group]
                    task = tasks.create_task(self.transcribe(turns))
                    if takes_room:
                        task.add_done_callback(lambda _: room.release())
                    is_first = False
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            if self._early:
                self._early[1].cancel()

    def _first_turn(self, window: Window, fit: bool) -> Turn:
        if self._early:
            whole, encoding = self._early
            if whole.span.seconds - window.span.seconds < _HARMLESS_SILENCE_S:
                return Turn(whole, fit, encoding=encoding)
        return Turn(window, fit)

    async def _encode(self, turn: Turn) -> Encoding:
        return await (
            turn.encoding or self._whisper.encode(turn.window.samples, turn.fit, self._control)
        )

    async def transcribe(self, turns: list[Turn]) -> None:
        whisper, options = self._whisper, self._options
        while turns:
            encodings = await asyncio.gather(*map(self._encode, turns))
            # All are heard before any is settled, so that the sure ones speak for the rest.
            guesses = await asyncio.gather(*map(self._listen, turns, encodings))
            slices = await asyncio.gather(*map(self._slices, turns, encodings))
            retries = list(map(self._for_language, turns, encodings, guesses, slices))
            ready = []
            for turn, encoding, guess, again in zip(
                turns, encodings, guesses, retries, strict=True
            ):
                if not again:
                    language = options.language or self._draft.languages.settle(guess)
                    task = whisper.task(language, options.task, options.prompt, options.temperature)
                    ready.append((turn, encoding, task))
            if ready:
                decodings = await whisper.decode([each[1:] for each in ready], self._control)
                retries += await asyncio.gather(
                    *(
                        self._read(*each, found)
                        for each, found in zip(ready, decodings, strict=True)
                    )
                )
            turns = [turn for again in retries for turn in again]

    async def _listen(self, turn: Turn, encoding: Encoding) -> Guess:
        if self._options.language:
            return Guess(self._options.language, 1)
        guess = await self._whisper.detect_language(encoding)
        if guess.probability >= LIKELY or not encoding.is_fitted:
            self._draft.languages.add(guess, self._activity.speech_seconds(turn.window.span))
        return guess

    async def _slices(self, turn: Turn, encoding: Encoding) -> list[Guess]:
        window = turn.window.span
        is_brief = self._activity.speech_seconds(window) <= 1.5 * SLICE_S
        if self._options.language or turn.splits >= _MOST_SPLITS or is_brief:
            return []
        slices = await self._whisper.slice_languages(encoding)
        self._draft.languages.add_slices(window, slices, self._activity)
        return slices

    def _for_language(
        self, turn: Turn, encoding: Encoding, guess: Guess, slices: list[Guess]
    ) -> list[Turn]:
        """What to encode in place of a window that has two languages, or none that is clear.

        Told one language, Whisper skips or translates the other.
        """
        window, languages = turn.window.span, self._draft.languages
        if self._options.language:
            return []
        utterances = self._activity.utterances(window)
        # Pauses place a change better than slices do, and find those that slices miss.
        if len(utterances) > 1 and languages.may_change(guess, slices):
            return [turn.part(self._activity.trim(each)) for each in utterances]
        if cuts := languages.changes(window, guess, slices, self._activity):
            edges = pairwise([window.start, *cuts, window.end])
            return [turn.part(Span(*each))._replace(splits=turn.splits + 1) for each in edges]
        if guess.probability < LIKELY and encoding.is_fitted and len(languages.established) != 1:
            return [turn._replace(fit=False)]
        return []

    async def _read(
        self, turn: Turn, encoding: Encoding, task: Task, decoding: Decoding
    ) -> list[Turn]:
        """Store the reliable phrases, and return the parts to decode again."""
        window = turn.window.span
        speech_s = self._activity.speech_seconds(window)
        # A fitted window that loops is decoded again at full length, which works better than a
        # higher temperature.
        if decoding.repetitive and not encoding.is_fitted and speech_s >= WORD_S:
            decoding = await self._whisper.escape_loop(encoding, task, decoding, self._control)
        phrases, missed = read_window(
            window, decoding, task, self._activity, may_redo=turn.redos < _MOST_REDOS
        )
        if is_doubtful(window, decoding, phrases, self._activity):
            if encoding.is_fitted:
                return [turn._replace(fit=False)]
            if turn.redos and window.seconds < _SCRAP_S:
                if phrases:
                    message = "Some brief, unclear speech was left out as noise"
                    self._draft.warnings["UNCLEAR_SPEECH"] = message
                return []
            if speech_s < WORD_S:  # a note or a click, to which Whisper put words
                return []
            if phrases and speech_s >= _SCRAP_S and decoding.avg_logprob < LEAST_LOGPROB:
                message = f"Segments with an avg_logprob under {LEAST_LOGPROB} may well be wrong"
                self._draft.warnings["UNSURE_SPEECH"] = message
        await self._keep(window, encoding, task, decoding, phrases)
        return [turn.part(span)._replace(redos=turn.redos + 1) for span in missed]

    async def _keep(
        self,
        window: Span,
        encoding: Encoding,
        task: Task,
        decoding: Decoding,
        phrases: list[Phrase],
    ) -> None:
        draft = self._draft
        fields = {
            "language": task.tokenizer.language_code,
            "model": self._model_name,
            "avg_logprob": round(decoding.avg_logprob, 4),
            "no_speech_prob": round(decoding.no_speech_prob, 4),
        }
        phrases = [p for p in phrases if any(map(str.isalnum, task.tokenizer.decode(p.tokens)))]
        tokens = [token for phrase in phrases for token in phrase.tokens]
        draft.count(len(tokens), decoding.avg_logprob)

        timed = [(phrase, self._activity.trim(phrase.span, margin=0.2)) for phrase in phrases]
        # Word times cost a fifth more, so they are found only when needed.
        are_usable = all(
            can_be_said(phrase, span) and span.seconds <= draft.longest_segment_s
            for phrase, span in timed
        )
        if phrases and (self._options.word_timestamps or not are_usable):
            aligned = await self._whisper.align(encoding, task, tokens, self._control)
            for words in time_words(*aligned, task, window, phrases, self._activity):
                draft.add_words(words, **fields)
        else:
            for phrase, span in timed:
                draft.add(task.tokenizer.decode(phrase.tokens), span, **fields)
