"""Decoding a stored recording outside the daemon's process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from deck.alfred.intake import Content
from deck.alfred.parsing import ParserSlots, ParserThread
from deck.config.schema import Limits
from media.audio import sandboxed
from media.audio.pieces import Piece, Survey
from media.sandbox import Caps

NextPiece = Callable[[], Awaitable[tuple[Piece, bytes] | None]]

# Recordings have more slots than documents, since each takes little memory but may take minutes.
_SLOTS = ParserSlots(per_user=8)


@dataclass(frozen=True)
class Recording:
    content: Content
    caps: Caps
    survey: Survey
    only_flac: bytes | None
    """The audio of a recording that is a single piece, so that it is not decoded twice."""

    @classmethod
    async def checked(cls, content: Content, limits: Limits) -> "Recording":
        caps = Caps(limits.parse_memory_mb, limits.parse_seconds * (1 + 2 * limits.recording_hours))
        lengths = limits.recording_hours * 3600, limits.piece_seconds
        async with _SLOTS.held_by(content.user_id, content.is_batch):
            with ParserThread() as thread:
                file = thread.opened.enter_context(await content.open())
                found = await thread.run(
                    lambda: sandboxed.survey(file, *lengths, caps, thread.stop)
                )
        return cls(content, caps, *found)

    @contextlib.asynccontextmanager
    async def reading(self, pieces: list[Piece]) -> AsyncIterator[NextPiece]:
        """Gives a function that yields the next piece with its FLAC, and None after the last.

        It takes no slot, since it mostly waits for the targets.
        """
        if self.only_flac:
            ready = iter([(piece, self.only_flac) for piece in pieces])
            yield lambda: asyncio.sleep(0, next(ready, None))
            return
        with ParserThread() as thread:
            file = thread.opened.enter_context(await self.content.open())
            encoded = sandboxed.read_pieces(file, pieces, self.caps, thread.stop)
            thread.opened.callback(encoded.close)
            yield lambda: thread.run(lambda: next(encoded, None))
