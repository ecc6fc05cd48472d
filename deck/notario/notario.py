"""What the doors and the periodic round ask of SENTINEL and NOTARIO."""

import asyncio
import logging
from base64 import b64encode
from uuid import UUID

from procrastinate import App

from contract.errors import BadInput, DeckError, NotFound
from deck.admin import erasure
from deck.alfred.alfred import Alfred
from deck.home import Home
from deck.notario import checkpoints, damage, inspecting
from deck.notario.anchoring import anchor
from deck.notario.checkpoints import BrokenSeal
from deck.notario.key_store import KeyStore
from deck.notario.proofs import Proof
from deck.notario.proving import prove
from deck.notario.sealing import seal
from deck.notario.verifying import verify
from deck.sentinel import light
from deck.sentinel.deep import Deep
from ledger.db.database import Row
from ledger.log import history
from ledger.store import integrity
from ledger.users import User

log = logging.getLogger(__name__)

QUEUE = "audits"


class Notario:
    def __init__(self, alfred: Alfred, home: Home) -> None:
        self._home = home
        self._services = alfred.services
        self._ledger = alfred.services.ledger
        self._database = self._ledger.database
        self._deep = Deep(alfred)

    def schedule(self, app: App) -> None:
        """Procrastinate makes up for the last tick at start, if no DECK was there to take it."""
        task = app.task(name="audit", queue=QUEUE, queueing_lock="audit")(self.round)
        app.periodic(cron="*/5 * * * *")(task)

    async def round(self, timestamp: int = 0) -> None:
        """Every five minutes. Sampled reviews and anchors are due once an hour."""
        if found := (await light.audit(self._ledger))["findings"]:
            log.warning("The audit has new findings (%d). `deck audit` lists them.", found)
        hourly = await self._database.first("all", "begin_hourly_round") is not None
        try:
            await self._seal_and_check_a_part()
            await erasure.finish_interrupted(self._ledger, KeyStore(self._home))
            for warning in await self._anchor() if hourly else ():
                log.warning("%s", warning)
        except DeckError as error:
            log.error("%s", error.message)
        await self._deep.review(only_escalated=not hourly)

    async def _seal_and_check_a_part(self) -> None:
        try:
            await self._seal()
        finally:
            await damage.check_next_part(self._database, KeyStore(self._home))
        if (await damage.known(self._database)).is_damaged:
            log.error("%s", damage.MESSAGE)

    async def _seal(self) -> int:
        try:
            sealed = await seal(self._database, KeyStore(self._home))
        except BrokenSeal as refusal:
            await damage.note_sealing(self._database, refusal.message)
            raise
        await damage.note_sealing(self._database, None)
        return sealed

    async def audit(self) -> Row:
        return {
            "light": await light.audit(self._ledger),
            "log": await self.check_log(),
            "deep": await self._deep.review(),
            "warnings": (await damage.known(self._database)).anchor_failures,
        }

    async def check_log(self) -> Row:
        """All of it, now. Damage becomes findings."""
        return await damage.check_all(self._database, KeyStore(self._home))

    async def seal(self) -> Row:
        audited = await light.audit(self._ledger)
        sealed = await self._seal()
        warnings = await self._anchor() + await damage.warnings(self._database)
        return {"light": audited, "sealed": sealed, **await self._head(), "warnings": warnings}

    async def _anchor(self) -> list[str]:
        return await anchor(self._database, self._services.config.audit.calendars)

    async def _head(self) -> Row:
        """What an outsider needs: the key, the newest checkpoint and the best anchored one."""
        key_store = KeyStore(self._home)
        await asyncio.to_thread(key_store.save_key)
        newest = await self._database.first("all", "newest_checkpoint")
        anchored = await self._database.first("all", "best_anchor")
        return {
            "public_key": checkpoints.to_pem(key_store.public_key),
            "tree_size": newest["tree_size"] if newest else 0,
            "checkpoint": newest["note"] if newest else None,
            "anchor": anchored
            and {
                "tree_size": anchored["tree_size"],
                "checkpoint": anchored["note"],
                "ots": b64encode(anchored["ots"]).decode(),
                "tx_ref": anchored["tx_ref"],
            },
        }

    async def verify(self, exported_note: str | None) -> Row:
        report = await verify(self._database, KeyStore(self._home), exported_note)
        stored = await integrity.check_all(self._ledger)
        report["problem_count"] += stored.count
        report["problems"] += [
            {
                "problem": each["damage"],
                "trace_id": None,
                "step_id": None,
                "message": f"The stored file {each['ref']} is {each['damage']}",
            }
            for each in stored.files
        ]
        return report | {"ok": not report["problem_count"]}

    async def prove(self, user: User, trace_id: UUID) -> Proof:
        return await prove(self._database, KeyStore(self._home), user, trace_id)

    async def trace_damage(self, user: User, trace_id: UUID) -> list[str]:
        user_id = await history.trace_user(self._database, user, trace_id)
        return await inspecting.damage_to_trace(self._database, self._home, trace_id, user_id)

    async def with_damage(self, requests: list[Row]) -> list[Row]:
        """Each request, with what is wrong with it under `damage`."""
        run_ids = [each["run_id"] for each in requests]
        found = await inspecting.damage_by_run(self._database, self._home, run_ids)
        return [each | {"damage": found[each["run_id"]]} for each in requests]

    async def user_named(self, name: str) -> UUID:
        """By e-mail address, by id, or as `owner`."""
        if row := await self._database.first("all", "user_named", name=name):
            return UUID(str(row["user_id"]))
        raise NotFound("No user has that e-mail address or id", code="USER_NOT_FOUND")

    async def erase(self, user_id: UUID, rewrite_files: bool) -> Row:
        if user_id == self._ledger.users.owner.user_id:
            raise BadInput("The owner cannot be erased. To be rid of everything, delete DECK_HOME.")
        return await erasure.erase(self._ledger, KeyStore(self._home), user_id, rewrite_files)
