"""The audits' checks of the sealed log. What they find is stored, so that any page can show it."""

from uuid import UUID

from deck.notario import damage_table, seals_table
from deck.notario.damage_table import Problem
from deck.notario.damage_table import known as known
from deck.notario.key_store import KeyStore
from deck.notario.verifying import FIRST_RUN, LogCheck, Verification
from ledger.db.database import Database
from ledger.log.paging import LONG_LIMIT_S

STEPS_PER_ROUND = 20_000
MESSAGE = "The sealed log is damaged, so traces and figures may be wrong. Run: deck audit"


async def warnings(database: Database) -> list[str]:
    """For a list or a total read from the log, which cannot show a row that was deleted."""
    return [MESSAGE] if (await known(database)).is_damaged else []


async def check_all(database: Database, key_store: KeyStore) -> Verification:
    check = LogCheck(key_store)
    async with database.transaction("all", LONG_LIMIT_S) as transaction:
        await seals_table.lock(transaction)
        await check.leaves(transaction)
        check.add(await damage_table.added_steps(transaction, FIRST_RUN, None))
        check.add(await damage_table.lost_steps(transaction, FIRST_RUN, None))
        await damage_table.forget_checks(transaction)
        await damage_table.record_check(transaction, "leaves", check.problems)
    return check.report()


async def check_next_part(
    database: Database, key_store: KeyStore, steps: int = STEPS_PER_ROUND
) -> None:
    """Go on from where any DECK last stopped, and start again after the end."""
    leaves, requests = LogCheck(key_store), LogCheck(key_store)
    async with database.transaction("all", LONG_LIMIT_S) as transaction:
        await seals_table.lock(transaction)
        starts = await damage_table.resume_points(transaction)
        leaf = await leaves.leaves(transaction, int(starts.get("leaves") or 0), steps)
        await damage_table.record_check(transaction, "leaves", leaves.problems, leaf)

        start = UUID(starts.get("requests") or FIRST_RUN.hex)
        end = await damage_table.run_after(transaction, start, steps)
        requests.add(await damage_table.added_steps(transaction, start, end))
        requests.add(await damage_table.lost_steps(transaction, start, end))
        await damage_table.record_check(transaction, "requests", requests.problems, end)


async def record_sealing(database: Database, refusal: str | None) -> None:
    """Sealing notices a cut log at once, where `check_next_part` may take hours to get there."""
    async with database.transaction("all") as transaction:
        problems = [Problem("log", refusal)] if refusal else []
        await damage_table.record_check(transaction, "end", problems)
