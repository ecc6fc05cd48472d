"""Live captions: each utterance is transcribed as it ends, and sent in order."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from contract.errors import BadInput, DeckError
from deck.penny.frames import AudioEnd, Connection, HungUp, SessionEnd, error_frame, read_frame
from deck.penny.listening import SAMPLE_RATE, Cue, UtteranceDetector
from deck.penny.requests import Requests
from deck.requests import Json
from media.audio.pieces import Piece
from media.audio.transcripts import join

# People who read aloud or lecture pause only briefly, and a long utterance is slow to transcribe.
_HASTE_MS = 30
_LONGEST_S = 15
_MOST_GAIN = 100
_MOST_WAITING = 3


class Captions:
    def __init__(
        self,
        connection: Connection,
        requests: Requests,
        pause_ms: int,
        check_token: Callable[[], Awaitable[object]],
    ) -> None:
        self._connection = connection
        self._requests = requests
        self._check_token = check_token
        self._detector = UtteranceDetector(pause_ms, _LONGEST_S, _HASTE_MS, _MOST_GAIN)
        self._unsent: list[asyncio.Task[None]] = []

    async def give(self) -> None:
        """Until the client ends the session and has all that was said, or hangs up."""
        try:
            with contextlib.suppress(HungUp):
                while await self._take(await self._connection.receive()):
                    pass
                await asyncio.gather(*self._unsent)
        finally:
            for task in self._unsent:
                task.cancel()

    async def _take(self, frame: str | bytes) -> bool:
        """False once the client has ended the session."""
        message = read_frame(frame)
        if not isinstance(message, bytes | AudioEnd | SessionEnd):
            raise BadInput("Captions take audio, audio_end and session_end", code="UNKNOWN_MESSAGE")
        cues = (
            self._detector.hear(message) if isinstance(message, bytes) else self._detector.flush()
        )
        for cue, utterance in cues:
            if cue is Cue.BEGAN:
                await self._check_token()
            elif cue is Cue.ENDED:
                # Audio that comes faster than it is transcribed waits with the client.
                if len(self._unsent) > _MOST_WAITING:
                    await self._unsent.pop(0)
                sending = self._send(self._detector.began_s, utterance, self._unsent[-1:])
                self._unsent.append(asyncio.create_task(sending))
        return not isinstance(message, SessionEnd)

    async def _send(self, start_s: float, pcm: bytes, after: list[asyncio.Task[None]]) -> None:
        piece = Piece(0, start_s, round(start_s + len(pcm) / 2 / SAMPLE_RATE, 3), silent=False)
        try:
            heard, step = await self._requests.transcribe(pcm)
        except DeckError as error:
            frame: Json = error_frame(error)
        else:
            placed = join([(piece, heard)], piece.end_s, [])
            frame = {"type": "caption", "step": step}
            frame |= placed.model_dump(include={"text", "language", "segments", "gaps"})
        await asyncio.gather(*after)
        await self._connection.send(frame | {"start": piece.start_s, "end": piece.end_s})
