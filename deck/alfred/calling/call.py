"""One attempt: one outbound call, with its intent and its outcome in the ledger."""

import asyncio
import time
from collections.abc import Callable

from contract.base import Notice
from contract.errors import (
    BadInput,
    CostRefusal,
    DeckError,
    ModelLoading,
    NoEngine,
    RateLimited,
    TargetFailure,
    TargetRefused,
    TargetTimeout,
    TargetUnavailable,
    Unsupported,
    WorkerDied,
)
from contract.json_schema import UnusableSchema
from deck.alfred.calling import deadline
from deck.alfred.calling.masking import Masker
from deck.alfred.outcome import FallbackCause, Origin, Outcome, Source, deployment_used
from deck.alfred.recording import columns as record
from deck.alfred.routing.plan import Plan
from deck.alfred.routing.rules import rules_for
from deck.alfred.routing.targets import Candidate
from deck.alfred.run import Run
from ledger.log.columns import Columns
from ledger.log.spend import Reservation
from providers.base import Answer, Job
from providers.chat import SchemaMismatch


class Call:
    def __init__(
        self, run: Run, candidate: Candidate, job: Job, on_turn: Callable[[], None]
    ) -> None:
        self._run = run
        self._candidate = candidate
        self._target = candidate.target
        self._job = job
        self._on_turn = on_turn
        self._transport = run.services.transports[candidate.target.protocol]
        self._health = run.services.health.of(candidate)
        self._prepare_error: TargetFailure | None = None
        self._reservation: Reservation | None = None
        self._masked_kinds: list[str] | None = None

    async def prepare(self) -> None:
        """Load what the call needs. A failure is raised later by `make`, which logs it."""

        def report(note: str) -> None:
            self._run.progress.note = note

        try:
            with self._run.deadline.paused():
                await self._transport.prepare(self._target, self._run.module.name, report)
        except TargetFailure as error:
            self._prepare_error = error
        report("")

    async def reserve(self, plan: Plan, calls: float) -> None:
        """For a provider: mask the job if policy says so, and reserve its price."""
        if not self._candidate.is_external or self._prepare_error:
            return
        run = self._run
        if plan.handling.pii_filter:
            masker = Masker()
            self._job = await asyncio.to_thread(self._job.masked, masker.mask_all)
            self._masked_kinds = sorted(masker.kinds)
        estimate = self._transport.estimate_usd(self._target, self._job)
        budgets = run.services.config.budgets
        try:
            self._reservation = await run.budget.reserve(estimate, calls, plan.cost_cap, budgets)
        except CostRefusal as refusal:
            refused = error_columns(refusal) | {"provider_requested": self._target.name}
            run.step("ROUTE", "ERROR", **refused)
            raise

    async def make(
        self, plan: Plan, fallback_cause: FallbackCause | None, share_s: float, columns: Columns
    ) -> Outcome:
        run, source = self._run, Source.of(self._candidate, self._run.module)
        run.last_source = source
        run.last_deployment = deployment_used(plan.mode, source, fallback_cause)
        where: Columns = {
            "provider_requested": source.name,
            "provider_used": source.provider,
            "fallback_level": source.level,
            "deployment_used": run.last_deployment.model_dump(),
        }
        if fallback_cause and not columns["retries"]:
            cause: Columns = {
                "error_code": fallback_cause.reason,
                "error_message": fallback_cause.error,
                "detail": columns["detail"],
            }
            run.step("FALLBACK", "FALLBACK", **where | cause)
        if self._masked_kinds is not None:
            detail = {**(columns["detail"] or {}), "masked": self._masked_kinds}
            columns = {**columns, "detail": detail}
        intent = where | columns | record.policy_columns(plan) | {"model_id": source.model}
        finish = run.begin("TRANSFORM", **intent)
        try:
            answer = await self._send(share_s, is_retry=bool(columns["retries"]))
        except BaseException as error:
            cost = 0 if self._cost_nothing(error) else None
            run.budget.spent(cost, self._reservation)
            failure = error_columns(error) | {"cost_units": cost}
            delivered = self._job.delivered()
            if delivered is None or not isinstance(error, DeckError):
                finish(step_status(error), **failure)
                raise
            finish("PARTIAL", **failure)
            notice = Notice(code="STREAM_INTERRUPTED", message=f"The answer broke off: {error}")
            source.model_id = source.model
            origin = Origin(sources=[source], fallback_cause=fallback_cause, warnings=[notice])
            return Outcome(delivered, origin, coverage=None, partial=True)
        run.budget.spent(answer.cost_usd, self._reservation)
        model = {"model_id": answer.model_id, "model_version": answer.model_version}
        origin = Origin(
            sources=[source.model_copy(update=model)],
            fallback_cause=fallback_cause,
            confidence=answer.confidence,
            tokens_input=answer.tokens_input,
            tokens_output=answer.tokens_output,
            warnings=list(answer.warnings),
        )
        finish(
            "SUCCESS",
            cost_units=answer.cost_usd,
            schema_valid=True,
            model_id=answer.model_id,
            model_version=answer.model_version,
            confidence=answer.confidence,
            tokens_input=answer.tokens_input,
            tokens_output=answer.tokens_output,
        )
        return Outcome(answer.data, origin)

    async def _send(self, share_s: float, *, is_retry: bool) -> Answer:
        run, breaker = self._run, self._run.services.config.breaker
        self._health.calling(breaker)
        await run.journal.commit()
        self._on_turn()
        started = time.monotonic()
        try:
            answer = await self._call(share_s)
            rules_for(run.module).check_answer(self._target, answer.data)
        except (BadInput, NoEngine) as error:
            run.services.health.answered(self._target)
            if isinstance(error, NoEngine):
                self._health.mark_engine_missing(error.message)
            raise
        except TargetFailure as error:
            # A caller's short timeout or wrong key must not open the breaker for everyone.
            owed_s = deadline.owner_timeout_s(self._candidate, self._job)
            hurried = isinstance(error, TargetTimeout) and time.monotonic() - started < 0.9 * owed_s
            own_key = self._target.name in (run.request.deployment.credentials or {})
            # A worker's death fails all its calls at once. Counting each would open the breaker.
            restarts = isinstance(error, WorkerDied) and not is_retry
            is_excused = hurried or own_key or restarts or error.is_counted
            if not (is_excused or isinstance(error, Unsupported | SchemaMismatch)):
                self._health.failed(breaker, error.message, is_outage=self._is_outage(error))
            raise
        run.services.health.answered(self._target)
        self._health.succeeded(answer.model_id)
        if answer.load:
            self._health.record_load(answer.load)
        return answer

    async def _call(self, share_s: float) -> Answer:
        """A job may turn out to need a further model. That loads off the clock too."""
        run = self._run
        while not self._prepare_error:
            timeouts = deadline.timeouts(
                run.request, self._candidate, self._job, share_s, run.deadline
            )
            try:
                return await self._transport.call(self._target, self._job, timeouts)
            except ModelLoading:
                if self._target.protocol != "local":  # No other is asked how its load is going.
                    raise
            await self.prepare()
        raise self._prepare_error

    def _is_outage(self, error: TargetFailure) -> bool:
        """Whether the whole worker is down. Providers and model loads fail module by module."""
        return (
            isinstance(error, TargetUnavailable | TargetRefused)
            and not isinstance(error, RateLimited)
            and not self._candidate.is_external
            and error is not self._prepare_error
        )

    def _cost_nothing(self, error: BaseException) -> bool:
        if not self._candidate.is_external and self._target.usd_per_hour == 0:
            return True
        if isinstance(error, BadInput):
            return self._candidate.is_external and not isinstance(error, UnusableSchema)
        return isinstance(error, TargetFailure) and error.unbilled


def step_status(error: BaseException) -> str:
    if isinstance(error, asyncio.CancelledError):
        return "CANCELLED"
    return "TIMEOUT" if isinstance(error, DeckError) and error.http_status == 504 else "ERROR"


def error_columns(error: BaseException) -> Columns:
    if isinstance(error, DeckError):
        return {"error_code": error.code, "error_message": error.message}
    return {}
