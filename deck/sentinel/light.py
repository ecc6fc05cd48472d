"""SENTINEL-LIGHT: every step of every ended request, once."""

import asyncio
from collections import Counter
from uuid import UUID

from deck.sentinel import outliers, rules
from deck.sentinel.outliers import Norms
from deck.sentinel.rules import Finding
from ledger.db.database import Row, as_json
from ledger.ledger import Ledger
from ledger.log.paging import LONG_LIMIT_S, next_page, steps_by_run

SAMPLE_ONE_IN = 50


async def audit(ledger: Ledger) -> dict[str, int]:
    """Returns how many requests and steps it read, and how many findings it made."""
    counts = Counter(requests=0, steps=0, findings=0)
    after, norms, owner = 0, None, ledger.users.owner.user_id
    while True:
        async with ledger.database.transaction("all", LONG_LIMIT_S) as transaction:
            await transaction.run("lock_audits")
            page = await next_page(transaction, "unaudited", after, owner=owner)
            if not page:
                return dict(counts)
            norms = norms or await Norms.learn(transaction)
            steps = await steps_by_run(transaction, "steps_to_audit", page)
            audits, found = await asyncio.to_thread(_judge, page, steps, norms)
            after = page[-1]["position"]
            await transaction.run("record_audits", audits=as_json(audits))
            if found:
                await transaction.run("add_findings", auditor="LIGHT", findings=as_json(found))
        read = sum(request["steps"] for request in page)
        counts.update(requests=len(page), steps=read, findings=len(found))


def _judge(
    page: list[Row], steps_of: dict[str, list[Row]], norms: Norms
) -> tuple[list[Row], list[Row]]:
    audits, all_found = [], []
    for request in page:
        steps = steps_of[request["run_id"]]
        if request["steps_audited"] is None:
            found = [*rules.findings(steps), *norms.findings(steps)]
        else:
            last = steps[-1]["step_id"] if steps else None
            found = [Finding("late_step", last, "A step joined the request after its audit")]
        is_full = any(step["profile"] == "FULL" for step in steps)
        reviewable = is_full and not request["is_review"]
        outcome = outliers.fell_back(steps)
        audits.append(
            {
                "position": request["position"],
                "status": "FLAGGED" if found else "PASSED",
                "steps": len(steps),
                "module_name": None if outcome is None else steps[-1]["module_name"],
                "fell_back": outcome,
                "awaits_seal": is_full,
                "awaits_review": _why_review(steps, found) if reviewable else None,
            }
        )
        all_found += [{"position": request["position"], **each._asdict()} for each in found]
    return audits, all_found


def _why_review(steps: list[Row], found: list[Finding]) -> str | None:
    if found:
        return "escalated"
    if steps[-1]["status_code"] in ("ERROR", "TIMEOUT", "PARTIAL"):
        return "failed"
    # The id's end is random, and no caller chooses it.
    return "sampled" if UUID(steps[-1]["run_id"]).node % SAMPLE_ONE_IN == 0 else None
