"""A session from its first frame to its last."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from uuid import uuid4

from contract.errors import BadInput, DeckError
from contract.modules import tts_engine
from contract.modules.asr_engine import ASR
from contract.request import SessionStart
from deck.penny import listening
from deck.penny.captions import Captions
from deck.penny.conversation import Conversation
from deck.penny.frames import Connection, error_frame, read_frame
from deck.penny.memory import Memory
from deck.penny.requests import Requests
from deck.penny.stages import Stages
from deck.sherpa.events.sessions import idle_limit
from deck.sherpa.sherpa import Sherpa
from ledger.users import User
from providers.base import Report

CheckToken = Callable[[], Awaitable[object]]
Session = Callable[[Sherpa, User, SessionStart, Connection, CheckToken], Awaitable[None]]

_START_WITHIN_S = 30


async def converse(
    sherpa: Sherpa, user: User, start: SessionStart, connection: Connection, check_token: CheckToken
) -> None:
    """Raises the DeckError that kept the session from starting, or from being remembered."""
    stages = Stages(sherpa.alfred, user, start)
    detector = listening.UtteranceDetector(start.pause_ms, sherpa.config.limits.utterance_seconds)
    memory = Memory(sherpa, stages, connection)
    stages.session_id = await memory.open()
    try:
        await _warm(partial(stages.warm_all, memory.has_memories), connection)
        await connection.send(
            {
                "type": "session_started",
                "session_id": stages.session_id,
                "input_sample_rate": listening.SAMPLE_RATE,
                "output_sample_rate": tts_engine.SAMPLE_RATE,
            }
        )
        conversation = Conversation(connection, detector, stages, memory, check_token)
        await conversation.hold(idle_limit(sherpa).total_seconds())
    except DeckError as error:
        await connection.send(error_frame(error))
    await connection.send({"type": "session_ended", **await memory.close()})


async def caption(
    sherpa: Sherpa, user: User, start: SessionStart, connection: Connection, check_token: CheckToken
) -> None:
    """Only listen. It follows the policy of any other transcription, and remembers nothing."""
    requests = Requests(sherpa.alfred, user, start, (ASR,), service=None)
    requests.session_id = uuid4()
    captions = Captions(connection, requests, start.pause_ms, check_token)
    await _warm(requests.warm, connection)
    await connection.send(
        {
            "type": "session_started",
            "session_id": requests.session_id,
            "input_sample_rate": listening.SAMPLE_RATE,
        }
    )
    await captions.give()
    await connection.send({"type": "session_ended"})


async def opening(connection: Connection) -> SessionStart:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_START_WITHIN_S):
            if isinstance(message := read_frame(await connection.receive()), SessionStart):
                return message
    raise BadInput(
        f"The first frame must be session_start, within {_START_WITHIN_S} s", code="NOT_STARTED"
    )


async def _warm(
    warm: Callable[[Report], Coroutine[None, None, None]], connection: Connection
) -> None:
    notes: asyncio.Queue[str | None] = asyncio.Queue()
    warming = asyncio.create_task(warm(notes.put_nowait))
    warming.add_done_callback(lambda _: notes.put_nowait(None))
    try:
        while (note := await notes.get()) is not None:
            await connection.send({"type": "progress", "note": note})
    finally:
        warming.cancel()
    warming.result()
