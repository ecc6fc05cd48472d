"""Giving memories and events their vectors, in groups, and moving them to another model."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from datetime import timedelta
from typing import Any, Literal, NamedTuple
from uuid import UUID
from weakref import WeakValueDictionary

from contract.base import Sensitivity
from contract.errors import BadInput, CostRefusal, DeckError, LedgerUnavailable, NotFound
from deck.sherpa.care import Care
from deck.sherpa.connections import Connections
from deck.sherpa.models import Embedded, Models, Space
from ledger.db.database import Row, Transaction
from ledger.log.leases import LEASE
from ledger.users import User, Users
from media.text.passages import Span, passages

log = logging.getLogger(__name__)

Kind = Literal["embed", "reembed"]

GROUP = 64
TEXTS_PER_CALL = 128
LONGEST_PAUSE_S = 30
SET_ASIDE_FOR = timedelta(hours=1)
_ROLES: dict[Kind, str] = {"embed": "current", "reembed": "next"}


class Outage(NamedTuple):
    resume_at: float
    pause_s: int
    cause: str


_NO_OUTAGE = Outage(0, 1, "")


def space_of(row: Row) -> Space:
    return Space(row["name"], row["dimensions"])


async def live_spaces(transaction: Transaction) -> dict[str, Row]:
    return {row["role"]: row for row in await transaction.all("live_spaces")}


class Embedder:
    """An `embed` chore gives an item vectors in the current space, and `reembed` in the next."""

    def __init__(self, users: Users, database: Connections, models: Models) -> None:
        self._users = users
        self._database = database
        self._models = models
        self._turns: WeakValueDictionary[tuple[UUID, Kind], asyncio.Lock] = WeakValueDictionary()
        self._outages: dict[Kind, Outage] = {}

    async def work(self, kind: Kind) -> None:
        """Until none is due, or the model fails."""
        while time.monotonic() >= self._outages.get(kind, _NO_OUTAGE).resume_at and (
            row := await self._database.first("all", "user_with_chores", kind=kind)
        ):
            user = await self._users.by_id(row["user_id"])
            pause_s = self._outages.get(kind, _NO_OUTAGE).pause_s
            # Groups shrink while they fail, in case the fault lies with one item.
            claim = {"kind": kind, "lease": LEASE, "limit": max(1, GROUP // pause_s**2)}
            async with self._turn(user, kind):
                chores = await self._database.all(
                    user.user_id, "claim_chores_of_user", user_id=user.user_id, **claim
                )
                try:
                    await self._embed(user, kind, chores)
                except DeckError as error:
                    if kind not in self._outages:
                        log.warning("Embedding has to wait: %s", error.message)
                    pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
                    self._outages[kind] = Outage(time.monotonic() + pause_s, pause_s, error.message)
                    await self._put_off(user, chores, timedelta(seconds=pause_s))
        if kind == "reembed":
            await self._switch_when_ready()

    async def catch_up(self, user: User, product: object, patience_s: float) -> bool:
        """Embed a shelf's newest memories ahead of a search. False if some have no vector yet."""
        give_up, tried = time.monotonic() + patience_s, None
        shelf = {"user_id": user.user_id, "product": product, "limit": GROUP}
        while chores := await self._database.all(user.user_id, "unembedded_memories", **shelf):
            chores = [each for each in chores if not each["set_aside"]]
            if not chores or chores == tried:
                return False
            tried = chores
            try:
                async with asyncio.timeout(give_up - time.monotonic()), self._turn(user, "embed"):
                    await self._embed(user, "embed", chores)
            except (TimeoutError, DeckError):
                return False
        return True

    async def change_model(self, owner: User, model: str | None) -> None:
        """Asking again for the same model goes on from where it was."""
        space = (await self._models.embed(owner, ["DECK"], Care(Sensitivity.LOW), model)).space
        async with self._database.transaction("all", limit_s=600) as transaction:
            await transaction.run("lock_spaces")
            live = {role: space_of(row) for role, row in (await live_spaces(transaction)).items()}
            kind: Kind = "embed" if live.get("current", space) == space else "reembed"
            if live.get("next", space) != space:
                await transaction.run("drop_reembedding")
                await transaction.run("retire_space", role="next")
            await transaction.run("assign_space", **vars(space), role=_ROLES[kind])
            await transaction.run("queue_reembedding", kind=kind, role=_ROLES[kind])
        self._outages.clear()

    async def status(self) -> dict[str, Any]:
        async with self._database.transaction("all") as transaction:
            backlog = await transaction.one("embedding_backlog")
            names = {role: row["name"] for role, row in (await live_spaces(transaction)).items()}
        outage = self._outages.get("reembed" if "next" in names else "embed")
        return {
            "model": names.get("current"),
            "next_model": names.get("next"),
            "waiting": backlog["waiting"],
            "set_aside": backlog["set_aside"],
            "error": outage.cause if outage and backlog["waiting"] else None,
        }

    def _turn(self, user: User, kind: Kind) -> asyncio.Lock:
        """So that a search and the background never pay for the same vectors."""
        return self._turns.setdefault((user.user_id, kind), asyncio.Lock())

    async def _switch_when_ready(self) -> None:
        async with self._database.transaction("all", limit_s=600) as transaction:
            await transaction.run("lock_spaces")
            backlog = await transaction.one("embedding_backlog")
            if "next" in await live_spaces(transaction) and not backlog["reembedding"]:
                await transaction.run("retire_space", role="current")
                await transaction.run("promote_space")
                self._outages.clear()

    async def _embed(self, user: User, kind: Kind, chores: list[Row]) -> None:
        """Raises when the model is out of reach. An item that it cannot take is set aside."""
        async with self._database.transaction(user.user_id) as transaction:
            row = (await live_spaces(transaction)).get(_ROLES[kind])
            items = await transaction.all("texts_to_embed", chore_ids=_ids(chores))
        space = space_of(row) if row else None
        model = space.name if space else None
        groups = defaultdict(list)
        for item in items:
            if item["kind"] == kind:
                groups[Care.of(item)].append(item)
        for care, group in groups.items():
            if self._models.may_embed(user, care, model):
                await self._embed_group(user, kind, group, care, space)
            elif self._models.may_embed(user, Care(Sensitivity.LOW), model):
                await self._put_off(user, group, SET_ASIDE_FOR, "POLICY_REFUSED")
            else:
                raise self._models.no_embedder(user, model)

    async def _embed_group(
        self, user: User, kind: Kind, items: list[Row], care: Care, space: Space | None
    ) -> None:
        cuts = await asyncio.to_thread(lambda: [_spans(item) for item in items])
        parts = [(item, span) for item, spans in zip(items, cuts, strict=True) for span in spans]
        try:
            if len(items) > 1 and len(parts) > TEXTS_PER_CALL:
                return await self._embed_halves(user, kind, items, care, space)
            for first in range(0, len(parts), TEXTS_PER_CALL):
                call = parts[first : first + TEXTS_PER_CALL]
                texts = [span.of(item["text"]) for item, span in call]
                embedded = await self._models.embed(user, texts, care, space)
                if space is None:
                    await self.adopt(embedded.space)
                space, last = embedded.space, first + len(call) == len(parts)
                if not await self._save(user, kind, call, embedded, _ids(items) if last else []):
                    return None
        except NotFound:
            raise
        except CostRefusal as error:
            # One user's spent budget holds up no other's writes, but it does a change of model.
            if kind == "reembed":
                raise
            await self._put_off(user, items, timedelta(minutes=5), error.code)
        except BadInput as error:
            if len(items) > 1:
                return await self._embed_halves(user, kind, items, care, space)
            await self._put_off(user, items, SET_ASIDE_FOR, error.code)
        return None

    async def _embed_halves(
        self, user: User, kind: Kind, items: list[Row], care: Care, space: Space | None
    ) -> None:
        for half in (items[: len(items) // 2], items[len(items) // 2 :]):
            await self._embed_group(user, kind, half, care, space)

    async def _save(
        self,
        user: User,
        kind: Kind,
        parts: list[tuple[Row, Span]],
        embedded: Embedded,
        finished: list[int],
    ) -> bool:
        """False if the model was changed meanwhile, which leaves the chores to be done again."""
        self._outages.pop(kind, None)
        async with self._database.transaction(user.user_id, limit_s=120) as transaction:
            await transaction.run("hold_spaces")
            live = await live_spaces(transaction)
            row = live.get(_ROLES[kind])
            if row is None or space_of(row) != embedded.space:
                return False
            memory_ids = list({item["memory_id"] for item, _ in parts} - {None})
            await transaction.run("hold_memories", user_id=user.user_id, memory_ids=memory_ids)
            await transaction.run(
                "save_vectors",
                space_id=row["space_id"],
                chore_ids=[item["chore_id"] for item, _ in parts],
                starts=[span.start for _, span in parts],
                ends=[span.end for _, span in parts],
                vectors=embedded.vectors,
            )
            goes_on = kind == "embed" and "next" in live
            query = "hand_chores_to_next_space" if goes_on else "finish_chores"
            await transaction.run(query, chore_ids=finished)
        return True

    async def adopt(self, space: Space) -> dict[str, Row]:
        """The first model that answers is the current one, until the owner changes it."""
        async with self._database.transaction("all") as transaction:
            await transaction.run("lock_spaces")
            if not await live_spaces(transaction):
                await transaction.run("assign_space", **vars(space), role="current")
            return await live_spaces(transaction)

    async def _put_off(
        self, user: User, chores: list[Row], delay: timedelta, set_aside: str | None = None
    ) -> None:
        # Otherwise their lease runs out.
        with contextlib.suppress(LedgerUnavailable):
            async with self._database.transaction(user.user_id) as transaction:
                terms = {"chore_ids": _ids(chores), "delay": delay, "set_aside": set_aside}
                await transaction.run("put_off_chores", **terms)


def _ids(chores: list[Row]) -> list[int]:
    return [each["chore_id"] for each in chores]


def _spans(item: Row) -> list[Span]:
    return passages(item["text"]) if item["memory_id"] else [Span(0, len(item["text"]))]
