"""Parakeet reads each window, and Whisper reads again whatever the guard does not let stand."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from concurrent.futures import Executor, Future
from contextlib import aclosing
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import tokenizers

from contract.errors import SetupError
from contract.loops import has_loop
from contract.modules.asr_engine import AsrOptions
from media.audio.clips import Samples
from media.text import language_id
from worker.engines.batcher import Batcher, BatchLimits
from worker.engines.speech.draft import Draft
from worker.engines.speech.languages import LIKELY, Guess
from worker.engines.speech.parakeet.guard import (
    Verdict,
    is_flawless,
    judge,
    language_of,
    may_change_language,
    suggest_language,
)
from worker.engines.speech.parakeet.network import LONGEST_S, ParakeetNetwork, Token
from worker.engines.speech.parakeet.stretches import LANGUAGES, SKIPPED_S, Stretch, read_stretches
from worker.engines.speech.whisper_recognizer import Doubt, WhisperRecognizer
from worker.engines.speech.windows import Window, read_windows
from worker.models.store import Model

GetWhisper = Callable[[], Awaitable[WhisperRecognizer]]
"""It raises SetupError if Whisper cannot be had."""

# With more of a window's speech rejected, the audio is hard, and Whisper needs it all as context.
_MOST_REJECTED = 0.5
# Unlike Whisper, it takes as long over silence as over speech.
_MARGIN_S = 0.4
_MOST_REDOS = 2
_LEAST_HALVED_S = 4
_DOUBTS_AT_ONCE = 8
# The search and the encoder's small steps use one core. A second window takes up the others.
_LANES = 2


class _Reading(NamedTuple):
    window: Window
    late_s: float
    """How far into the window Parakeet begins to listen."""
    tokens: Future[list[list[Token]]]


def suits_parakeet(options: AsrOptions) -> bool:
    """It takes no prompt, does not sample and does not translate."""
    is_plain = options.task == "transcribe" and not options.prompt and not options.temperature
    return is_plain and (options.language is None or options.language in LANGUAGES)


class ParakeetRecognizer:
    translates = False
    batch = 4

    def __init__(self, model: Model, threads: int, pool: Executor, get_whisper: GetWhisper) -> None:
        self.model = model
        self._pool = pool
        self._get_whisper = get_whisper
        loading = pool.submit(language_id.scores, "")
        self._vocabulary = tokenizers.Tokenizer.from_file(str(model.folder / "tokenizer.json"))
        network = ParakeetNetwork(model.folder, threads)
        # A batch is no faster. This gives each job its turn, and lets a cancelled one leave.
        self._reader: Batcher[Samples, list[Token]] = Batcher(
            lambda windows: [network.read(samples) for samples in windows],
            BatchLimits(1, lanes=min(_LANES, threads)),
        )
        loading.result()

    async def transcribe(self, blocks: AsyncIterator[Samples], draft: Draft) -> None:
        draft.models[self.model.name] = None
        doubts: list[Doubt] = []
        windows = read_windows(blocks, draft.activity, LONGEST_S, self._pool, LONGEST_S)
        async with aclosing(self._ahead(windows, draft)) as readings:
            async for reading in readings:
                doubts += await self._read(reading, draft)
                if len(doubts) >= _DOUBTS_AT_ONCE:
                    await self._pass_on(doubts, draft)
                    doubts = []
        await self._pass_on(doubts, draft)

    def close(self) -> None:
        self._reader.close()

    def _begin(self, window: Window, draft: Draft) -> _Reading:
        heard = window.part(draft.activity.trim(window.span, _MARGIN_S))
        tokens = self._reader.submit([heard.samples], draft.control)
        return _Reading(window, heard.span.start - window.span.start, tokens)

    async def _ahead(
        self, windows: AsyncIterator[Window], draft: Draft
    ) -> AsyncGenerator[_Reading, None]:
        """Each window's reading, with those of the next ones under way."""
        begun: deque[_Reading] = deque()
        try:
            async for window in windows:
                begun.append(self._begin(window, draft))
                if len(begun) > _LANES:
                    yield begun.popleft()
            while begun:
                yield begun.popleft()
        finally:
            for reading in begun:
                reading.tokens.cancel()

    async def _stretches(self, reading: _Reading, draft: Draft, redos: int = 0) -> list[Stretch]:
        """Parakeet often reads what it skipped, such as another language, if given only that."""
        window, late_s = reading.window, reading.late_s
        [tokens] = await asyncio.wrap_future(reading.tokens)
        tokens = [
            each._replace(start=each.start + late_s, end=each.end + late_s) for each in tokens
        ]
        found = read_stretches(tokens, self._vocabulary, window.span, draft.activity)
        if redos == _MOST_REDOS:
            return found
        if all(judge(each, draft) is Verdict.REJECT for each in found):
            is_mute = not any(each.words for each in found)
            return (is_mute and await self._in_halves(window, draft, redos + 1)) or found
        stretches = []
        for each in found:
            if each.words:
                stretches.append(each)
            else:
                again = self._begin(window.part(each.span), draft)
                stretches += await self._stretches(again, draft, redos + 1)
        return stretches

    async def _in_halves(self, window: Window, draft: Draft, redos: int) -> list[Stretch]:
        """Two languages with no pause between can leave it mute, and Whisper would drop one.

        Gives nothing unless both halves have words that stand, since noise leaves it mute too.
        """
        if draft.activity.speech_seconds(window.span) < _LEAST_HALVED_S:
            return []
        begun = [self._begin(window.part(x), draft) for x in draft.activity.halves(window.span)]
        halves = [await self._stretches(each, draft, redos) for each in begun]
        stand = all(any(judge(each, draft) is not Verdict.REJECT for each in x) for x in halves)
        return [each for half in halves for each in half] if stand else []

    async def _apart(self, window: Window, first: list[Stretch], draft: Draft) -> list[Stretch]:
        """Each utterance read alone, unless its first reading could not be bettered."""
        utterances, trim = draft.activity.utterances(window.span), draft.activity.trim
        if len(utterances) == 1:
            return first
        flawless = {trim(each.span, 0): each for each in first if is_flawless(each)}
        stretches = []
        for span in utterances:
            if kept := flawless.get(trim(span, 0)):
                stretches.append(replace(kept, span=span))
            else:
                stretches += await self._stretches(self._begin(window.part(span), draft), draft)
        return stretches

    async def _read(self, reading: _Reading, draft: Draft) -> list[Doubt]:
        """Store what can stand, and return the rest."""
        window, speech_s = reading.window, draft.activity.speech_seconds
        stretches = await self._stretches(reading, draft)
        if may_change_language(stretches, draft):
            stretches = await self._apart(window, stretches, draft)
        rejected = [each for each in stretches if judge(each, draft) is Verdict.REJECT]
        is_hard = sum(speech_s(each.span) for each in rejected) > _MOST_REJECTED * speech_s(
            window.span
        )
        if is_hard and await self._whisper(draft):
            suggest_language(stretches[0], draft)
            return [Doubt(window, was_skipped=False)]
        return [
            Doubt(window.part(each.span), was_skipped=not each.words)
            for each in stretches
            if not await self._settle(each, window, draft)
        ]

    async def _settle(self, stretch: Stretch, window: Window, draft: Draft) -> bool:
        """Store the stretch, unless Whisper is to read it."""
        verdict, speech_s = judge(stretch, draft), draft.activity.speech_seconds(stretch.span)
        language = language_of(stretch, draft)
        if verdict is Verdict.KEEP:
            assert language  # noqa: S101
            draft.languages.add(Guess(language, 1), speech_s)
            self._store(stretch, language, draft)
            return True
        if not (whisper := await self._whisper(draft)):
            if stretch.words and not has_loop(stretch.text):
                self._store(stretch, language, draft, doubtful=True)
            elif speech_s > SKIPPED_S:
                draft.add_gap(stretch.span, "Parakeet could not read it, and Whisper did not load")
            return True
        suggest_language(stretch, draft)
        if verdict is Verdict.CHECK_LANGUAGE:
            guess = await whisper.listen(window.part(stretch.span), draft)
            if guess.probability >= LIKELY:
                draft.languages.add(guess, speech_s)
            is_a_word = language is None and speech_s < SKIPPED_S
            agrees = guess.probability >= LIKELY and guess.language in stretch.languages
            language = draft.languages.settle(guess)
            if is_a_word and agrees and language not in stretch.languages:
                language = guess.language
            if language in LANGUAGES and language in stretch.languages:
                self._store(stretch, language, draft)
                return True
        return False

    def _store(
        self, stretch: Stretch, language: str | None, draft: Draft, doubtful: bool = False
    ) -> None:
        draft.count(len(stretch.logprobs), stretch.logprob)
        speech = fmean(draft.activity.probability(word.span) for word in stretch.words)
        draft.add_words(
            stretch.words,
            language=language,
            model=self.model.name,
            avg_logprob=round(stretch.logprob, 4),
            no_speech_prob=round(1 - speech, 4),
            doubtful=doubtful,
        )

    async def _pass_on(self, doubts: list[Doubt], draft: Draft) -> None:
        if doubts:
            await (await self._get_whisper()).read(doubts, draft)

    async def _whisper(self, draft: Draft) -> WhisperRecognizer | None:
        try:
            return await self._get_whisper()
        except SetupError as error:
            message = f"Some speech is doubtful, and Whisper could not check it. {error.message}"
            draft.warnings["DOUBTFUL_SPEECH"] = message
            return None
