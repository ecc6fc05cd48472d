"""Retention: removing expired content, and orphans (files that no row names)."""

import asyncio
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice

from contract.base import Sensitivity
from contract.errors import SetupError
from ledger.db.database import as_json
from ledger.ledger import Ledger
from ledger.store import integrity
from ledger.store.content import LONGEST_UPLOAD
from ledger.store.packs import Span
from ledger.store.places import INTERNAL, Found, Place, run_in
from ledger.store.places.folder import AREAS

log = logging.getLogger(__name__)

SWEEP_EVERY = timedelta(hours=6)
ORPHAN_AGE = 2 * LONGEST_UPLOAD
MOST_LISTED = 1000

_AREA = rf"((archive|data)/)?({'|'.join(AREAS)})"
_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_CONTENT_FILE_NAME = re.compile(rf"{_AREA}/([0-9a-f-]+/)*{_ID}")
_PACK_NAME = re.compile(rf"{_AREA}/packs/{_ID}")


@dataclass
class Report:
    """What was removed, or in a dry run what would be."""

    dry_run: bool
    counts: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys(
            ("content", "intermediates", "replays", "queued_requests", "orphans"), 0
        )
    )
    size_bytes: int = 0
    items: list[dict[str, object]] = field(default_factory=list)
    """The first MOST_LISTED."""
    problems: list[str] = field(default_factory=list)

    def add(self, kind: str, ref: str, size_bytes: int) -> None:
        self.counts[kind] += 1
        self.size_bytes += size_bytes
        if len(self.items) < MOST_LISTED:
            self.items.append({"kind": kind, "ref": ref, "size_bytes": size_bytes})


class Retention:
    def __init__(
        self, ledger: Ledger, owners_days: Callable[[], dict[Sensitivity, int]] = dict
    ) -> None:
        self._ledger = ledger
        self._owners_days = owners_days
        self._applied: dict[Sensitivity, int] = {}
        self._database = ledger.database
        self._lock = asyncio.Lock()

    async def round(self) -> None:
        """Runs every minute, and is skipped while the previous run is still going."""
        if self._lock.locked():
            return
        report = Report(dry_run=False)
        async with self._lock:
            await self._lengthen_retention(report)
            await self._expire(report, wait_for_backup=False)
            if await self._database.all("all", "sweep_is_due", every=SWEEP_EVERY):
                await self._sweep(report)
        for problem in report.problems:
            log.warning("Retention: %s", problem)

    async def collect(self, *, dry_run: bool, lost: bool = False) -> Report:
        """With `lost`, the owner also gives up the files that are damaged or missing."""
        report = Report(dry_run)
        async with self._lock:
            await self._lengthen_retention(report)
            await self._count_expired(report)
            if lost:
                await self._give_up_lost(report)
            if not dry_run:
                await self._expire(report, wait_for_backup=True)
            await self._sweep(report)
        return report

    async def _lengthen_retention(self, report: Report) -> None:
        """Apply a longer retention to stored content. A shorter one affects only new content."""
        try:
            days = self._owners_days()
        except SetupError as error:
            report.problems.append(error.message)
            return
        if days and days != self._applied:
            async with self._database.transaction("all", limit_s=600) as transaction:
                row = await transaction.one(
                    "lengthen_retention",
                    days=as_json({level.value: count for level, count in days.items()}),
                    ephemeral=f"{INTERNAL}ephemeral/",
                )
            if row["count"]:
                log.info("Retention: %d stored files are now kept for longer", row["count"])
        self._applied = days

    async def _count_expired(self, report: Report) -> None:
        (queued,) = await self._database.all("all", "expired_requests")
        report.counts["queued_requests"], after = queued["count"], ""
        while rows := await self._database.all("all", "expired_content", after=after):
            for row in rows:
                kind = "intermediates" if "/intermediate/" in row["ref"] else "content"
                report.add(kind, row["ref"], row["size_bytes"])
                report.counts["replays"] += row["replay"]
            after = rows[-1]["ref"]

    async def _give_up_lost(self, report: Report) -> None:
        report.counts["lost"] = 0
        for ref, size_bytes in (await integrity.lost_files(self._ledger)).items():
            report.add("lost", ref, size_bytes)
            if not report.dry_run:
                await integrity.give_up(self._ledger, ref)

    async def _expire(self, report: Report, wait_for_backup: bool) -> None:
        async with self._database.transaction("all", limit_s=120) as transaction:
            await transaction.run("forget_expired_requests")
        try:
            await self._ledger.content.remove_expired(wait_for_backup=wait_for_backup)
            await self._ledger.keys.move_off_retired()
        except SetupError as error:
            report.problems.append(error.message)

    async def _sweep(self, report: Report) -> None:
        places = self._ledger.content.places
        try:
            if mark := places.other_mark():
                report.problems.append(
                    f"Another database has used {mark.parent}, so no file there is taken for an "
                    f"orphan. If that database is gone for good, delete {mark}."
                )
            else:
                await self._sweep_place(places.folder, report)
            if places.layout.bucket():
                await self._sweep_place(places.bucket(), report)
        except SetupError as error:
            report.problems.append(error.message)
        if not report.dry_run:
            await self._database.run("all", "note_sweep")

    async def _sweep_place(self, place: Place, report: Report) -> None:
        before = datetime.now(UTC) - ORPHAN_AGE
        old = (
            f
            for f in place.listing()
            if f.modified < before and _CONTENT_FILE_NAME.fullmatch(f.name)
        )
        while page := await run_in(place, _next_page, old):
            rows = await self._database.all("all", "recorded_files", file_names=list(page))
            orphans = [page[name] for name in page.keys() - {row["file_name"] for row in rows}]
            if not report.dry_run:
                await run_in(place, place.remove, [orphan.name for orphan in orphans])
            for orphan in orphans:
                report.add("orphans", place.address(orphan.name), orphan.size_bytes)
        if not report.dry_run:
            await self._sweep_packs(place, before)
            await run_in(place, place.tidy, before)

    async def _sweep_packs(self, place: Place, before: datetime) -> None:
        folder = self._ledger.content.places.folder
        old = (f for f in place.listing() if f.modified < before and _PACK_NAME.fullmatch(f.name))
        while page := await run_in(place, _next_page, old):
            for pack, found in page.items():
                rows = await self._database.all("all", "pieces_of_pack", pack=pack)
                if not (kept := [span for row in rows if (span := Span.of(row["version"]))]):
                    await run_in(place, place.remove, [found.name])
                elif place is folder:
                    await run_in(place, folder.erase_all_but, found.name, kept)


def _next_page(found: Iterator[Found]) -> dict[str, Found]:
    return {each.name.rpartition("/")[2]: each for each in islice(found, 1000)}
