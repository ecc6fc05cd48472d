"""The data folder and the socket's folder: creating them, and locking other DECKs out."""

import fcntl
import os
import shutil
import stat
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from contract.errors import SetupError
from ledger.embedded.accounts import Account, chown_tree, initdb_account
from ledger.embedded.programs import Programs, output_tail, path_digest
from ledger.store.files import sync_folder

SUPERUSER = "postgres"

_INITDB = [
    f"--username={SUPERUSER}",
    "--encoding=UTF8",
    "--locale=C.UTF-8",
    # Postgres's own collation, so that an upgrade of the C library cannot spoil an index.
    "--locale-provider=builtin",
    # Whoever can enter the socket's folder could read the data files too.
    "--auth-local=trust",
    "--auth-host=reject",
    "--no-instructions",
]
# A process that was just killed takes a moment to let go of its locks.
_LOCK_WAIT_S = 2


class FolderLock:
    """The kernel releases it when the process ends, however that happens."""

    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)

    def acquire(self, database: Path) -> None:
        deadline = time.monotonic() + _LOCK_WAIT_S
        while True:
            try:
                return fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise SetupError(
                        f"Another DECK is using the database in {database}. Stop it with "
                        "`deck stop`, or give this one a DECK_HOME of its own"
                    ) from None
                time.sleep(0.05)

    def is_at(self, path: Path) -> bool:
        return os.path.samestat(os.fstat(self.descriptor), path.stat())

    def close(self) -> None:
        os.close(self.descriptor)


def socket_folder(database: Path) -> Path:
    """In /tmp, since a socket's path is limited to about 100 bytes and TMPDIR may differ."""
    return Path("/tmp", f"deck-{os.geteuid()}-{path_digest(database)}")  # noqa: S108


def claim_socket_folder(database: Path, user: Account) -> FolderLock:
    path = socket_folder(database)
    untrusted = SetupError(
        f"Postgres's socket belongs in {path}, but what is there is not a private folder of "
        "this user's. Remove it"
    )
    try:
        path.mkdir(0o700, exist_ok=True)
        lock = FolderLock(path)
    except OSError:
        if os.path.lexists(path):
            raise untrusted from None
        raise
    try:
        status = os.fstat(lock.descriptor)
        if status.st_uid not in (os.geteuid(), user.uid) or stat.S_IMODE(status.st_mode) & 0o077:
            raise untrusted
        lock.acquire(database)
        if status.st_uid != user.uid:
            os.fchown(lock.descriptor, *user)
    except BaseException:
        lock.close()
        raise
    return lock


def remove_socket_folder(database: Path, user: Account) -> None:
    with suppress(SetupError, OSError), closing(claim_socket_folder(database, user)):
        shutil.rmtree(socket_folder(database))


def create_data(data: Path, programs: Programs, user: Account) -> None:
    """initdb runs in a temporary folder, so that a crash leaves no half-made `data`."""
    staging = Path(tempfile.mkdtemp(prefix="initdb-", dir=data.parent))
    try:
        maker = initdb_account()
        chown_tree(staging, maker)
        with programs.spawn("initdb", _INITDB, staging, maker, subprocess.PIPE) as initdb:
            output = initdb.communicate()[0]
        if initdb.returncode:
            raise SetupError(f"Could not create the database in {data}: {output_tail(output)}")
        chown_tree(staging, user)
        staging.rename(data)
    finally:
        # Last, because the initdb of a DECK that was just killed takes a moment to stop writing.
        for abandoned in data.parent.glob("initdb-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
    sync_folder(data.parent)
