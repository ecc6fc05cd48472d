"""Decoding a stored recording outside the daemon's process, and saying what it lacks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass

from contract.base import Notice
from contract.modules.asr_engine import AsrOptions, Gap
from deck.alfred.intake import Content
from deck.alfred.parsing import ParserSlots, ParserThread
from deck.config.schema import Limits
from media.audio import sandboxed
from media.audio.damage import Cause, Loss
from media.audio.pieces import Piece, Survey
from media.sandbox import Caps

NextPiece = Callable[[], Awaitable[tuple[Piece, bytes] | None]]

# Recordings have more slots than documents, since each takes little memory but may take minutes.
_SLOTS = ParserSlots(per_user=8)
_SPANS_NAMED = 10
_EXPLANATIONS = {
    Cause.DAMAGE: ("DAMAGED_AUDIO", "The file is damaged"),
    Cause.CUT: ("TRUNCATED_AUDIO", "The file is cut short"),
    Cause.UNKNOWN: ("MISSING_AUDIO", "The recorder paused, or the file is damaged"),
}


@dataclass(frozen=True)
class Recording:
    content: Content
    caps: Caps
    survey: Survey
    only_flac: bytes | None
    """The audio of a recording that is a single piece, so that it is not decoded twice."""

    @classmethod
    async def checked(cls, content: Content, limits: Limits, options: AsrOptions) -> "Recording":
        caps = Caps(limits.parse_memory_mb, limits.parse_seconds * (1 + 2 * limits.recording_hours))
        lengths = limits.recording_hours * 3600, limits.piece_seconds
        async with _SLOTS.held_by(content.user_id, content.is_batch):
            with ParserThread() as thread:
                file = thread.opened.enter_context(await content.open())
                found = await thread.run(
                    lambda: sandboxed.survey(file, *lengths, options.track, caps, thread.stop)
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
            encoded = sandboxed.read_pieces(
                file, self.survey.tracks, pieces, self.caps, thread.stop
            )
            thread.opened.callback(encoded.close)
            yield lambda: thread.run(lambda: next(encoded, None))

    def gaps(self) -> list[Gap]:
        return [
            Gap(
                start=each.start_s,
                end=min(each.end_s, self.survey.seconds),
                reason=_EXPLANATIONS[each.cause][1],
            )
            for each in self.survey.losses
            if each.is_gap
        ]

    def notices(self) -> list[Notice]:
        spans: dict[Cause, list[Loss]] = {}
        for loss in self.survey.losses:
            spans.setdefault(loss.cause if loss.is_gap else Cause.UNKNOWN, []).append(loss)
        return [_notice(*each) for each in spans.items()] + [
            Notice(code="UNREAD_TRACK", message=f"Audio track {number} was left out: {reason}")
            for number, reason in self.survey.unread.items()
        ]

    def coverage(self, done: Iterable[Piece]) -> float:
        """The share of the recording's time that lacks nothing, on any track."""
        left = set(self.survey.pieces).difference(done)
        spans = [(each.start_s, each.end_s) for each in left]
        missing_s = reached_s = 0.0
        for start_s, end_s in sorted(spans + [(gap.start, gap.end) for gap in self.gaps()]):
            missing_s += max(0, end_s - max(start_s, reached_s))
            reached_s = max(reached_s, end_s)
        return round(1 - missing_s / self.survey.seconds, 4)


def _notice(cause: Cause, losses: list[Loss]) -> Notice:
    code, reason = _EXPLANATIONS[cause]
    if cause is Cause.CUT:  # not every file says how long it should be
        return Notice(code=code, message=f"{reason}: it ends at {losses[0].start_s:.1f} s")
    listed = ", ".join(f"{each.start_s:.1f}-{each.end_s:.1f} s" for each in losses[:_SPANS_NAMED])
    if others := len(losses[_SPANS_NAMED:]):
        listed += f" and {others} more places"
    return Notice(code=code, message=f"{reason}: no sound could be read at {listed}")
