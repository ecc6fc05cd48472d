"""Starting the embedded Postgres and keeping it running."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from contract.errors import SetupError
from ledger.embedded import folders
from ledger.embedded.accounts import Account, chown_tree, server_account
from ledger.embedded.postmaster import PORT, Postmaster
from ledger.embedded.programs import Programs

logger = logging.getLogger(__name__)

# libpq takes whatever is not given here from the shell's PG* variables.
_CONNECTION = (
    f"port={PORT} user={folders.SUPERUSER} dbname=deck client_encoding=UTF8 hostaddr='' "
    "options='' sslmode=disable gssencmode=disable channel_binding=disable requirepeer='' "
    "target_session_attrs=any"
)
_WATCH_INTERVAL_S = 0.2
_MAX_RESTART_DELAY_S = 10


class EmbeddedPostgres:
    """A server for `folder`, whose programs live in `cache`. It never outlives this process."""

    def __init__(self, folder: Path, cache: Path) -> None:
        self._folder = folder.resolve()
        self._data = self._folder / "data"
        self._sockets = folders.socket_folder(self._folder)
        self._programs = Programs(cache.resolve())
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._pid: int | None = None

    @property
    def url(self) -> str:
        """Connects as a superuser to the database `deck`. It depends only on folder and user."""
        return f"host={self._sockets} {_CONNECTION}"

    @property
    def pid(self) -> int | None:
        """The postmaster's, or None while no server is accepting connections."""
        return self._pid

    def start(self, report: Callable[[str], None]) -> None:
        """Return once `url` accepts connections. `report` is told of the slow steps."""
        if self._thread and self._thread.is_alive():
            raise SetupError(f"The database in {self._folder} is already started")
        self._stopping.clear()
        started: Future[None] = Future()
        # Postgres shuts down when the thread that spawned it ends, so it gets one of its own.
        self._thread = threading.Thread(
            target=self._run, args=(report, started), name="postgres", daemon=True
        )
        self._thread.start()
        try:
            started.result()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """End open sessions, write a checkpoint and wait for every process to go."""
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _run(self, report: Callable[[str], None], started: Future[None]) -> None:
        try:
            with ExitStack() as held:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                lock = held.enter_context(closing(folders.FolderLock(self._folder)))
                lock.acquire(self._folder)
                user = self._prepare(report, held)
                with self._running(user) as postmaster:
                    self._create_database()
                    started.set_result(None)
                    self._watch(postmaster)
                self._keep_restarting(user, lock)
        except Exception as error:
            if started.done():
                logger.exception("The supervision of Postgres failed")
            elif isinstance(error, OSError | psycopg.Error):
                message = f"Could not start the database in {self._folder}: {error}"
                started.set_exception(SetupError(message))
            else:
                started.set_exception(error)

    def _prepare(self, report: Callable[[str], None], held: ExitStack) -> Account:
        self._programs.install(report)
        user = server_account(self._data)
        if not self._data.exists():
            report(f"Creating the database in {self._folder}")
            folders.create_data(self._data, self._programs, user)
        # Data that root copied into place belongs to root, and Postgres could not read it.
        chown_tree(self._data, user)
        # The socket's folder is kept across restarts, so that no other user can take its name
        # while clients reconnect.
        folders.claim_socket_folder(self._folder, user).close()
        held.callback(folders.remove_socket_folder, self._folder, user)
        return user

    @contextmanager
    def _running(self, user: Account) -> Iterator[Postmaster]:
        # Claimed for each run, since a cleaner of /tmp may have taken the last one's.
        with closing(folders.claim_socket_folder(self._folder, user)):
            postmaster = Postmaster(self._data, self._sockets, self._programs, user)
            try:
                postmaster.wait_until_ready(self._stopping)
                self._pid = postmaster.pid
                yield postmaster
            finally:
                self._pid = None
                postmaster.stop()

    def _create_database(self) -> None:
        with psycopg.connect(make_conninfo(self.url, dbname="postgres"), autocommit=True) as db:
            if not db.execute("SELECT FROM pg_database WHERE datname = 'deck'").rowcount:
                db.execute("CREATE DATABASE deck")

    def _watch(self, postmaster: Postmaster) -> None:
        while not self._stopping.wait(_WATCH_INTERVAL_S):
            if not postmaster.is_reachable():
                logger.warning("Postgres has died or lost its socket; restarting it")
                return

    def _keep_restarting(self, user: Account, lock: folders.FolderLock) -> None:
        delay = 0.0
        while not self._stopping.wait(delay):
            try:
                if not lock.is_at(self._folder):
                    raise SetupError(f"{self._folder} was replaced: start DECK again")
                with self._running(user) as postmaster:
                    delay = 0
                    self._watch(postmaster)
            except (SetupError, OSError) as error:
                delay = min(2 * delay + 0.25, _MAX_RESTART_DELAY_S)
                if not self._stopping.is_set():
                    logger.error("Could not restart Postgres: %s", error)
