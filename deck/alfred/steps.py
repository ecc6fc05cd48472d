"""Work in several steps of one trace, which share its deadline, cost cap and handling."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, TypeVar

from contract.base import Block, Notice
from contract.errors import DeckError
from contract.modules.base import Module
from contract.payload import inline_bytes, sha256_of
from contract.request import Context, Payload, PayloadType
from deck.alfred.calling.attempts import Attempts
from deck.alfred.calling.call import error_columns, step_status
from deck.alfred.intake import Content
from deck.alfred.outcome import (
    FallbackCause,
    Origin,
    Outcome,
    Source,
    deployment_used,
    merge_origins,
)
from deck.alfred.recording import columns
from deck.alfred.routing.targets import in_deck_candidate
from deck.alfred.run import Run
from deck.alfred.work import Work, work_for
from deck.requests import Json
from providers.base import ModuleJob

T = TypeVar("T")

# Threads of their own, so that long work holds up no other request's reading and writing.
_THREADS = ThreadPoolExecutor(4, "module")


class Steps:
    """Runs and logs the steps of one Work. `outcome` then combines them into its result."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._here = Source.of(in_deck_candidate(run.module), run.module)
        self._done: list[Outcome] = []
        self._warnings: list[Notice] = []
        self._failures: list[Notice] = []
        self._coverage: float = 1
        self._fallback_cause: FallbackCause | None = None

    async def compute(self, work: Callable[[], T], model: str | None = None) -> T:
        """Run `work` inside DECK, off the event loop. `model` names the method for the ledger."""
        loop = asyncio.get_running_loop()
        return await self.perform(lambda: loop.run_in_executor(_THREADS, work), model)

    async def perform(self, work: Callable[[], Awaitable[T]], model: str | None = None) -> T:
        """As `compute`, for work that leaves the event loop by itself, as a `Parser` does."""
        run = self.run
        used = deployment_used(run.latest_plan.mode, self._here, None)
        run.last_deployment = run.last_deployment or used
        self._here.model_id = model
        finish = run.begin(
            "TRANSFORM",
            provider_used=used.provider_used,
            deployment_used=used.model_dump(),
            fallback_level=0,
            model_id=model,
            cost_units=0,
        )
        try:
            await run.journal.commit()
            async with run.deadline.enforced():
                result = await work()
        except BaseException as error:
            finish(step_status(error), **error_columns(error))
            raise
        finish("SUCCESS", schema_valid=True)
        return result

    async def send(
        self,
        kind: PayloadType,
        content: bytes,
        piece: dict[str, float],
        weight: float = 1,
        options: Block | None = None,
        jobs_left: float = 1,
    ) -> Outcome:
        """Send one piece of this module's work, such as a page. Each falls back on its own."""
        run = self.run
        job = ModuleJob(
            run.journal.trace_id, run.module, kind, content, options or run.options, weight
        )
        self._done.append(outcome := await Attempts(run, job, piece, jobs_left).outcome())
        await run.keep_intermediate(outcome)
        return outcome

    def can_run(self, module: Module, options: Json | None = None) -> bool:
        """Whether policy allows a target that is set up for the module. It may still be down."""
        return self.run.child(module, options=options).latest_plan.problem is None

    async def child(
        self,
        module: Module,
        kind: PayloadType,
        content: Content | bytes | str | list[Any] | Json,
        options: Json | None = None,
        context: Context | None = None,
    ) -> Outcome:
        """Run another module. It gets this request's context, unless given another."""
        child = self.run.child(module, kind, options, context)
        outcome = await self._as_child(child, content, _do_child)
        await child.keep_intermediate(outcome)
        return outcome

    async def send_to(
        self,
        module: Module,
        kind: PayloadType,
        content: bytes,
        piece: dict[str, float],
        weight: float = 1,
    ) -> Outcome:
        """As `send`, but to another module's targets, for a piece that DECK has checked itself."""

        async def send(child: Run, _: Content) -> Outcome:
            _route(child)
            return await Steps(child).send(kind, content, piece, weight)

        return await self._as_child(self.run.child(module, kind), content, send)

    def warn(self, warnings: Sequence[Notice]) -> None:
        self._warnings += warnings

    def note_gaps(self, warnings: Sequence[Notice], coverage: float = 1) -> None:
        """For input that was not read this time, so that the result is not replayed."""
        self._failures += warnings
        self._coverage = min(self._coverage, coverage)

    async def _as_child(
        self,
        child: Run,
        content: Content | bytes | str | list[Any] | Json,
        perform: Callable[[Run, Content], Awaitable[Outcome]],
    ) -> Outcome:
        run, kind = self.run, child.request.payload.type
        if not isinstance(content, Content):
            if not isinstance(content, bytes):
                content = inline_bytes(Payload(type="text", content=content))
            store, user_id = run.services.ledger.content, run.journal.user_id
            is_batch = run.request.batch.is_batch
            content = Content(store, user_id, sha256_of(content), len(content), content, is_batch)
        child.columns |= columns.input_columns(kind, content, child.latest_plan.handling)
        try:
            outcome = await perform(child, content)
        except DeckError as error:
            self._note_failure(child, error)
            raise
        finally:
            run.retries += child.retries
            run.queue_wait_ms += child.queue_wait_ms
            run.last_deployment = child.last_deployment or run.last_deployment
        # The child may have raised the sensitivity, and this result is made from its result.
        handling = child.latest_plan.handling
        if handling.sensitivity.rank > run.latest_plan.handling.sensitivity.rank:
            run.inherited = handling
            run.plan()
        self._done.append(outcome)
        return outcome

    def outcome(
        self,
        data: Block,
        confidence: float | None = None,
        warnings: Sequence[Notice] = (),
        coverage: float = 1,
    ) -> Outcome:
        """PARTIAL if `coverage` is under 1, or if a step's result was."""
        origins = [each.origin for each in self._done]
        own = Origin(
            sources=[self._here] if self.run.module.in_deck or not origins else [],
            fallback_cause=self._fallback_cause,
            warnings=[*self._failures, *self._warnings, *warnings],
        )
        origin = merge_origins([*origins, own])
        # Among equal sources the reply names the first, which should be that of the last step.
        origin.sources = merge_origins([*reversed(origins), own]).sources
        origin.confidence = confidence
        coverage = min([coverage, self._coverage, *(each.coverage or 1 for each in self._done)])
        return Outcome(
            data,
            origin,
            coverage,
            partial=coverage < 1 or any(each.partial for each in self._done),
            intermediate_refs=[ref for each in self._done for ref in each.intermediate_refs],
            replayable=not self._failures and all(each.replayable for each in self._done),
        )

    def ending_in(self, last: Outcome) -> Outcome:
        """As `outcome`, where the result is that of a last job which the Work sent itself."""
        self._done.append(last)
        return self.outcome(last.data)

    def _note_failure(self, child: Run, error: DeckError) -> None:
        """Keep a warning, in case the Work catches the error and goes on in another way."""
        message = f"The step {child.module.name} failed: {error.message}"
        self._failures.append(Notice(code="STEP_FAILED", message=message))
        if used := child.last_deployment:
            tier = used.tier_used
            self._fallback_cause = FallbackCause(
                reason=f"{tier}_STEP_FAILED", tier=tier, error=error.message
            )


async def do_work(run: Run, work: Work[Any], content: Content) -> Outcome:
    """Check the content, route it and do the work, for a request or for a child step."""
    started = datetime.now(UTC)
    async with run.deadline.enforced():
        await work.check(content)
    run.options = work.options
    if not run.is_child:
        log_checks(run, started)
    _route(run)
    return await work.do(run, content)


def log_checks(run: Run, started: datetime) -> None:
    options = columns.plain_options(run.module, run.options)
    run.journal.step("VALIDATE", "SUCCESS", started, validation_passed=True, detail=options)


async def _do_child(child: Run, content: Content) -> Outcome:
    work = await work_for(child.module, child.request, child.services.config)
    return await do_work(child, work, content)


def _route(run: Run) -> None:
    """Log the plan, and refuse the work if no target may do it."""
    plan = run.plan()
    run.step("ROUTE", "SUCCESS" if plan.candidates else "ERROR", detail=columns.plan_summary(plan))
    if not plan.candidates:
        raise plan.refusal(run.options)
