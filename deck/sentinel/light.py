"""SENTINEL-LIGHT: every step of every ended request, once."""

import asyncio
from collections.abc import Sequence
from uuid import UUID

from contract.base import Record
from deck.sentinel import audits_table, findings_table, outliers, rules
from deck.sentinel.audits_table import Audit, Step, Unaudited
from deck.sentinel.findings_table import NewFinding
from deck.sentinel.outliers import Baselines
from ledger.ledger import Ledger
from ledger.log.paging import LONG_LIMIT_S

SAMPLE_ONE_IN = 50


class LightAudit(Record):
    """How many requests and steps were read, and how many findings were made."""

    requests: int = 0
    steps: int = 0
    findings: int = 0


async def audit(ledger: Ledger) -> LightAudit:
    report, after, baselines = LightAudit(), 0, None
    while True:
        async with ledger.database.transaction("all", LONG_LIMIT_S) as transaction:
            await audits_table.lock(transaction)
            page = await audits_table.unaudited(transaction, after, ledger.users.owner.user_id)
            if not page:
                return report
            baselines = baselines or await Baselines.learn(transaction)
            steps = await audits_table.steps_by_run(transaction, [each.run_id for each in page])
            audits, found = await asyncio.to_thread(_apply_rules, page, steps, baselines)
            await audits_table.record(transaction, audits)
            if found:
                await findings_table.add(transaction, "LIGHT", found)
        after = page[-1].position
        report.requests += len(page)
        report.steps += sum(request.steps for request in page)
        report.findings += len(found)


def _apply_rules(
    page: Sequence[Unaudited], steps_of: dict[str, list[Step]], baselines: Baselines
) -> tuple[list[Audit], list[tuple[int, NewFinding]]]:
    audits, all_found = [], []
    for request in page:
        steps = steps_of[request.run_id]
        if request.steps_audited is None:
            found = [*rules.findings(steps), *baselines.findings(steps)]
        else:
            last = steps[-1].step_id if steps else None
            found = [NewFinding("late_step", last, "A step joined the request after its audit")]
        is_full = any(step.profile == "FULL" for step in steps)
        reviewable = is_full and not request.is_review
        fell_back = outliers.fell_back(steps)
        audits.append(
            Audit(
                position=request.position,
                status="FLAGGED" if found else "PASSED",
                steps=len(steps),
                module_name=None if fell_back is None else steps[-1].module_name,
                fell_back=fell_back,
                awaits_seal=is_full,
                awaits_review=_why_review(steps, found) if reviewable else None,
            )
        )
        all_found += [(request.position, each) for each in found]
    return audits, all_found


def _why_review(steps: list[Step], found: list[NewFinding]) -> str | None:
    if found:
        return "escalated"
    if steps[-1].status_code in ("ERROR", "TIMEOUT", "PARTIAL"):
        return "failed"
    # The last bytes of a run's id are random and DECK's own, so no caller can avoid the sample.
    return "sampled" if UUID(steps[-1].run_id).node % SAMPLE_ONE_IN == 0 else None
