"""How a batch's item ends: for good, or back in the queue because a target failed it."""

from datetime import timedelta

from contract.errors import (
    CostRefusal,
    DeckError,
    InvalidOutput,
    QueueTimeout,
    RateLimited,
    RouteNotFound,
    SetupUnusable,
    TargetFailure,
    TargetRefused,
    TargetTimeout,
    TargetUnavailable,
)
from contract.response import Response, StatusCode
from deck.alfred.run import FailedAttempt, Run
from ledger.batches import MOST_FAILURES, Item, waits
from ledger.batches.queue import finish_item, release_item
from ledger.log.journal import Journal

LONGEST_PAUSE_S = 60
LONGEST_SILENCE = timedelta(minutes=15)
"""How long a target with no health check may be silent before its failures count against it."""


def end_item(
    journal: Journal, item: Item, run: Run | None, response: Response, error: DeckError | None
) -> None:
    if isinstance(error, SetupUnusable):
        release_item(journal)  # It starts again once the owner has mended the file.
        return
    if run and (failures := _temporary_failures(item, run, response, error)):
        suspect = any(_may_have_caused(item, each) for each in failures)
        counts_as_failure = suspect or _would_pay_again(run, response)
        if item.failures + counts_as_failure < MOST_FAILURES:
            _put_back(run, item, failures, suspect, counts_as_failure)
            return
    finish_item(journal, response.status.code.value, response.storage.output_ref, error)
    # A stored answer does not show that the target is back, so the batch keeps waiting.
    if not (error or response.metadata.replayed_from):
        waits.end(journal, item.batch.batch_id, item.module_name)


def _temporary_failures(
    item: Item, run: Run, response: Response, error: DeckError | None
) -> list[FailedAttempt]:
    """The failures that left the item without a whole result, and may not happen again."""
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


def _would_pay_again(run: Run, response: Response) -> bool:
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
    if isinstance(error, RateLimited | QueueTimeout) or (error.unbilled and _is_no_answer(error)):
        return False
    if trial is None:
        return True
    if trial.probe == "UNKNOWN" or failure.candidate.is_external:
        return not _is_no_answer(error) or trial.waited > LONGEST_SILENCE
    return trial.probe == "UP"


def _is_no_answer(error: TargetFailure) -> bool:
    return isinstance(error, TargetUnavailable | TargetTimeout)


def _put_back(
    run: Run, item: Item, failures: list[FailedAttempt], suspect: bool, counts_as_failure: bool
) -> None:
    latest = {each.candidate.target.name: each for each in failures}
    self_hosted = [each for each in latest.values() if not each.candidate.is_external]
    # An open breaker at an item's first failure means that other items failed too. The target is
    # then at fault, whatever its health check says, so the batch pauses.
    target_is_failing = not item.failures and any(
        run.services.health.of(each.candidate).is_open for each in latest.values()
    )
    tries = item.trial.number if item.trial else 0
    pause_s = min(2**tries, LONGEST_PAUSE_S) if target_is_failing or not suspect else 0
    waits.put_back_item(
        run.journal,
        counts_as_failure=counts_as_failure,
        targets=list(latest),
        reason="; ".join(each.error.message for each in latest.values()),
        probed_module=self_hosted[-1].module.name if self_hosted else None,
        pause=timedelta(seconds=pause_s),
    )
