"""TTS_ENGINE. Each piece of the text comes back as plain samples, which DECK joins and encodes."""

import asyncio
import base64
from itertools import groupby

from contract.base import Notice
from contract.errors import BadInput, InvalidOutput, LimitExceeded
from contract.languages import LANGUAGE_NAMES
from contract.modules.tts_engine import SAMPLE_RATE, Speech, TtsOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.reading import read_text
from media.audio.encoding import speech_of
from media.text import language_id
from media.text.speakable import pieces, sentences
from media.text.voice_language import USUAL, beyond_doubt, likeliest

MAX_SECONDS = 3600


class TtsWork(Work[TtsOptions]):
    async def check(self, content: Content) -> None:
        if self.type == "structured":
            raise BadInput("payload.content must be one text")
        language_id.unload_when_idle()
        self._warnings: list[Notice] = []
        if self.type == "text":
            content.check_size(self.limits, "json_mb")
            self._script = await asyncio.to_thread(self._read, await content.text())
        else:
            content.check_size(self.limits, "document_mb")

    def _read(self, text: str) -> list[tuple[str, str]]:
        """Cut the text into pieces to speak. Gives (language, piece) pairs."""
        spoken, given = sentences(text), self.options.language
        self._language = main = given or likeliest("".join(spoken))
        own = [(main in USUAL and beyond_doubt(each)) or main for each in spoken]
        if given and set(own) != {given}:
            other = LANGUAGE_NAMES[(set(own) - {given}).pop()].title()
            message = f"The text has {other} in it, but was read as {LANGUAGE_NAMES[given].title()}"
            self._warnings.append(Notice(code="LANGUAGE_MISMATCH", message=message))
            own = [given] * len(spoken)
        runs = groupby(zip(own, spoken, strict=True), key=lambda pair: pair[0])
        return [
            (language, piece)
            for language, pairs in runs
            for piece in pieces(sentence for _, sentence in pairs)
        ]

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, parts, seconds = Steps(run), [], 0.0
        if self.type != "text":
            text = await read_text(steps, content, self.limits)
            self._script = await asyncio.to_thread(self._read, text)
        speakers: set[str] = set()
        left = sum(len(piece) for _, piece in self._script)
        for number, (language, piece) in enumerate(self._script):
            plain = TtsOptions(language=language, voice=self.options.voice, format="pcm")
            said = await steps.send(
                "text", piece.encode(), {"piece": number}, len(piece) / 50, plain, left / len(piece)
            )
            if (speech := said.as_(Speech)).format != "pcm":
                raise InvalidOutput(f"The worker answered in {speech.format}, not in pcm")
            parts.append(base64.b64decode(speech.audio))
            speakers.add(said.origin.furthest.instance)
            left -= len(piece)
            seconds += speech.duration_s / self.options.speed
            if seconds > MAX_SECONDS:
                raise LimitExceeded("The speech is over the limit of one hour")
        if len(speakers) > 1:
            message = "Only some of the text fell back, so the voice changes on the way"
            self._warnings.append(Notice(code="VOICE_CHANGED", message=message))
        options = self.options.model_copy(update={"language": self._language})
        async with run.deadline.enforced():
            whole = await asyncio.to_thread(speech_of, parts, SAMPLE_RATE, options)
        return steps.outcome(whole, warnings=self._warnings)
