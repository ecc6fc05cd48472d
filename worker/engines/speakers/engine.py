"""ASR_ENGINE in the worker: a job asks either for a piece's words or for its voices."""

import asyncio
from typing import TYPE_CHECKING

from contract.errors import SetupError, Unsupported
from contract.modules.asr_engine import AsrOptions
from worker.engines.base import Answer, Control, Host, Task
from worker.engines.loading import Lazy
from worker.engines.speech.transcriber import Transcriber

if TYPE_CHECKING:
    from worker.engines.speakers.listener import Listener


def _listener(host: Host) -> "Listener":
    from worker.engines.speakers.listener import Listener  # Most jobs ask for no speakers.

    return Listener(host)


class TranscriberWithVoices(Transcriber):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._listener = Lazy("the speaker models", lambda _: _listener(host))

    async def answer(self, task: Task[AsrOptions], control: Control) -> Answer:
        options = task.options
        if options.speakers or options.track:
            raise Unsupported("Speakers and tracks need DECK's daemon: send the request there")
        if not options.voice_key:
            return await super().answer(task, control)
        try:
            listener = await self._listener.get()
        except SetupError as error:
            # The worker is sound, and the daemon should not try again for each piece.
            raise Unsupported(error.message) from None
        return await listener.voices(task.content, options.voice_key, control)

    async def close(self) -> None:
        await super().close()
        if listener := self._listener.drop():
            await asyncio.to_thread(listener.close)
