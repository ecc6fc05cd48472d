"""Taking turns: who speaks, who is cut short, and what was said."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable

from contract.errors import BadInput, DeckError, LimitExceeded
from deck.penny.frames import (
    AudioEnd,
    Connection,
    HungUp,
    Interrupt,
    SessionEnd,
    error_frame,
    read_frame,
)
from deck.penny.listening import Cue, UtteranceDetector
from deck.penny.memory import Memory
from deck.penny.stages import Stages
from deck.penny.turn import Turn
from deck.requests import Json

log = logging.getLogger(__name__)

_MOST_UNCOMMITTED = 4


class Conversation:
    def __init__(
        self,
        connection: Connection,
        detector: UtteranceDetector,
        stages: Stages,
        memory: Memory,
        check_token: Callable[[], Awaitable[object]],
    ) -> None:
        self._connection = connection
        self._detector = detector
        self._stages = stages
        self._memory = memory
        self._check_token = check_token
        self._turns = 0
        self._early: Turn | None = None
        """A turn started during a pause. It is dropped if the user goes on speaking."""
        self._turn: Turn | None = None
        self._answering: asyncio.Task[None] | None = None
        self._commits: set[asyncio.Task[None]] = set()
        self._finishing = asyncio.Event()

    async def hold(self, idle_s: float) -> None:
        """Until the session ends. Words that were said by then are kept, however it ends."""
        try:
            with contextlib.suppress(HungUp):
                await self._listen(idle_s)
            await self._follow(self._detector.flush())
        except TimeoutError:
            raise LimitExceeded(
                "Nothing was said for too long (sherpa.session_idle_minutes)", code="SESSION_IDLE"
            ) from None
        finally:
            self._stages.stop_reading_ahead()
            self._drop_early()
            await self._interrupt()
            await asyncio.gather(*self._commits)

    async def _listen(self, idle_s: float) -> None:
        async with asyncio.timeout(idle_s) as idle:
            turns = 0
            while await self._take(await self._connection.receive()):
                if self._turns > turns:
                    turns = self._turns
                    idle.reschedule(asyncio.get_running_loop().time() + idle_s)

    async def _take(self, frame: str | bytes) -> bool:
        """False once the client has ended the session."""
        try:
            message = read_frame(frame)
        except BadInput as error:
            await self._connection.send(error_frame(error))
            return True
        match message:
            case bytes():
                await self._follow(self._detector.hear(message))
            case AudioEnd():
                await self._follow(self._detector.flush())
            case Interrupt():
                await self._interrupt()
            case SessionEnd(finish=finish):
                if finish:
                    await self._finish()
                return False
            case _:
                again = BadInput("The session has already started", code="ALREADY_STARTED")
                await self._connection.send(error_frame(again))
        return True

    async def _follow(self, cues: Iterable[tuple[Cue, bytes]]) -> None:
        for cue, utterance in cues:
            if cue is Cue.BEGAN:
                await self._interrupt()
                await self._check_token()
                await self._connection.send({"type": "speech_started"})
                self._stages.follow_policy()
                await self._memory.refresh()
                self._stages.read_ahead(self._memory.opening)
            elif cue is Cue.PAUSED:
                self._early = self._new_turn(utterance)
            elif cue is Cue.RESUMED:
                self._drop_early()
            else:
                await self._begin_turn(utterance)

    def _new_turn(self, utterance: bytes) -> Turn:
        number = self._turns + 1
        return Turn(number, utterance, self._commits, self._connection, self._stages, self._memory)

    def _drop_early(self) -> None:
        if self._early:
            self._early.drop()
            self._early = None

    async def _begin_turn(self, utterance: bytes) -> None:
        if len(self._commits) >= _MOST_UNCOMMITTED:
            await asyncio.wait(self._commits, return_when=asyncio.FIRST_COMPLETED)
        await self._connection.send({"type": "speech_ended", "turn": self._turns + 1})
        self._turn = turn = self._early or self._new_turn(utterance)
        self._early, self._turns = None, turn.number
        committing = asyncio.create_task(turn.commit())
        self._commits.add(committing)
        committing.add_done_callback(self._commits.discard)
        self._answering = asyncio.create_task(self._take_turn(turn, committing))

    async def _take_turn(self, turn: Turn, committing: asyncio.Task[None]) -> None:
        try:
            await asyncio.shield(committing)
            status = await turn.responding
        except Exception as raised:
            if isinstance(raised, DeckError):
                error = raised
            else:
                log.exception("A turn met a fault in DECK")
                error = DeckError("DECK met an internal fault; its log has the place")
            status = "failed"
            await self._connection.send(error_frame(error) | {"turn": turn.number})
        await turn.answer.played(self._finishing)
        await self._connection.send(self._end_turn(turn, status, math.inf))

    def _end_turn(self, turn: Turn, status: str, heard_until: float) -> Json:
        self._turn = None
        if text := turn.answer.heard_by(heard_until):
            self._memory.add("assistant", text)
        outcome = {"status": status, "text": text, "steps": turn.answer.steps}
        return {"type": "turn_ended", "turn": turn.number, **outcome}

    async def _interrupt(self) -> None:
        if (turn := self._turn) and self._answering:
            tasks = [self._answering, turn.responding]
            for task in tasks:
                task.cancel()
            await self._connection.send(self._end_turn(turn, "interrupted", time.monotonic()))
            await asyncio.wait(tasks)

    async def _finish(self) -> None:
        """Answer what has been said, unless the client hangs up first."""
        self._finishing.set()
        await self._follow(self._detector.flush())
        if self._answering:
            hang_up = asyncio.create_task(self._until_hang_up())
            try:
                await asyncio.wait([self._answering, hang_up], return_when=asyncio.FIRST_COMPLETED)
            finally:
                hang_up.cancel()

    async def _until_hang_up(self) -> None:
        with contextlib.suppress(HungUp):
            while True:
                await self._connection.receive()
