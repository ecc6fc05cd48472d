"""Giving memories and events their vectors, in groups, and moving them to another model."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from datetime import timedelta
from typing import Literal, NamedTuple
from uuid import UUID
from weakref import WeakValueDictionary

from contract.base import Record
from contract.errors import BadInput, CostRefusal, DeckError, LedgerUnavailable, NotFound
from deck.alfred.handling import Handling
from deck.sherpa import chores_table
from deck.sherpa.connections import Connections
from deck.sherpa.identity import Subject
from deck.sherpa.memory import vectors_table
from deck.sherpa.memory.vectors_table import LiveSpace, Role, TextToEmbed
from deck.sherpa.models import Embedded, Models, Space
from ledger.log.leases import LEASE
from ledger.users import User, Users
from media.text.passages import Span, passages

log = logging.getLogger(__name__)

Kind = Literal["embed", "reembed"]

GROUP = 64
TEXTS_PER_CALL = 128
LONGEST_PAUSE_S = 30
SET_ASIDE_FOR = timedelta(hours=1)
_ROLES: dict[Kind, Role] = {"embed": "current", "reembed": "next"}


class Outage(NamedTuple):
    resume_at: float
    pause_s: int
    cause: str


_NO_OUTAGE = Outage(0, 1, "")


class EmbeddingStatus(Record):
    model: str | None
    next_model: str | None
    waiting: int
    set_aside: int
    error: str | None


class Embedder:
    """An `embed` chore gives an item vectors in the current space, and `reembed` in the next."""

    def __init__(self, users: Users, database: Connections, models: Models) -> None:
        self._users = users
        self._database = database
        self._models = models
        self._locks: WeakValueDictionary[tuple[UUID, Kind], asyncio.Lock] = WeakValueDictionary()
        self._outages: dict[Kind, Outage] = {}

    async def work(self, kind: Kind) -> None:
        """Until no chore of that kind is due, or the model fails."""
        while time.monotonic() >= self._outages.get(kind, _NO_OUTAGE).resume_at:
            async with self._database.transaction("all") as transaction:
                user_id = await chores_table.next_user(transaction, kind)
            if user_id is None:
                break
            await self._work_for(await self._users.by_id(user_id), kind)
        if kind == "reembed":
            await self._switch_when_ready()

    async def _work_for(self, user: User, kind: Kind) -> None:
        pause_s = self._outages.get(kind, _NO_OUTAGE).pause_s
        # Groups shrink while they fail, in case the fault lies with one item.
        limit = max(1, GROUP // pause_s**2)
        async with self._lock(user, kind):
            async with self._database.transaction(user.user_id) as transaction:
                chores = await chores_table.claim_group(
                    transaction, user.user_id, kind, LEASE, limit
                )
            try:
                await self._embed(user, kind, chores)
            except DeckError as error:
                if kind not in self._outages:
                    log.warning("Embedding has to wait: %s", error.message)
                pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
                self._outages[kind] = Outage(time.monotonic() + pause_s, pause_s, error.message)
                await self._postpone(user, chores, timedelta(seconds=pause_s))

    async def catch_up(self, subject: Subject, patience_s: float) -> bool:
        """Embed the newest memories ahead of a search. False if some still have no vector."""
        user, give_up, tried = subject.user, time.monotonic() + patience_s, None
        while True:
            async with self._database.transaction(user.user_id) as transaction:
                chores = await chores_table.unembedded(transaction, subject, GROUP)
            if chores is None:
                return True
            if not chores or chores == tried:
                return False
            tried = chores
            try:
                async with asyncio.timeout(give_up - time.monotonic()), self._lock(user, "embed"):
                    await self._embed(user, "embed", chores)
            except (TimeoutError, DeckError):
                return False

    async def change_model(self, owner: User, model: str | None) -> None:
        """Asking again for the same model goes on from where it was."""
        space = (await self._models.embed(owner, ["DECK"], Handling(), model)).space
        async with self._database.transaction("all", limit_s=600) as transaction:
            live = await vectors_table.lock_spaces(transaction)
            others = {role for role, each in live.items() if each.space != space}
            kind: Kind = "reembed" if "current" in others else "embed"
            if "next" in others:
                await vectors_table.drop_next_space(transaction)
            await vectors_table.assign_space(transaction, space, _ROLES[kind])
            await vectors_table.queue_missing(transaction, _ROLES[kind], kind)
        self._outages.clear()

    async def status(self) -> EmbeddingStatus:
        async with self._database.transaction("all") as transaction:
            backlog = await chores_table.embedding_backlog(transaction)
            live = await vectors_table.live_spaces(transaction)
        names = {role: each.space.name for role, each in live.items()}
        outage = self._outages.get("reembed" if "next" in names else "embed")
        return EmbeddingStatus(
            model=names.get("current"),
            next_model=names.get("next"),
            waiting=backlog.waiting,
            set_aside=backlog.set_aside,
            error=outage.cause if outage and backlog.waiting else None,
        )

    def _lock(self, user: User, kind: Kind) -> asyncio.Lock:
        """So that a search and the background never both pay for the same vectors."""
        return self._locks.setdefault((user.user_id, kind), asyncio.Lock())

    async def _switch_when_ready(self) -> None:
        async with self._database.transaction("all", limit_s=600) as transaction:
            live = await vectors_table.lock_spaces(transaction)
            backlog = await chores_table.embedding_backlog(transaction)
            if "next" in live and not backlog.reembedding:
                await vectors_table.promote_next_space(transaction)
                self._outages.clear()

    async def _embed(self, user: User, kind: Kind, chores: list[int]) -> None:
        """Raises when the model is out of reach. An item that it cannot take is set aside."""
        async with self._database.transaction(user.user_id) as transaction:
            live = (await vectors_table.live_spaces(transaction)).get(_ROLES[kind])
            items = await vectors_table.texts_to_embed(
                transaction, chores, live.space_id if live else None
            )
        space = live.space if live else None
        model = space.name if space else None
        groups = defaultdict(list)
        for item in items:
            if item.kind == kind:
                groups[item.sensitivity, item.mode].append(item)
        for group in groups.values():
            if self._models.may_embed(user, group[0].handling, model):
                await self._embed_group(user, kind, group, space)
            elif self._models.may_embed(user, Handling(), model):
                await self._postpone(user, _ids(group), SET_ASIDE_FOR, "POLICY_REFUSED")
            else:
                raise self._models.no_embedder(user, model)

    async def _embed_group(
        self, user: User, kind: Kind, items: list[TextToEmbed], space: Space | None
    ) -> None:
        """All the items have the same handling."""
        cuts = await asyncio.to_thread(lambda: [_spans(item) for item in items])
        parts = [(item, span) for item, spans in zip(items, cuts, strict=True) for span in spans]
        if not parts and space:
            await self._save(user, kind, [], Embedded(space, []), _ids(items))
        try:
            if len(items) > 1 and len(parts) > TEXTS_PER_CALL:
                return await self._embed_halves(user, kind, items, space)
            for first in range(0, len(parts), TEXTS_PER_CALL):
                call = parts[first : first + TEXTS_PER_CALL]
                texts = [span.of(item.text) for item, span in call]
                embedded = await self._models.embed(user, texts, items[0].handling, space)
                if space is None:
                    await self.adopt(embedded.space)
                space, last = embedded.space, first + len(call) == len(parts)
                if not await self._save(user, kind, call, embedded, _ids(items) if last else []):
                    return None
        except NotFound:
            raise
        except CostRefusal as error:
            # One user's spent budget must not delay other users' vectors. It does pause a change
            # of model, which has to cover everyone.
            if kind == "reembed":
                raise
            await self._postpone(user, _ids(items), timedelta(minutes=5), error.code)
        except BadInput as error:
            if len(items) > 1:
                return await self._embed_halves(user, kind, items, space)
            await self._postpone(user, _ids(items), SET_ASIDE_FOR, error.code)
        return None

    async def _embed_halves(
        self, user: User, kind: Kind, items: list[TextToEmbed], space: Space | None
    ) -> None:
        for half in (items[: len(items) // 2], items[len(items) // 2 :]):
            await self._embed_group(user, kind, half, space)

    async def _save(
        self,
        user: User,
        kind: Kind,
        parts: list[tuple[TextToEmbed, Span]],
        embedded: Embedded,
        finished: list[int],
    ) -> bool:
        """False if the model was changed meanwhile, which leaves the chores to be done again."""
        self._outages.pop(kind, None)
        async with self._database.transaction(user.user_id, limit_s=120) as transaction:
            live = await vectors_table.lock_spaces(transaction, shared=True)
            target = live.get(_ROLES[kind])
            if target is None or target.space != embedded.space:
                return False
            await vectors_table.save(
                transaction, user.user_id, target.space_id, parts, embedded.vectors
            )
            if kind == "embed" and "next" in live:
                await chores_table.hand_to_next_space(transaction, finished)
            else:
                await chores_table.finish(transaction, finished)
        return True

    async def adopt(self, space: Space) -> dict[Role, LiveSpace]:
        """The first model that answers is the current one, until the owner changes it."""
        async with self._database.transaction("all") as transaction:
            if not await vectors_table.lock_spaces(transaction):
                await vectors_table.assign_space(transaction, space, "current")
            return await vectors_table.live_spaces(transaction)

    async def _postpone(
        self, user: User, chores: list[int], delay: timedelta, set_aside: str | None = None
    ) -> None:
        # If this fails, the chores fall due again when their lease runs out.
        with contextlib.suppress(LedgerUnavailable):
            async with self._database.transaction(user.user_id) as transaction:
                await chores_table.postpone(transaction, chores, delay, set_aside)


def _ids(items: list[TextToEmbed]) -> list[int]:
    return [each.chore_id for each in items]


def _spans(item: TextToEmbed) -> list[Span]:
    """Those with no vector yet: an edit keeps the vectors of the passages that it leaves alone."""
    spans = passages(item.text) if item.memory_id else [Span(0, len(item.text))]
    return [span for span in spans if span.start not in item.embedded]
