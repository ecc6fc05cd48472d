"""The audit round: SENTINEL's rules and reviews, with NOTARIO's sealing and checks in between."""

import logging
from collections.abc import Awaitable, Callable

from procrastinate import App

from contract.base import Record
from contract.errors import DeckError
from deck.notario import damage
from deck.notario.notario import LogHead, Notario
from deck.notario.verifying import Verification
from deck.sentinel import light, reviews_table
from deck.sentinel.deep import DeepAudit, Reviewer
from deck.sentinel.light import LightAudit
from ledger.ledger import Ledger

log = logging.getLogger(__name__)

QUEUE = "audits"


class Audits(Record):
    light: LightAudit
    log: Verification
    deep: DeepAudit
    warnings: list[str]


class Sealed(LogHead):
    light: LightAudit
    sealed: int
    warnings: list[str]


class Sentinel:
    def __init__(
        self,
        ledger: Ledger,
        reviewer: Reviewer,
        notario: Notario,
        finish_erasures: Callable[[], Awaitable[None]],
    ) -> None:
        """`finish_erasures` runs in each round, since an erasure waits for audits and seals."""
        self._ledger = ledger
        self._database = self._ledger.database
        self._notario = notario
        self._finish_erasures = finish_erasures
        self._reviewer = reviewer

    def schedule(self, app: App) -> None:
        """If no DECK was running when the last round was due, Procrastinate runs it at start."""
        task = app.task(name="audit", queue=QUEUE, queueing_lock="audit")(self._round)
        app.periodic(cron="*/5 * * * *")(task)

    async def _round(self, timestamp: int = 0) -> None:
        """Runs every five minutes. Anchors and reviews of unflagged requests are hourly."""
        if found := (await light.audit(self._ledger)).findings:
            log.warning("The audit has new findings (%d). `deck audit` lists them.", found)
        hourly = await reviews_table.begin_hourly_round(self._database)
        try:
            try:
                await self._notario.seal()
            finally:
                await self._notario.check_next_part()
            for warning in await damage.warnings(self._database):
                log.error("%s", warning)
            await self._finish_erasures()
            for warning in await self._notario.anchor() if hourly else ():
                log.warning("%s", warning)
        except DeckError as error:
            log.error("%s", error.message)
        await self._reviewer.review(only_escalated=not hourly)

    async def audit(self) -> Audits:
        return Audits(
            light=await light.audit(self._ledger),
            log=await self._notario.check_log(),
            deep=await self._reviewer.review(),
            warnings=(await damage.known(self._database)).anchor_failures,
        )

    async def audit_and_seal(self) -> Sealed:
        return Sealed(
            light=await light.audit(self._ledger),
            sealed=await self._notario.seal(),
            warnings=await self._notario.anchor() + await damage.warnings(self._database),
            **dict(await self._notario.head()),
        )
