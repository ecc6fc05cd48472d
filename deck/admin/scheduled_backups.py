"""The backups that `backups` in deployment.yaml asks for. Their files are the only record."""

import asyncio
import contextlib
import hashlib
import json
import logging
import os
import signal
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from filelock import FileLock, Timeout

from contract.errors import SetupError
from deck.alfred.run import Services
from deck.config.schema import BACKUP_KEY, Backups
from deck.config.vault import Vault
from deck.home import Home

log = logging.getLogger(__name__)

INCOMPLETE = 3
"""The exit status of `deck backup` when some files were damaged or missing."""
RETRY = timedelta(minutes=15)
_STAMP = "%Y%m%dT%H%M%S%z"


class Taken(NamedTuple):
    at: datetime
    file: Path


class Series:
    """One DECK's backups in a folder. Other files there, another DECK's too, are left alone."""

    def __init__(self, settings: Backups, home: Home, owner_id: UUID) -> None:
        self.settings = settings
        self._failure = home.folder / "backup.failed"
        # A copy that is restored as a drill has the same owner, and another home.
        digest = hashlib.sha256(owner_id.bytes + os.fsencode(home.folder)).hexdigest()
        self._prefix = f"deck-{digest[:8]}-"

    def taken(self, suffix: str = ".backup") -> list[Taken]:
        """Oldest first. One that a wrong clock dated in the future does not count."""
        pattern = f"{self._prefix}{'[0-9]' * 8}T{'[0-9]' * 6}Z{suffix}"
        found = (
            Taken(datetime.strptime(file.stem.removeprefix(self._prefix), _STAMP), file)
            for file in self.settings.folder.glob(pattern)
        )
        return sorted(each for each in found if each.at <= datetime.now(UTC))

    def obstacle(self, vault: Vault) -> str | None:
        """What the owner must put right before any backup can be taken."""
        if BACKUP_KEY not in vault.secrets():
            return f"There is no passphrase: run `deck vault set {BACKUP_KEY}`"
        # It is never made here, which would hide a disk that is not mounted.
        if not self.settings.folder.is_dir():
            return f"There is no folder {self.settings.folder}"
        return None

    def failure(self) -> str | None:
        """Why the last attempt gave no complete backup."""
        return self._failure.read_text() if self._failure.exists() else None

    def is_due(self) -> bool:
        if self.failure() and time.time() < self._failure.stat().st_mtime + RETRY.total_seconds():
            return False
        since = datetime.now(UTC) - timedelta(hours=self.settings.every_hours)
        return all(each.at <= since for each in self.taken() + self.taken(".incomplete"))

    def next_file(self) -> Path:
        """It loses this suffix once it is known to be complete."""
        for draft in self.settings.folder.glob(f"{self._prefix}*.incomplete.new"):
            draft.unlink()
        return self.settings.folder / f"{self._prefix}{datetime.now(UTC):%Y%m%dT%H%M%SZ}.incomplete"

    def completed(self, file: Path) -> None:
        file.rename(file.with_suffix(".backup"))
        self._failure.unlink(missing_ok=True)
        self.prune()

    def failed(self, cause: str) -> None:
        self._failure.write_text(cause)

    def prune(self) -> None:
        """Counted apart, since an old complete backup may hold what the incomplete ones lack."""
        for suffix in (".backup", ".incomplete"):
            for old in self.taken(suffix)[: -self.settings.keep]:
                old.file.unlink()


def series_of(services: Services, home: Home) -> Series | None:
    settings = services.config.backups
    return Series(settings, home, services.ledger.users.owner.user_id) if settings else None


class ScheduledBackups:
    def __init__(self, services: Services, home: Home) -> None:
        self._services = services
        self._home = home

    async def round(self) -> None:
        """Take a backup if one is due. Two DECKs may share a home, so it holds a lock."""
        if (series := series_of(self._services, self._home)) is None:
            return
        lock = FileLock(self._home.folder / "backup.lock", blocking=False, mode=0o600)
        with contextlib.suppress(Timeout), lock:
            try:
                # In threads, since the folder may be on a slow network.
                is_blocked = await asyncio.to_thread(series.obstacle, self._services.vault)
                if not is_blocked and await asyncio.to_thread(series.is_due):
                    await self._take(series)
            except (SetupError, OSError) as error:
                log.warning("The scheduled backup failed: %s", error)
                series.failed(str(error))

    async def _take(self, series: Series) -> None:
        """By the command, whose compression and encryption then slow no request."""
        file = await asyncio.to_thread(series.next_file)
        passphrase = self._services.vault.secrets()[BACKUP_KEY]
        command = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "deck.cli.main", "backup", str(file), "--json"),
            env=os.environ | {"DECK_BACKUP_PASSPHRASE": passphrase},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        try:
            output, _ = await command.communicate()
        finally:
            if command.returncode is None:
                command.send_signal(signal.SIGINT)  # It then removes what it has written.
        if command.returncode == 0:
            await asyncio.to_thread(series.completed, file)
            log.info("A backup was saved in %s", file.parent)
        elif command.returncode == INCOMPLETE:
            await asyncio.to_thread(series.prune)
            saved = json.loads(output)
            first = next(iter(saved["damaged"] + saved["missing"]), "the sealed log")
            raise SetupError(f"{file} is incomplete, since {first} is damaged or missing")
        elif output:
            raise SetupError(json.loads(output)["errors"][0]["message"])
        else:
            raise SetupError(f"`deck backup` ended with status {command.returncode}")
