"""One request from arrival to reply, step by step."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

import orjson

from contract.errors import Cancelled, DeckError, LedgerUnavailable, TargetFailure
from contract.modules import module_for
from contract.modules.base import ServiceName
from contract.request import Location, Request
from contract.response import Response
from contract.runtime.logs import current_trace
from deck.alfred import replies
from deck.alfred.calling.budget import RequestBudget
from deck.alfred.calling.call import error_columns, step_status
from deck.alfred.calling.deadline import Deadline, check_not_overdue
from deck.alfred.intake import Content, handling_of, load_content, read_request
from deck.alfred.link import check_link
from deck.alfred.locations import input_location
from deck.alfred.outcome import Outcome
from deck.alfred.recording import columns as record
from deck.alfred.recording import replay
from deck.alfred.recording.batch_items import end_item
from deck.alfred.recording.persist import persist
from deck.alfred.run import DonePieces, Listener, Progress, Run, Services
from deck.alfred.steps import do_work, log_checks
from deck.alfred.work import Work, work_for
from ledger.batches import Item
from ledger.batches.queue import release_item
from ledger.log.columns import Columns
from ledger.log.hashes import HashKey
from ledger.log.journal import ClaimRefused, Journal
from ledger.store.content import Blob, dated, restrict
from ledger.users import User

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    response: Response
    error: DeckError | None = None
    failures: Sequence[TargetFailure] = ()
    """Of every attempt that failed, child steps included."""


class Execution:
    def __init__(
        self,
        services: Services,
        user: User,
        raw: object,
        item: Item | None,
        listener: Listener | None,
        service: ServiceName | None,
        on_all_sent: Callable[[], None],
        background: bool,
        done_pieces: DonePieces | None,
    ) -> None:
        """`raw` is the caller's JSON, or the error that kept a route from reading it."""
        self._services = services
        self._user = user
        self._raw = raw
        self._item = item
        self._listener = listener
        self._service = service
        self._background = background
        self._on_all_sent = on_all_sent
        self._done_pieces = done_pieces
        self._arrived = datetime.now(UTC)
        self._request: Request | None = None
        self._run: Run | None = None
        self._initiated = False
        self._fresh_input_refs: list[str] = []
        self._input_location = Location.INTERNAL
        self._input_expiry = self._arrived
        self.progress = Progress(done_s=0, total_s=None, note="")
        trace_id = item.trace_id if item else record.claimed_trace_id(raw) or uuid4()
        opened_run = item.run_id if item else None
        self.journal = Journal(services.ledger, user.user_id, trace_id, opened_run)
        self.journal.common["module_name"] = (
            record.unvalidated_field(raw, "routing", "module") or "UNKNOWN"
        )
        if background:
            self.journal.common["policy"] = {"background": True}
        if item:
            named = Columns(module_name=item.module_name, human_readable=item.name)
            self.journal.common |= named | record.batch_columns(item.batch)

    async def reply(self) -> Reply:
        current_trace.set(self.journal.trace_id)
        try:
            reply = Reply(await self._respond())
        except asyncio.CancelledError:
            reply = self._cancelled()
        except DeckError as refusal:
            reply = self._failed(refusal)
        except Exception:
            log.exception("Trace %s met a fault in DECK", self.journal.trace_id)
            reply = self._failed(DeckError("DECK met an internal fault; its log has the place"))
        self._count_retention_from_now()
        try:
            await self.journal.close()
        except LedgerUnavailable as error:
            return Reply(self._failure_response(error), error)
        failed = self._run.failures if self._run else []
        return replace(reply, failures=[each.error for each in failed])

    async def _respond(self) -> Response:
        if isinstance(self._raw, DeckError):
            raise self._raw
        services, journal, user = self._services, self.journal, self._user
        config = services.config
        self._request = request = read_request(self._raw, user, config)
        locations = {request.storage.input_location, request.storage.output_location}
        if self._background and locations == {Location.CLIENT_SIDE}:
            # This is a memory or a search query. Its hash would outlive it in the ledger, so the
            # hash is encrypted under a key that is never saved.
            journal.hash_key = HashKey.unsaved()
        if self._item:
            request.batch = self._item.batch
        else:
            check_not_overdue(request)
        journal.common |= record.request_columns(request)
        module = module_for(request)
        journal.common["module_version"] = module.contract.version
        work = await work_for(module, request, config)
        deadline = Deadline(request)
        async with deadline.enforced():
            content = await load_content(request, user.user_id, services.ledger.content, config)
        self._run = run = Run(
            services,
            request,
            module,
            work.options,
            await handling_of(content, module, config),
            journal,
            self._new_budget(),
            deadline,
            self.progress,
            self._listener,
            self._service,
            self._background,
            self._on_all_sent,
            self._done_pieces,
        )
        check_link(run.latest_plan.handling)
        await self._initiate(run, content)
        if config.replay:
            return await self._do_once(run, work, content)
        if isinstance(content.source, Blob):
            await journal.commit()  # Its stricter handling must be recorded before it is read.
        else:
            journal.commit_soon()
        return await self._complete(run, await do_work(run, work, content), None, None)

    def _new_budget(self) -> RequestBudget:
        return RequestBudget(self._services.ledger.spending, self.journal, self._user)

    async def _do_once(self, run: Run, work: Work[Any], content: Content) -> Response:
        """Replay the work if it is done, wait if a twin is doing it, or else do it."""
        journal, options, claim = self.journal, run.options, None
        key = replay.request_fingerprint(run, content.sha256, work.replay_terms(run))
        if work.starts_at_once(content):
            # Most requests are new, so the claim waits for the commit before the first call.
            journal.defer_claim(key)
            try:
                outcome = await do_work(run, work, content)
                await journal.settle_claim()
            except (ClaimRefused, DeckError) as error:
                # A refusal, such as by a cost cap, must not hide a stored answer either.
                if not journal.drop_claim():
                    raise
                claim = error.recorded if isinstance(error, ClaimRefused) else None
                work.options = options
                self._run = run = run.restarted(options, self._new_budget())
            else:
                return await self._complete(run, outcome, key, None)
        if not (stored := await replay.claim_or_replay(run, key, claim)):
            return await self._complete(run, await do_work(run, work, content), key, None)
        log_checks(run, datetime.now(UTC))
        detail = record.plan_summary(run.plan()) | {"replayed_from": stored.trace_id}
        journal.step("ROUTE", "SUCCESS", detail=detail)
        return await self._complete(run, stored.outcome, None, stored.trace_id)

    async def _initiate(self, run: Run, content: Content) -> None:
        """Store the input and log the request, before anything is done with them."""
        journal = self.journal
        await journal.load_hash_key()
        self._input_location = location = input_location(run.request.storage, content.source)
        handling = run.latest_plan.handling
        self._input_expiry = run.expiry(location)
        input_ref = None
        if isinstance(content.source, Blob):
            input_ref = content.source.ref
            restrict(journal, input_ref, handling.model_dump(), self._input_expiry)
            if content.source.is_unused:
                self._fresh_input_refs.append(input_ref)
                if key_name := run.request.security.key_vault_ref:
                    keys = self._services.ledger.keys
                    await keys.move_blob(journal, journal.user_id, content.source, key_name)
        elif location is not Location.CLIENT_SIDE:
            blob, _ = await run.store(dated("original"), content.source, location)
            input_ref = blob.ref
            self._fresh_input_refs.append(input_ref)
        context_refs = []
        is_stored = location is not Location.CLIENT_SIDE
        if is_stored and (text := record.free_text(run.module, run.request)):
            blob, _ = await run.store(f"intermediate/{journal.trace_id}", text, location)
            context_refs.append(blob.ref)
            self._fresh_input_refs.append(blob.ref)
        journal.common |= {
            "input_hash": content.sha256,
            "input_ref": input_ref,
            "input_size_bytes": content.size_bytes,
            "data_sensitivity": handling.sensitivity,
            "encryption_profile": handling.encryption,
            "pii_detected": handling.pii_detected,
        }
        self._log_arrival(context_refs)

    def _log_arrival(self, context_refs: list[str]) -> None:
        if not self._initiated:
            self._initiated = True
            detail = record.settings(self._request) if self._request else None
            self.journal.step(
                "INIT", "SUCCESS", self._arrived, detail=detail, intermediate_refs=context_refs
            )

    async def _complete(
        self, run: Run, outcome: Outcome, key: str | None, replayed_from: UUID | None
    ) -> Response:
        data = outcome.data.model_dump()
        stored = await persist(run, outcome, orjson.dumps(data), key)
        response = replies.success(run, self._arrived, outcome, data, stored)
        response.metadata.replayed_from = replayed_from
        columns = replies.columns(response)
        if replayed_from:
            columns |= {"detail": {"replayed_from": replayed_from}, "cost_units": 0}
        self.journal.step("COMPLETE", response.status.code, self._arrived, **columns)
        self._finish_item(response, None)
        # Set after logging: the caller's own name for the result may later point to another.
        response.storage.output_ref = run.request.storage.output_ref or stored.output_ref
        return response

    def _failed(self, error: DeckError) -> Reply:
        self._log_arrival([])
        response = self._failure_response(error)
        columns = replies.columns(response) | error_columns(error)
        self.journal.step("ERROR", step_status(error), self._arrived, **columns)
        self._finish_item(response, error)
        return Reply(response, error)

    def _cancelled(self) -> Reply:
        """A batch item is only released: its batch was cancelled, or it will run again."""
        self._log_arrival([])
        self.journal.step("CANCEL", "CANCELLED", self._arrived)
        if self._item:
            release_item(self.journal)
        return self.cancelled_reply()

    def cancelled_reply(self) -> Reply:
        error = Cancelled("The request was cancelled")
        return Reply(self._failure_response(error), error)

    def _failure_response(self, error: DeckError) -> Response:
        trace_id = self.journal.trace_id
        return replies.failure(error, trace_id, self._arrived, self._request, self._run)

    def _finish_item(self, response: Response, error: DeckError | None) -> None:
        if self._item and not isinstance(error, LedgerUnavailable):
            end_item(self.journal, self._item, self._run, response, error)

    def _count_retention_from_now(self) -> None:
        if (run := self._run) and self._fresh_input_refs:
            expiry = run.expiry(self._input_location)
            # A moment's difference is not worth writing the rows again.
            if abs(expiry - self._input_expiry) > timedelta(seconds=1):
                run.set_expiry(self._fresh_input_refs, expiry)
