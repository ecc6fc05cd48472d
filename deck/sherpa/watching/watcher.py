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

from contract.errors import BadInput, DeckError, PolicyRefusal
from deck.config.schema import WatchedFolder
from deck.folders import storable_name
from deck.sherpa.identity import Subject
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.watching.arrivals import Arrival, Arrivals, Changed
from deck.sherpa.watching.taking import take

log = logging.getLogger(__name__)

TICK_S = 1
RESCAN_S = 60
"""A network share does not announce what other machines write to it."""


@dataclass(frozen=True)
class FolderHealth:
    state: Literal["ok", "warning", "failed"]
    detail: str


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
        folders = self._sherpa.config.watch
        is_current = [each.folder for each in self._watches] == folders
        watches = self._watches if is_current else self._watches_of(folders)
        return [await each.health() for each in watches]

    def _watches_of(self, folders: list[WatchedFolder]) -> "list[_Watch]":
        left_out = [self._home, *(each.folder for each in folders)]
        return [_Watch(self._sherpa, folder, left_out) for folder in folders]

    def _wanted(self) -> list[WatchedFolder]:
        """A broken policy stops all work."""
        try:
            return self._sherpa.config.watch
        except DeckError:
            return []

    async def _follow_the_policy(self) -> None:
        while True:
            self._watches = self._watches_of(folders := self._wanted())
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(each.run()) for each in self._watches]
                while self._wanted() == folders:
                    if folders:
                        self._sherpa.alfred.touch()  # A background daemon stays while it watches.
                    await asyncio.sleep(TICK_S)
                for task in tasks:
                    task.cancel()


class _Watch:
    def __init__(self, sherpa: Sherpa, folder: WatchedFolder, left_out: list[Path]) -> None:
        """What lies within this folder and in one of `left_out` is not this folder's."""
        self.folder = folder
        self._sherpa = sherpa
        self._left_out = left_out
        self._arrivals: Arrivals | None = None
        self._failure: str | None = None

    async def health(self) -> FolderHealth:
        name = storable_name(str(self.folder.folder))
        try:
            await asyncio.to_thread(_identity, self.folder.folder)
            await self._sherpa.users.named(self.folder.user)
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

        user = await self._sherpa.users.named(self.folder.user)
        identity = await asyncio.to_thread(_identity, self.folder.folder)
        root = await asyncio.to_thread(self.folder.folder.resolve)
        others = await asyncio.to_thread(lambda: [each.resolve() for each in self._left_out])
        within = [each for each in others if root in each.parents]
        self._arrivals = arrivals = Arrivals(root, within, self.folder.quiet_seconds)
        notices = awatch(
            root,
            watch_filter=None,
            step=250,
            rust_timeout=TICK_S * 1000,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        scan_at = time.monotonic()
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
                    await self._take(Subject(user), arrivals, arrival)
                self._failure = None

    async def _take(self, subject: Subject, arrivals: Arrivals, arrival: Arrival) -> None:
        """One file's fault does not hold up the rest. An outage is raised, and so tried again."""
        try:
            await take(self._sherpa, subject, self.folder, arrival)
        except (Changed, FileNotFoundError):
            await asyncio.to_thread(arrivals.notice, [arrival.path])
        except (BadInput, PolicyRefusal, OSError) as error:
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
