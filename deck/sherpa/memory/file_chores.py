"""Working through the chores of files, so that a kill loses none and an outage fails none."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal
from uuid import UUID

from contract.base import Notice
from contract.errors import (
    Cancelled,
    DeckError,
    InvalidOutput,
    LedgerUnavailable,
    ModelLoading,
    RouteNotFound,
    SetupError,
    TargetFailure,
    TargetRefused,
    TargetTimeout,
    TargetUnavailable,
)
from contract.modules.asr_engine import ASR
from contract.modules.ocr_core import OCR
from deck.batches.waits import probe_module
from deck.sherpa import chores_table
from deck.sherpa.chores_table import Chore
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Status
from deck.sherpa.memory import details, forgetting, memories, memories_table, metadata, purging
from deck.sherpa.memory.details import Details
from deck.sherpa.memory.memories_table import Draft
from deck.sherpa.memory.naming import named
from deck.sherpa.memory.reading import Reader
from deck.sherpa.memory.recordings import remember_item
from deck.sherpa.sherpa import Sherpa
from ledger.db.database import Transaction
from ledger.log.leases import LEASE

log = logging.getLogger(__name__)

Kind = Literal["transcribe", "read", "summarise", "remember"]

AT_ONCE: dict[Kind, int] = {"transcribe": 2, "read": 2, "summarise": 1, "remember": 1}
RENEW_EVERY_S = 1
MOST_TRIES = 4
"""Of a file whose target fails while it seems to be up."""
MOST_STARTS = 8
"""A file that kills the daemon must not do so for ever."""
LONGEST_PAUSE_S = 60
_OWNERS_TO_MEND = ("NO_PERMITTED_TARGET", "NOT_INSTALLED", "BUDGET_EXCEEDED")


class Lost(Exception):
    """The chore is gone or another's: its memory was forgotten or changed, or its lease ran out."""


class FileChores:
    """One kind of them."""

    def __init__(self, sherpa: Sherpa, kind: Kind) -> None:
        self._sherpa = sherpa
        self._kind = kind
        self._last_user = UUID(int=0)
        # During an outage, the files that wait are tried one at a time, with growing pauses.
        self._pause_s = 0.0
        self._next_trial = 0.0

    async def work(self) -> None:
        """Until none is due. While one takes long, it looks for more to run beside it."""
        running: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as tasks:
            while True:
                while len(running) < AT_ONCE[self._kind] and (chore := await self._claim()):
                    running.add(tasks.create_task(self._do(chore)))
                if not running:
                    return
                _, running = await asyncio.wait(
                    running, timeout=RENEW_EVERY_S, return_when=asyncio.FIRST_COMPLETED
                )

    async def _claim(self) -> Chore | None:
        is_trial_due = time.monotonic() >= self._next_trial
        try:
            async with self._sherpa.database.transaction("all") as transaction:
                chore = await chores_table.claim_in_turn(
                    transaction, self._kind, LEASE, self._last_user, is_trial_due
                )
        except LedgerUnavailable:
            return None
        if chore:
            self._last_user = chore.user_id
            if chore.set_aside:
                self._next_trial = time.monotonic() + self._pause_s
        return chore

    async def _do(self, chore: Chore) -> None:
        attempt = _Attempt(self._sherpa, self._kind, chore)
        # If the ledger is down, the chore falls due again when its lease runs out.
        with contextlib.suppress(LedgerUnavailable):
            if await attempt.run():
                self._pause_s = min(2 * self._pause_s or 2, LONGEST_PAUSE_S)
                self._next_trial = time.monotonic() + self._pause_s
            elif chore.set_aside:
                self._pause_s = self._next_trial = 0
        await self._sherpa.wake("embed")


@dataclass
class _Attempt:
    sherpa: Sherpa
    kind: Kind
    chore: Chore
    reader: Reader | None = None
    worker_was_up: bool = True
    """As this try began. It is taken to be on the first."""

    @property
    def _shows_status(self) -> bool:
        return self.kind in ("transcribe", "read")

    async def run(self) -> bool:
        """True if it met an outage."""
        try:
            if self.chore.tries > MOST_STARTS:
                raise DeckError(
                    f"DECK stopped {MOST_STARTS} times on this file", code="INTERRUPTED"
                )
            await self._holding_lease(self._work)
        except asyncio.CancelledError:
            with contextlib.suppress(LedgerUnavailable):
                await self._settle(None)
                await self._tidy_up()
            raise
        except Lost:
            await self._tidy_up()
        except DeckError as error:
            await self._settle(error)
            await self._tidy_up()
            return self._is_outage(error)
        except Exception:
            log.exception("A memory's file met a fault in DECK")
            await self._settle(DeckError("DECK met an internal fault; its log has the place"))
        return False

    async def _holding_lease(self, work: Callable[[], Awaitable[None]]) -> None:
        await self._renew()
        task = asyncio.ensure_future(work())
        try:
            while not (await asyncio.wait([task], timeout=RENEW_EVERY_S))[0]:
                with contextlib.suppress(LedgerUnavailable):
                    await self._renew()
            task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    @contextlib.asynccontextmanager
    async def _while_ours(self) -> AsyncIterator[Transaction]:
        async with self.sherpa.database.transaction(self.chore.user_id) as transaction:
            # The memory is locked before its chore, as an edit does, or the two could deadlock.
            await memories_table.hold(transaction, self.chore)
            await self._check_ours(transaction)
            yield transaction

    async def _check_ours(self, transaction: Transaction) -> None:
        if not await chores_table.renew(transaction, self.chore, LEASE):
            raise Lost

    async def _renew(self) -> None:
        async with self._while_ours() as transaction:
            if self._shows_status:
                progress = self.reader.progress if self.reader else None
                delay = self.reader.delay if self.reader else None
                await memories_table.set_status(transaction, self.chore, "reading", progress, delay)

    async def _settle(self, error: DeckError | None) -> None:
        """With no error, the daemon is stopping."""
        chore = self.chore
        with contextlib.suppress(Lost):
            async with self._while_ours() as transaction:
                status: Status = "waiting"
                if error is None:
                    await chores_table.release(transaction, chore)
                elif self._is_outage(error):
                    await chores_table.wait_for_model(transaction, chore.chore_id, timedelta())
                    # Nothing is down, so nobody should wait for it, though it is tried again.
                    status = "failed" if error.code in _OWNERS_TO_MEND else status
                elif self._is_worth_another_try(error):
                    pause = timedelta(seconds=2**chore.tries)
                    await chores_table.postpone(transaction, [chore.chore_id], pause, None)
                else:
                    status = "failed"
                    await chores_table.finish(transaction, [chore.chore_id])
                    if not self._shows_status:
                        log.warning("A %s chore was given up: %s", self.kind, error.message)
                if self._shows_status:
                    cause = Notice(code=error.code, message=error.message) if error else None
                    await memories_table.set_status(transaction, chore, status, error=cause)

    def _is_worth_another_try(self, error: DeckError) -> bool:
        is_final = isinstance(error, TargetRefused | InvalidOutput)
        may_pass = isinstance(error, RouteNotFound) or (
            isinstance(error, TargetFailure | Cancelled) and not is_final
        )
        return self._is_outage(error) or (may_pass and self.chore.tries < MOST_TRIES)

    def _is_outage(self, error: DeckError) -> bool:
        """Whether it says nothing about the file, which can then wait for any length of time.

        A file that kills its worker looks like an outage, unless the worker was down before it.
        """
        if error.code in _OWNERS_TO_MEND:
            return True
        if isinstance(error, TargetUnavailable | TargetTimeout) and error.unbilled:
            return True
        if isinstance(error, TargetUnavailable | TargetTimeout | RouteNotFound):
            return not self.worker_was_up
        return isinstance(error, ModelLoading | LedgerUnavailable | SetupError)

    async def _work(self) -> None:
        sherpa, chore = self.sherpa, self.chore
        if chore.memory_id is None:
            return await remember_item(sherpa, chore)
        subject = Subject(await sherpa.users.by_id(chore.user_id))
        memory = await memories.get(sherpa, subject, chore.memory_id)
        self.reader = reader = Reader(sherpa, subject.user, memory)
        if self._shows_status:
            if chore.set_aside or chore.tries > 1:
                module = ASR if self.kind == "transcribe" else OCR
                probe = await probe_module(sherpa.alfred, sherpa.alfred.services, module.name)
                self.worker_was_up = probe == "UP"
            draft, found = await reader.read()
        else:
            found = await details.read(sherpa, memory)
            draft = Draft.of(memory, marks=await asyncio.to_thread(found.marks, memory.content))
        # What was read is kept and findable, while the rest of it waits.
        setback = next(filter(self._is_worth_another_try, reader.setbacks), None)
        if setback and memory.status == "ready" and draft.content == memory.content:
            raise setback
        if setback and not (reader.is_usable and draft.content):
            draft = replace(draft, status="reading")
        else:
            draft = await reader.summarised(draft, found)
        await self._save(subject, draft, found, is_final=not setback)
        if setback:
            raise setback
        return None

    async def _save(self, subject: Subject, read: Draft, found: Details, is_final: bool) -> None:
        sherpa, chore = self.sherpa, self.chore
        extracted = await asyncio.to_thread(metadata.extract, read.content)
        async with memories.locked(sherpa, subject, read.memory_id) as (transaction, subject, old):
            await self._check_ours(transaction)
            # A person may have changed any of these while it was being read.
            theirs = ("handling", "memory_type", "given", "file", "file_ref")
            latest = {name: getattr(old, name) for name in theirs}
            draft = replace(read, **latest).with_choices_of(old)
            key = transaction, chore.user_id, old.memory_id
            if self._shows_status:
                draft = named(draft, read.title, read.date)
                # One that is under way would put the old text back.
                await chores_table.drop(*key, "summarise")
                if draft.date != read.date and draft.status == "ready":
                    await chores_table.queue(*key, "summarise")
            if self._shows_status or not old.details_ref:
                ref = await details.store(sherpa, transaction, chore.user_id, found)
                draft = replace(draft, details_ref=ref)
            analysis = await memories.analyse(draft, extracted)
            has_changed = draft.status == "ready" or draft.content != old.content
            is_revision = self._shows_status and has_changed
            await memories.put(
                sherpa, transaction, subject, draft, analysis, is_revision=is_revision
            )
            # What was drawn from words that a person has since corrected may quote them.
            drawn = (old.summary, old.tasks, old.extracted)
            if "content" in old.corrected and drawn != (draft.summary, draft.tasks, extracted):
                await purging.queue(transaction, "memories")
            if self.reader and (ref := self.reader.transcript_ref):
                await sherpa.ledger.content.discard(transaction, chore.user_id, ref)
            if is_final:
                await chores_table.finish(transaction, [chore.chore_id])

    async def _tidy_up(self) -> None:
        """A transcription may have stored more after its memory was forgotten."""
        if self.reader and self.kind == "transcribe":
            memory = self.reader.memory
            async with self.sherpa.database.transaction(memory.user_id) as transaction:
                if not await memories_table.get(transaction, memory.user_id, memory.memory_id):
                    await forgetting.forget_file(self.sherpa, transaction, memory)
