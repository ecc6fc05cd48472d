"""A conversation as a Sherpa session: what it recalls, and what it leaves behind."""

import asyncio
from uuid import UUID

from contract.base import Mode, Sensitivity
from contract.errors import DeckError
from contract.request import Dataset
from deck.alfred.handling import owners_mode
from deck.penny.frames import Connection, error_frame
from deck.penny.stages import Stages
from deck.requests import Json
from deck.sherpa import inputs
from deck.sherpa.events import events_table, record, sessions
from deck.sherpa.handling import Labelled, labels, strictest
from deck.sherpa.identity import Subject
from deck.sherpa.memory import memories
from deck.sherpa.memory.search import search
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import snapshot

_RECALLED = 3
_CONSIDERED = 12
_SEARCH_PATIENCE_S = 2
_HISTORY_CHARACTERS = 8000
_EVENT_TYPES = {"user": "user_message_submitted", "assistant": "sherpa_response_generated"}
_LEVELS = ("engagement_level", "readiness_level", "risk_level")


class Memory:
    def __init__(self, sherpa: Sherpa, stages: Stages, connection: Connection) -> None:
        self.history: list[Json] = []
        """The latest messages. The two sides take turns, and the user goes first."""
        self._state: list[Dataset] = []
        self.has_memories = False
        self._sherpa = sherpa
        self._stages = stages
        self._connection = connection
        self._subject = Subject(stages.user)
        self._handling = stages.handling()
        self._session_id: UUID | None = None
        self._in_order = asyncio.Lock()
        self._writes: set[asyncio.Task[None]] = set()

    async def open(self) -> UUID | None:
        """None for a SECRET conversation, which neither recalls nor is remembered."""
        if self._handling.sensitivity is not Sensitivity.SECRET:
            body = inputs.NewSession(
                sherpa_id="penny", metadata={"spoken": True}, **labels(self._handling)
            )
            started = await sessions.start(self._sherpa, self._subject, body)
            self._session_id = started.session_id
            await self.refresh()
        return self._session_id

    async def refresh(self) -> None:
        """Read the user's state again. Called while they speak, so the answer need not wait."""
        self._handling = strictest([self._handling, self._stages.handling()])
        if self._session_id:
            page = inputs.MemoryPage(limit=1)
            found = await memories.recent(self._sherpa, self._subject, page)
            self.has_memories, self._state = bool(found.memories), await self._read_state()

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
                    **labels(self._handling),
                )
                await record.capture(self._sherpa, self._subject, event)
            except DeckError as error:
                await self._connection.send(error_frame(error))

    async def _read_state(self) -> list[Dataset]:
        found = await snapshot(self._sherpa, self._subject)
        names = [*_LEVELS, *(("current_stage", "progress_score") if found.playbook else ())]
        columns = found.state.model_dump()
        state = {name: columns[name] for name in names}
        if found.facts.goal:
            asked = inputs.Timeline(event_type=["user_goal_declared"], limit=1)
            async with self._sherpa.database.transaction(self._subject.user_id) as transaction:
                (goal,) = await events_table.page(transaction, self._subject, asked)
            if self._may_use(goal):
                state["active_goal"] = goal.payload.get("goal_text")
        return [Dataset(codigo="user's state", tipo="context", contenido=state)]

    @property
    def opening(self) -> list[Dataset]:
        """The start of what `background` will return, which a worker can cache in advance."""
        return self._with_passages(["…"] if self.has_memories else [])

    async def background(self, said: str) -> list[Dataset]:
        """The user's state, and the passages that bear most on their latest words."""
        if not self.has_memories:
            return self._state
        words = said[-inputs.QUERY_CHARACTERS // 2 :]
        asked = inputs.Query(query=words, limit=_CONSIDERED, **labels(self._handling))
        found = await search(self._sherpa, self._subject, asked, _SEARCH_PATIENCE_S, pinpointed=0)
        cleared = [
            each.passage for each in found.memories if self._may_use(each, "spoken" in each.source)
        ]
        # In a fixed order, so that the same passages make a prompt that the model has cached.
        return self._with_passages(sorted(cleared[:_RECALLED]))

    def _with_passages(self, passages: list[str]) -> list[Dataset]:
        recalled = Dataset(codigo="memories", tipo="knowledge", contenido="\n".join(passages))
        return [*self._state, recalled] if passages else self._state

    def _may_use(self, row: Labelled, spoken: bool = False) -> bool:
        """Whether it may enter the prompt, and so go wherever the conversation's requests go."""
        clearance = self._stages.clearance
        # What did not come from a conversation was stored under the `grace` policy.
        modes = [row.mode, None if spoken else owners_mode(self._sherpa.config, "grace")]
        return row.sensitivity.rank <= clearance.sensitivity.rank and (
            Mode.SELF_HOSTED not in modes or clearance.self_hosted_only
        )

    async def close(self) -> Json:
        await asyncio.gather(*self._writes)
        if self._session_id is None:
            return {"memory_id": None, "summary": None}
        body = inputs.SessionEnd(session_id=self._session_id)
        ended = await sessions.end(self._sherpa, self._subject, body)
        return {"memory_id": ended.memory_id, "summary": ended.summary}
