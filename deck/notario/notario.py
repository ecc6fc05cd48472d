"""What routes and the audit round ask of NOTARIO: to seal, to prove and to verify."""

import asyncio
from base64 import b64encode
from collections.abc import Sequence
from uuid import UUID

from contract.base import Record
from deck.alfred.run import Services
from deck.home import Home
from deck.notario import checkpoints, checkpoints_table, damage, trace_checks
from deck.notario.anchoring import anchor
from deck.notario.checkpoints import BrokenSeal
from deck.notario.damage_table import Problem
from deck.notario.key_store import KeyStore
from deck.notario.proofs import Proof
from deck.notario.proving import prove
from deck.notario.sealing import seal
from deck.notario.verifying import Verification, verify
from ledger.log import history
from ledger.log.tallies import ListedRequest
from ledger.store import integrity
from ledger.users import User


class Anchor(Record):
    tree_size: int
    checkpoint: str
    ots: str
    tx_ref: str | None


class LogHead(Record):
    """What an outsider needs to check the log later."""

    public_key: str
    tree_size: int = 0
    checkpoint: str | None = None
    anchor: Anchor | None = None


class Notario:
    def __init__(self, services: Services, home: Home) -> None:
        self._home = home
        self._services = services
        self._database = services.ledger.database

    async def seal(self) -> int:
        """Seals the audited requests, and returns the number of their steps."""
        try:
            sealed = await seal(self._database, KeyStore(self._home))
        except BrokenSeal as refusal:
            await damage.record_sealing(self._database, refusal.message)
            raise
        await damage.record_sealing(self._database, None)
        return sealed

    async def anchor(self) -> list[str]:
        """Returns a message for each calendar that failed."""
        return await anchor(self._database, self._services.config.audit.calendars)

    async def head(self) -> LogHead:
        key_store = KeyStore(self._home)
        await asyncio.to_thread(key_store.save_key)
        head = LogHead(public_key=checkpoints.to_pem(key_store.public_key))
        async with self._database.transaction("all") as transaction:
            if newest := await checkpoints_table.newest(transaction):
                head.tree_size, head.checkpoint = newest.tree_size, newest.note
            if anchored := await checkpoints_table.last_anchored(transaction):
                head.anchor = Anchor(
                    tree_size=anchored.tree_size,
                    checkpoint=anchored.note,
                    ots=b64encode(anchored.ots or b"").decode(),
                    tx_ref=anchored.tx_ref,
                )
        return head

    async def prove(self, user: User, trace_id: UUID) -> Proof:
        return await prove(self._database, KeyStore(self._home), user, trace_id)

    async def verify(self, exported_note: str | None) -> Verification:
        """Checks the sealed log and the stored files, and records no finding."""
        report = await verify(self._database, KeyStore(self._home), exported_note)
        stored = await integrity.check_all(self._services.ledger)
        report.problem_count += stored.count
        report.problems += [
            Problem(each["damage"], f"The stored file {each['ref']} is {each['damage']}")
            for each in stored.files
        ]
        report.ok = not report.problem_count
        return report

    async def check_log(self) -> Verification:
        """Checks the whole log, and records damage as findings."""
        return await damage.check_all(self._database, KeyStore(self._home))

    async def check_next_part(self) -> None:
        await damage.check_next_part(self._database, KeyStore(self._home))

    async def trace_damage(self, user: User, trace_id: UUID) -> list[str]:
        user_id = await history.trace_user(self._database, user, trace_id)
        return await trace_checks.damage_to_trace(self._database, self._home, trace_id, user_id)

    async def mark_damage(self, requests: Sequence[history.EndedRequest | ListedRequest]) -> None:
        """Checks each request, and sets its `damage`."""
        run_ids = [each.run_id for each in requests]
        found = await trace_checks.damage_by_run(self._database, self._home, run_ids)
        for request in requests:
            request.damage = found[request.run_id]
