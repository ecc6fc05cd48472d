"""What a client may send, and the connection that it is sent on."""

from typing import Literal, Protocol

from contract.base import Block, validate
from contract.boundary import check_json, parse_json
from contract.errors import BadInput, DeckError, LimitExceeded
from contract.request import SessionStart
from deck.requests import Json

MAX_FRAME_BYTES = 256 * 1024


class HungUp(Exception):
    """The client has gone."""


class Connection(Protocol):
    async def receive(self) -> str | bytes:
        """Raises HungUp."""

    async def send(self, frame: Json | bytes) -> None:
        """Does nothing once the client has gone."""


class AudioEnd(Block):
    type: Literal["audio_end"]


class Interrupt(Block):
    type: Literal["interrupt"]


class SessionEnd(Block):
    type: Literal["session_end"]
    finish: bool = False


_MESSAGES: dict[str, type[Block]] = {
    "session_start": SessionStart,
    "audio_end": AudioEnd,
    "interrupt": Interrupt,
    "session_end": SessionEnd,
}


def read_frame(frame: str | bytes) -> Block | bytes:
    data = frame.encode() if isinstance(frame, str) else frame
    if len(data) > MAX_FRAME_BYTES:
        raise LimitExceeded(
            f"A frame may hold {MAX_FRAME_BYTES // 1024} KB at most", code="FRAME_TOO_LARGE"
        )
    if isinstance(frame, bytes):
        if len(frame) % 2:
            raise BadInput("An audio frame holds whole 16-bit samples", code="INVALID_AUDIO")
        return frame
    message = parse_json(data)
    check_json(message, "message", named_levels=1)
    kind = message.get("type") if isinstance(message, dict) else None
    if not isinstance(kind, str) or kind not in _MESSAGES:
        raise BadInput(
            f"A message is an object whose type is one of {', '.join(_MESSAGES)}",
            code="UNKNOWN_MESSAGE",
        )
    return validate(_MESSAGES[kind], message)


def error_frame(error: DeckError) -> Json:
    return {"type": "error", "code": error.code, "message": error.message}
