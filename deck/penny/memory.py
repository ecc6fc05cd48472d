"""A conversation as a Sherpa session: what it recalls, and what it leaves behind."""

import asyncio
from uuid import UUID

from contract.base import Mode, Sensitivity
from contract.errors import DeckError
from contract.request import Dataset
from deck.alfred.handling import owners_mode
from deck.alfred.requests import Json
from deck.penny.frames import Line, error_frame
from deck.penny.stages import Stages
from deck.sherpa import inputs
from deck.sherpa.care import Care
from deck.sherpa.events import record, sessions, timeline
from deck.sherpa.identity import Subject
from deck.sherpa.memory import memories
from deck.sherpa.memory.search import search
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import standing

_RECALLED = 3
_CONSIDERED = 12
_SEARCH_PATIENCE_S = 2
_HISTORY_CHARACTERS = 8000
_EVENT_TYPES = {"user": "user_message_submitted", "assistant": "sherpa_response_generated"}
_LEVELS = ("engagement_level", "readiness_level", "risk_level")


class Memory:
    def __init__(self, sherpa: Sherpa, stages: Stages, line: Line) -> None:
        self.history: list[Json] = []
        """The latest messages. The two sides take turns, and the user goes first."""
        self._state: list[Dataset] = []
        self.has_memories = False
        self._sherpa = sherpa
        self._stages = stages
        self._line = line
        self._subject = Subject(stages.user)
        self._care = stages.care()
        self._session_id: UUID | None = None
        self._in_order = asyncio.Lock()
        self._writes: set[asyncio.Task[None]] = set()

    async def open(self) -> UUID | None:
        """None for a SECRET conversation, which neither recalls nor is remembered."""
        if self._care.sensitivity is not Sensitivity.SECRET:
            body = inputs.SessionStart(
                sherpa_id="penny", metadata={"spoken": True}, **vars(self._care)
            )
            started = await sessions.start(self._sherpa, self._subject, body)
            self._session_id = started["session_id"]
            await self.refresh()
        return self._session_id

    async def refresh(self) -> None:
        """While the user speaks, so that the answer does not wait for it."""
        self._care = Care.strictest([self._care, self._stages.care()])
        if self._session_id:
            page = inputs.MemoryPage(limit=1)
            found = await memories.recent(self._sherpa, self._subject, page)
            self.has_memories, self._state = bool(found["memories"]), await self._read_state()

    def history_after(self, role: str, text: str) -> list[Json]:
        history = list(self.history)
        if history and history[-1]["role"] == role:
            text = f"{history.pop()['content']} {text}"
        history.append({"role": role, "content": text[-_HISTORY_CHARACTERS:]})
        while history[2:] and sum(len(each["content"]) for each in history) > _HISTORY_CHARACTERS:
            del history[:2]
        return history

    def add(self, role: str, text: str) -> None:
        """The event is written meanwhile, so that the turn does not wait for it."""
        self.history = self.history_after(role, text)
        if self._session_id:
            write = asyncio.create_task(self._record(_EVENT_TYPES[role], text))
            self._writes.add(write)
            write.add_done_callback(self._writes.discard)

    async def _record(self, event_type: str, text: str) -> None:
        async with self._in_order:
            try:
                event = inputs.NewEvent(
                    session_id=self._session_id,
                    event_type=event_type,
                    payload={"message": text},
                    **vars(self._care),
                )
                await record.capture(self._sherpa, self._subject, event)
            except DeckError as error:
                await self._line.send(error_frame(error))

    async def _read_state(self) -> list[Dataset]:
        found = await standing(self._sherpa, self._subject)
        columns = found.columns()
        names = [*_LEVELS, *(("current_stage", "progress_score") if found.playbook else ())]
        state = {name: columns[name] for name in names}
        if found.facts.goal:
            asked = inputs.Timeline(event_type=["user_goal_declared"], limit=1)
            for goal in await timeline.page(self._sherpa.database, self._subject, asked):
                if self._is_cleared(goal):
                    state["active_goal"] = goal["payload"]["goal_text"]
        return [Dataset(codigo="user's state", tipo="context", contenido=state)]

    @property
    def opening(self) -> list[Dataset]:
        """How `background` begins, whatever is said."""
        return self._with_passages(["…"] if self.has_memories else [])

    async def background(self, said: str) -> list[Dataset]:
        """The user's state, and the passages that bear most on their latest words."""
        if not self.has_memories:
            return self._state
        words = said[-inputs.QUERY_CHARACTERS // 2 :]
        asked = inputs.Query(query=words, limit=_CONSIDERED, **vars(self._care))
        found = await search(self._sherpa, self._subject, asked, _SEARCH_PATIENCE_S)
        cleared = [each["passage"] for each in found["memories"] if self._is_cleared(each)]
        # In a fixed order, so that the same passages make the same prompt, which is read once.
        return self._with_passages(sorted(cleared[:_RECALLED]))

    def _with_passages(self, passages: list[str]) -> list[Dataset]:
        recalled = Dataset(codigo="memories", tipo="knowledge", contenido="\n".join(passages))
        return [*self._state, recalled] if passages else self._state

    def _is_cleared(self, row: Json) -> bool:
        """An answer may repeat it, and goes wherever the rest of the conversation may."""
        care, clearance = Care.of(row), self._stages.clearance
        # What did not come from a conversation was entrusted to `grace`.
        spoken = row.get("source", {}).get("spoken")
        modes = [care.mode, None if spoken else owners_mode(self._sherpa.config, "grace")]
        return care.sensitivity.rank <= clearance.sensitivity.rank and (
            Mode.SELF_HOSTED not in modes or clearance.mode is Mode.SELF_HOSTED
        )

    async def close(self) -> Json:
        await asyncio.gather(*self._writes)
        if self._session_id is None:
            return {"memory_id": None, "summary": None}
        body = inputs.SessionEnd(session_id=self._session_id)
        ended = await sessions.end(self._sherpa, self._subject, body)
        return {name: ended[name] for name in ("memory_id", "summary")}
