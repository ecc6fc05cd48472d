"""Watching the folders that the policy names, for as long as it names them."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio.to_thread

from contract.errors import DeckError, LedgerUnavailable, SetupError
from deck.config.schema import WatchedFolder
from deck.folders import storable_name
from deck.sherpa.identity import Subject
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.watching.arrivals import Arrival, Arrivals, Changed
from deck.sherpa.watching.taking import take
from deck.sherpa.watching.versions import compare_edits

log = logging.getLogger(__name__)

TICK_S = 1
RESCAN_S = 60
"""A network share does not announce what other machines write to it."""


@dataclass(frozen=True)
class FolderHealth:
    state: Literal["ok", "warning", "failed"]
    detail: str


@dataclass(frozen=True)
class _Plan:
    folder: WatchedFolder
    own: list[Path]
    """DECK's home and its backups."""
    watched: list[Path]

    def arrivals(self) -> Arrivals:
        root = self.folder.folder.resolve()
        if root in map(Path.resolve, self.own):
            raise SetupError("DECK keeps its own files there")
        others = map(Path.resolve, self.own + self.watched)
        within = [each for each in others if root in each.parents]
        return Arrivals(root, within, self.folder.quiet_seconds)


class Watcher:
    def __init__(self, sherpa: Sherpa, home: Path) -> None:
        self._sherpa = sherpa
        self._home = home
        self._watches: list[_Watch] = []

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._follow_the_policy())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task], timeout=5)

    async def health(self) -> list[FolderHealth]:
        """One for each folder in the policy, also if it was added only a moment ago."""
        plans = self._plans()
        is_current = [each.plan for each in self._watches] == plans
        watches = self._watches if is_current else [_Watch(self._sherpa, each) for each in plans]
        return [await each.health() for each in watches]

    def _plans(self) -> list[_Plan]:
        """None under a broken policy, which stops all work."""
        try:
            config = self._sherpa.config
        except DeckError:
            return []
        own = [self._home, *([config.backups.folder] if config.backups else [])]
        watched = [each.folder for each in config.watch]
        return [_Plan(each, own, watched) for each in config.watch]

    async def _follow_the_policy(self) -> None:
        while True:
            plans = self._plans()
            self._watches = [_Watch(self._sherpa, each) for each in plans]
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(each.run()) for each in self._watches]
                while self._plans() == plans:
                    if plans:
                        self._sherpa.alfred.touch()  # A background daemon stays while it watches.
                    await asyncio.sleep(TICK_S)
                for task in tasks:
                    task.cancel()


class _Watch:
    def __init__(self, sherpa: Sherpa, plan: _Plan) -> None:
        self.plan = plan
        self.folder = plan.folder
        self._sherpa = sherpa
        self._arrivals: Arrivals | None = None
        self._failure: str | None = None

    async def health(self) -> FolderHealth:
        name = storable_name(str(self.folder.folder))
        try:
            await asyncio.to_thread(_identity, self.folder.folder)
            await self._subject()
        except (DeckError, OSError) as error:
            return FolderHealth("failed", f"{name}: {_cause(error)}")
        if self._failure:
            return FolderHealth("failed", f"{name}: {self._failure}")
        if problems := dict(self._arrivals.problems) if self._arrivals else {}:
            path, cause = min(problems.items())
            example = f"such as {storable_name(str(path))}: {cause}"
            return FolderHealth("warning", f"{name}: {len(problems)} not taken, {example}")
        waiting = self._arrivals.waiting if self._arrivals else 0
        return FolderHealth("ok", f"{name}, for {self.folder.user}; {waiting} arriving")

    async def run(self) -> None:
        with _a_thread_of_its_own():
            while True:
                try:
                    await self._watch()
                except Exception as error:
                    is_known = isinstance(error, DeckError | OSError)
                    if self._failure != (cause := _cause(error)):
                        message = "%s cannot be watched: %s"
                        log.warning(message, self.folder.folder, cause, exc_info=not is_known)
                    self._failure = cause
                await asyncio.sleep(2 * TICK_S)

    async def _watch(self) -> None:
        """Returns if the folder is replaced or mounted over, which ends its notifications."""
        from watchfiles import awatch

        identity = await asyncio.to_thread(_identity, self.folder.folder)
        self._arrivals = arrivals = await asyncio.to_thread(self.plan.arrivals)
        notices = awatch(
            arrivals.root,
            watch_filter=None,
            step=250,
            rust_timeout=TICK_S * 1000,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        scan_at, has_edits = time.monotonic(), True
        async with contextlib.aclosing(notices):
            async for changes in notices:
                if await asyncio.to_thread(_identity, self.folder.folder) != identity:
                    return
                if time.monotonic() >= scan_at:
                    await asyncio.to_thread(arrivals.scan)
                    scan_at = time.monotonic() + RESCAN_S
                await asyncio.to_thread(arrivals.notice, sorted({Path(at) for _, at in changes}))
                for arrival in await asyncio.to_thread(arrivals.finished):
                    if self.folder not in self._sherpa.config.watch:
                        return
                    await self._take(arrivals, arrival)
                    has_edits = True
                if has_edits:
                    has_edits = await compare_edits(self._sherpa, await self._subject())
                self._failure = None

    async def _subject(self) -> Subject:
        return Subject(await self._sherpa.users.named(self.folder.user))

    async def _take(self, arrivals: Arrivals, arrival: Arrival) -> None:
        """One file's fault does not hold up the rest. An outage is raised, and so tried again."""
        subject = await self._subject()
        try:
            await take(self._sherpa, subject, self.folder, arrival)
        except (Changed, FileNotFoundError):
            await asyncio.to_thread(arrivals.notice, [arrival.path])
        except (LedgerUnavailable, SetupError):
            raise
        except Exception as error:
            if not isinstance(error, DeckError | OSError):
                log.exception("A watched file met a fault")
            arrivals.refused(arrival, _cause(error))
        else:
            arrivals.taken(arrival)


def _identity(folder: Path) -> tuple[int, int]:
    """Raises unless the folder can be listed, and its files reached."""
    with os.scandir(folder):
        status = os.stat(os.path.join(folder, "."))  # noqa: PTH116, PTH118
    return status.st_dev, status.st_ino


def _cause(error: Exception) -> str:
    if isinstance(error, DeckError):
        return error.message
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


@contextlib.contextmanager
def _a_thread_of_its_own() -> Iterator[None]:
    """watchfiles waits in one of the 40 threads that the HTTP server also draws on."""
    threads = anyio.to_thread.current_default_thread_limiter()
    threads.total_tokens += 1
    try:
        yield
    finally:
        threads.total_tokens -= 1
