"""One utterance and its answer. Work on it begins in a pause, which may not be the end."""

import asyncio
from collections.abc import Collection

from contract.errors import DeckError
from contract.modules.asr_engine import ASR, Transcript
from contract.modules.chat import CHAT
from contract.modules.embeddings import EMBEDDINGS
from deck.penny.answer import Answer
from deck.penny.frames import Connection, error_frame
from deck.penny.memory import Memory
from deck.penny.stages import Stages
from deck.requests import Json


class Turn:
    """Until `commit` is called, nothing of it reaches the client or the memory."""

    def __init__(
        self,
        number: int,
        utterance: bytes,
        earlier: Collection[asyncio.Task[None]],
        connection: Connection,
        stages: Stages,
        memory: Memory,
    ) -> None:
        """`earlier` are the `commit` tasks of the turns before it that have not finished."""
        self.number = number
        self._connection = connection
        self._stages = stages
        self._memory = memory
        self._earlier = set(earlier)
        self._ended = asyncio.Event()
        self._committed = asyncio.Event()
        self.answer = Answer(stages, connection, number, self._committed)
        self._transcribing = asyncio.create_task(self._transcribe(utterance))
        self.responding = asyncio.create_task(self._respond())
        """Gives the turn's status."""
        # A turn that is dropped or cut short has nobody to tell of its failure.
        self.responding.add_done_callback(lambda task: task.cancelled() or task.exception())

    def drop(self) -> None:
        self._transcribing.cancel()
        self.responding.cancel()

    async def commit(self) -> None:
        """Send and record the transcript. It stays recorded if the answer is interrupted."""
        self._ended.set()
        heard = await self._heard()
        if isinstance(heard, DeckError):
            frame = error_frame(heard)
        else:
            frame = {"type": "transcript", "text": heard.text, "language": heard.language}
            self._stages.last_language = self._stages.language_after(heard)
            if heard.text:
                self._memory.add("user", heard.text)
        self._committed.set()
        await self._connection.send(frame | {"turn": self.number})

    async def _transcribe(self, utterance: bytes) -> Transcript | DeckError:
        try:
            await self._stages.unless_self_hosted(self._ended, ASR)
            transcript, step = await self._stages.transcribe(utterance)
        except DeckError as error:
            return error
        self.answer.steps.append(step)
        return transcript

    async def _heard(self) -> Transcript | DeckError:
        await asyncio.wait([self._transcribing, *self._earlier])
        return self._transcribing.result()

    async def _respond(self) -> str:
        memory, stages = self._memory, self._stages
        heard = await self._heard()
        await stages.unless_self_hosted(self._committed, CHAT, EMBEDDINGS)
        history: list[Json] = list(memory.history)
        language = stages.last_language
        if isinstance(heard, Transcript) and heard.text and not self._committed.is_set():
            history = memory.history_after("user", heard.text)
            language = stages.language_after(heard)
        if not history or history[-1]["role"] != "user":
            await self._committed.wait()
            return "failed" if isinstance(heard, DeckError) else "no_speech"
        background = await memory.background(history[-1]["content"])
        await self.answer.give(history, background, language)
        await self._connection.send({"type": "answer_sent", "turn": self.number})
        return "completed"
