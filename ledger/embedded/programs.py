"""Postgres's programs: getting them, and running them."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO

from contract.errors import SetupError
from ledger.embedded.accounts import Account

MAJOR_VERSION = 18

_SPECS = (f"postgresql {MAJOR_VERSION}.*", "pgvector >=0.8")
_SCRIPTS = Path(__file__).parent


def path_digest(path: Path) -> str:
    return hashlib.sha256(bytes(path)).hexdigest()[:12]


def output_tail(output: bytes) -> str:
    """The end of a program's output, on one line."""
    lines = output.decode(errors="replace").strip().splitlines()
    return " ".join(" ".join(lines[-6:]).split())[-1000:].rstrip(".") or "it gave no reason"


class Programs:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        # A conda prefix works only where it was installed, so a cache that moves gets a new one.
        self._prefix = cache / f"postgres-{MAJOR_VERSION}-{path_digest(cache)}"

    def install(self, report: Callable[[str], None]) -> None:
        if self._prefix.exists():
            return
        report(f"Installing PostgreSQL {MAJOR_VERSION} and pgvector from conda-forge, once")
        arguments = [self._prefix, self._cache / "conda", *_SPECS]
        result = subprocess.run(
            [sys.executable, "-P", str(_SCRIPTS / "installer.py"), *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            umask=0o022,  # root's Postgres reads them as another user
            check=False,
        )
        if not self._prefix.exists():
            raise SetupError(
                f"Could not install PostgreSQL from conda-forge into {self._cache}: "
                f"{output_tail(result.stderr)}. Check the network and that folder (DECK_CACHE), "
                "or set DECK_DATABASE_URL to a PostgreSQL with pgvector"
            )

    def spawn(
        self, program: str, arguments: list[str], data: Path, user: Account, output: IO[bytes] | int
    ) -> "subprocess.Popen[bytes]":
        """Start a program on a data folder. It shuts down when the calling *thread* ends."""
        # Another user cannot walk down to the data through DECK_HOME, but may be put inside it.
        reachable = str(data) if user.uid == os.geteuid() else "/proc/self/cwd"
        launch = [_SCRIPTS / "launcher.py", os.getpid(), user.uid, user.gid, self._prefix, program]
        return subprocess.Popen(
            [sys.executable, "-I", "-S", *map(str, launch), "-D", reachable, *arguments],
            cwd=data,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for DECK, which still has rows to write
        )
