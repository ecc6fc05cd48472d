"""One answer: written and spoken at once, a sentence at a time."""

import asyncio
import contextlib
import re
import time
from dataclasses import dataclass

from contract.errors import DeckError, InvalidOutput, TargetUnavailable
from contract.modules.tts_engine import SAMPLE_RATE, TTS
from contract.request import Dataset
from deck.penny.frames import Connection
from deck.penny.requests import with_retries
from deck.penny.stages import Stages
from deck.requests import Json
from media.text.speakable import finished_sentences, first_clause

_BYTES_PER_SECOND = 2 * SAMPLE_RATE
# A voice would read these out by name.
_MARKUP = re.compile(r"\*\*+|`+|(?<!\S)[*#]+(?=[^\W\d])|(?<=[^\W\d])\*|^\s*[*#]+\s", re.MULTILINE)


@dataclass(frozen=True)
class Spoken:
    """A sentence, and when the client plays it if it plays each as soon as it can."""

    text: str
    starts_at: float
    ends_at: float

    def heard_by(self, moment: float) -> list[str]:
        words = self.text.split()
        if moment <= self.starts_at:
            return []
        if moment >= self.ends_at:
            return words
        share = (moment - self.starts_at) / (self.ends_at - self.starts_at)
        return words[: int(share * len(words))]


class Answer:
    def __init__(
        self, stages: Stages, connection: Connection, turn: int, due: asyncio.Event
    ) -> None:
        """Nothing is sent before it is `due`."""
        self.steps: list[Json] = []
        self._stages = stages
        self._connection = connection
        self._turn = turn
        self._due = due
        self._sentences: asyncio.Queue[str | None] = asyncio.Queue()
        self._written: list[str] = []
        self._draft = ""
        self._spoken: list[Spoken] = []
        self._speech_failure: DeckError | None = None

    def heard_by(self, moment: float) -> str:
        return " ".join(word for each in self._spoken for word in each.heard_by(moment))

    async def give(
        self, messages: list[Json], background: list[Dataset], language: str | None
    ) -> None:
        """Returns once all of it is sent. Cancelling it cancels the remote work."""
        writing = asyncio.create_task(self._write(messages, background, language))
        writing.add_done_callback(lambda _: self._sentences.put_nowait(None))
        try:
            while sentence := await self._sentences.get():
                await self._say(sentence, language)
        finally:
            writing.cancel()
            await asyncio.gather(writing, return_exceptions=True)
        writing.result()
        if self._speech_failure:
            raise self._speech_failure
        if not self._spoken:
            raise InvalidOutput("The language model's answer has no words to say")

    async def played(self, impatient: asyncio.Event) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._ends_at - time.monotonic()):
                await impatient.wait()

    @property
    def _ends_at(self) -> float:
        return self._spoken[-1].ends_at if self._spoken else 0

    async def _write(
        self, messages: list[Json], background: list[Dataset], language: str | None
    ) -> None:
        await with_retries(lambda: self._write_on(messages, background, language))

    async def _write_on(
        self, messages: list[Json], background: list[Dataset], language: str | None
    ) -> None:
        """One try. After one that broke off, the model is asked for only the rest."""
        if self._written:
            begun = " ".join(self._written)
            rule = f"Your answer has begun. Say only the rest of it. So far you have said: {begun}"
            background = [*background, Dataset(tipo="rules", contenido=rule)]
        self._draft, streamed = "", 0

        def listen(text: str) -> None:
            nonlocal streamed
            streamed += len(text)
            self._add(text)

        completion, step = await self._stages.write(messages, background, language, listen)
        self.steps.append(step)
        if completion.finish_reason is None:
            raise TargetUnavailable("The language model's answer broke off")
        self._add(completion.text[streamed:])
        self._queue(self._draft)

    def _add(self, text: str) -> None:
        finished, self._draft = finished_sentences(self._draft + text)
        for sentence in finished:
            self._queue(sentence)
        if not self._written and (clause := first_clause(self._draft)):
            self._queue(clause)
            self._draft = self._draft.removeprefix(clause)

    def _queue(self, sentence: str) -> None:
        sentence = " ".join(_MARKUP.sub("", sentence).split())
        if any(map(str.isalnum, sentence)):
            self._written.append(sentence)
            self._sentences.put_nowait(sentence)

    async def _speech(self, sentence: str, language: str | None) -> bytes:
        """Once speech has failed, the rest of the answer is sent as text alone."""
        if self._speech_failure:
            return b""
        await self._stages.unless_self_hosted(self._due, TTS)
        try:
            pcm, step = await self._stages.speak(sentence, language)
        except DeckError as error:
            self._speech_failure = error
            return b""
        self.steps.append(step)
        return pcm

    async def _say(self, sentence: str, language: str | None) -> None:
        pcm = await self._speech(sentence, language)
        await self._due.wait()
        seconds, starts_at = len(pcm) / _BYTES_PER_SECOND, max(time.monotonic(), self._ends_at)
        self._spoken.append(Spoken(sentence, starts_at, starts_at + seconds))
        await self._connection.send(
            {"type": "sentence", "turn": self._turn, "text": sentence, "duration_s": seconds}
        )
        for start in range(0, len(pcm), _BYTES_PER_SECOND):
            await self._connection.send(pcm[start : start + _BYTES_PER_SECOND])
