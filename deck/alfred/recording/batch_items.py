"""How a batch's item ends: for good, or back in the queue because a target failed it."""

from datetime import timedelta

from contract.errors import (
    CostRefusal,
    DeckError,
    InvalidOutput,
    QueueTimeout,
    RateLimited,
    RouteNotFound,
    TargetFailure,
    TargetRefused,
    TargetTimeout,
    TargetUnavailable,
)
from contract.response import Response, StatusCode
from deck.alfred.run import FailedAttempt, Run
from ledger.batches import MOST_FAILURES, Item
from ledger.log.journal import Journal

LONGEST_PAUSE_S = 60
BENEFIT_OF_DOUBT = timedelta(minutes=15)
"""For a target that takes no probe. After this long, the item may be what fails it."""


def end_item(
    journal: Journal, item: Item, run: Run | None, response: Response, error: DeckError | None
) -> None:
    if run and (failures := _temporary_failures(item, run, response, error)):
        suspect = any(_may_have_caused(item, each) for each in failures)
        counts = suspect or _paid_in_vain(run, response)
        if item.failures + counts < MOST_FAILURES:
            _put_back(run, item, failures, suspect, counts)
            return
    journal.also(
        "finish_item",
        status=response.status.code.value,
        output_ref=response.storage.output_ref,
        error_code=error and error.code,
        error_message=error and error.message,
    )
    # A replay says nothing of the target.
    if not (error or response.metadata.replayed_from):
        journal.also("end_wait", batch_id=item.batch.batch_id, module_name=item.module_name)


def _temporary_failures(
    item: Item, run: Run, response: Response, error: DeckError | None
) -> list[FailedAttempt]:
    """Those that cost the item its result, or a part of it, and that may not happen again."""
    # Sending a partial result's item again must not pay twice for the parts that it has.
    resumable = response.status.code is StatusCode.PARTIAL and (
        response.storage.intermediate_refs or response.metadata.cost_units == 0
    )
    if not (resumable or isinstance(error, TargetFailure | CostRefusal)):
        return []
    return [each for each in run.failures if _is_temporary(item, each)]


def _is_temporary(item: Item, failure: FailedAttempt) -> bool:
    if isinstance(failure.error, RouteNotFound) and not failure.candidate.is_external:
        # A proxy answers 404 while its worker is away. A probe of /health tells if that is so.
        return item.trial is None or item.trial.probe == "DOWN"
    return not isinstance(failure.error, TargetRefused | InvalidOutput)


def _paid_in_vain(run: Run, response: Response) -> bool:
    """Whether the next try would pay again for answers that this one got."""
    # With `persist_intermediate`, the references may be of steps that no later try reuses.
    if response.storage.intermediate_refs and not run.request.storage.persist_intermediate:
        return False
    return any(
        (step["step_type"], step["status_code"]) == ("TRANSFORM", "SUCCESS")
        and step.get("cost_units", 0) != 0
        for step in run.journal.finished
    )


def _may_have_caused(item: Item, failure: FailedAttempt) -> bool:
    """An item that kills its worker looks like an outage, unless the worker was down before it."""
    error, trial = failure.error, item.trial
    if isinstance(error, RateLimited | QueueTimeout) or (error.unbilled and _is_silence(error)):
        return False
    if trial is None:
        return True
    if trial.probe == "UNKNOWN" or failure.candidate.is_external:
        return not _is_silence(error) or trial.waited > BENEFIT_OF_DOUBT
    return trial.probe == "UP"


def _is_silence(error: TargetFailure) -> bool:
    return isinstance(error, TargetUnavailable | TargetTimeout)


def _put_back(
    run: Run, item: Item, failures: list[FailedAttempt], suspect: bool, counts: bool
) -> None:
    latest = {each.candidate.target.name: each for each in failures}
    own = [each for each in latest.values() if not each.candidate.is_external]
    # Where failures run on from item to item, the fault is the target's, whatever its probe says.
    spreading = not item.failures and any(
        run.services.health.of(each.candidate).is_open for each in latest.values()
    )
    tries = item.trial.number if item.trial else 0
    pause_s = min(2**tries, LONGEST_PAUSE_S) if spreading or not suspect else 0
    run.journal.also(
        "put_back_item",
        suspect=counts,
        targets=list(latest),
        reason="; ".join(each.error.message for each in latest.values()),
        probed_module=own[-1].module.name if own else None,
        pause=timedelta(seconds=pause_s),
    )
