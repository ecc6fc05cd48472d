"""Running a parser in a child process, capped in memory and time.

Each call gets a new process, forked from a server that has the parsers loaded. That takes
milliseconds, also after a kill, and nothing of one user's file is left for the next. pebble's
ProcessPool was passed over: its workers share one locked pipe, which a killed one can block.
"""

import contextlib
import fcntl
import multiprocessing
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from importlib.machinery import ModuleSpec
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.context import ForkServerContext
from pathlib import Path
from typing import Any, Generic, TypeVar

import psutil
from pebble import ProcessExpired, concurrent

from contract.errors import BadInput, Cancelled, LimitExceeded, SetupError

T = TypeVar("T")

POLL_S = 0.025
_MEGABYTE = 2**20
# The cap is on CPU time, so that a busy machine refuses no file. A wall-clock limit ends a hang.
_WALL_CLOCK_FACTOR = 10
_PRELOADED = [
    "contract.modules",
    "media.audio.sandboxed",
    "media.documents.preload",
    "media.sandbox",
    "media.text.large_json",
]


@dataclass(frozen=True)
class Caps:
    memory_mb: int = 1024
    seconds: float = 60

    def out_of_memory(self) -> LimitExceeded:
        return LimitExceeded(
            f"Reading the file takes more memory than the limit of {self.memory_mb} MB "
            "(limits.parse_memory_mb)"
        )

    def out_of_time(self) -> LimitExceeded:
        return LimitExceeded(
            f"Reading the file takes longer than the limit of {self.seconds:g} seconds "
            "(limits.parse_seconds)"
        )


class Child(Generic[T]):
    """A running parser. The caps are enforced while someone calls `check` or `result`."""

    def __init__(
        self, future: Future[T], parent_pipe: Connection, caps: Caps, stop: threading.Event | None
    ) -> None:
        self._future, self._parent_pipe, self._caps, self._stop = future, parent_pipe, caps, stop
        self._pid = self._first_rss = 0

    def result(self) -> T:
        done = threading.Event()
        self._future.add_done_callback(lambda _: done.set())
        while not done.wait(POLL_S):
            self.check()
        try:
            return self._future.result()
        except MemoryError:
            raise self._caps.out_of_memory() from None
        except TimeoutError:
            raise self._caps.out_of_time() from None
        except ProcessExpired:
            raise BadInput(
                "The file crashed its parser: it is damaged, or needs more memory than there is",
                code="PARSER_CRASHED",
            ) from None

    def check(self) -> None:
        if self._stop and self._stop.is_set():
            raise Cancelled("Reading the file was cancelled")
        # Once the child has gone, `result` says how.
        with contextlib.suppress(EOFError, psutil.NoSuchProcess):
            if not self._pid:
                if not self._parent_pipe.poll():
                    return
                self._pid, self._first_rss = self._parent_pipe.recv()
            process = psutil.Process(self._pid)
            if process.memory_info().rss - self._first_rss > self._caps.memory_mb * _MEGABYTE:
                raise self._caps.out_of_memory()
            if sum(process.cpu_times()[:2]) > self._caps.seconds:
                raise self._caps.out_of_time()


def run(work: Callable[[], T], caps: Caps, stop: threading.Event | None = None) -> T:
    """`work` is pickled: a module's function, or a `partial` of one. Setting `stop` kills it."""
    with started(work, caps, stop, _WALL_CLOCK_FACTOR * caps.seconds) as child:
        return child.result()


@contextlib.contextmanager
def started(
    work: Callable[[], T], caps: Caps, stop: threading.Event | None, timeout: float | None = None
) -> Iterator[Child[T]]:
    """Leaving the block kills the child."""
    context = _context()
    _leave_deleted_folder()
    _replace_unreachable_server()
    ours, theirs = context.Pipe()
    with ours:
        try:
            with theirs:
                # Its type hints say `mp_context`, which it ignores, and would fork this process.
                in_process = concurrent.process(context=context, timeout=timeout)  # type: ignore[call-overload]
                future = in_process(_in_child)(work, theirs, caps)
        except (OSError, EOFError) as error:
            raise SetupError(f"No process could be started to read the file: {error}") from None
        yield Child(future, ours, caps, stop)


@cache
def warm_up() -> None:
    """Returns once the server has loaded the parsers."""
    run(int, Caps())


@cache
def _context() -> ForkServerContext:
    # Otherwise the server would import from the current folder, whatever that holds.
    os.environ["PYTHONSAFEPATH"] = "1"
    # Otherwise each child would import the main module again. With this spec it does not.
    sys.modules["__main__"].__spec__ = ModuleSpec("__main__", None)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    return context


def _leave_deleted_folder() -> None:
    """multiprocessing starts no child from a working folder that has been deleted."""
    try:
        Path.cwd()
    except FileNotFoundError:
        os.chdir("/")


def _replace_unreachable_server() -> None:
    """A cleaner of /tmp may delete the fork server's socket, and multiprocessing does not notice.

    It has no public way to start again, so its state is reset here. An abstract socket could not
    be deleted, but any local user could connect to it.
    """
    server: Any = forkserver._forkserver
    with server._lock:
        if server._forkserver_pid is None or _is_our_socket(Path(server._forkserver_address)):
            return
        # The old server exits once its running parsers have, and is reaped then.
        os.close(server._forkserver_alive_fd)
        threading.Thread(target=os.waitpid, args=(server._forkserver_pid, 0), daemon=True).start()
        server._forkserver_pid = server._forkserver_alive_fd = server._forkserver_address = None
        multiprocessing.current_process()._config["tempdir"] = None  # type: ignore[attr-defined]


def _is_our_socket(path: Path) -> bool:
    """Once its folder is gone, another user could make one of the same name."""
    try:
        return path.parent.lstat().st_uid == os.geteuid() and path.is_socket()
    except OSError:
        return False


def _in_child(work: Callable[[], T], parent_pipe: Connection, caps: Caps) -> T:
    memory = psutil.Process().memory_info()
    # The kernel kills this process when the other end closes, even by the parent's `kill -9`.
    # A thread could not, while a parser holds the GIL.
    fcntl.fcntl(parent_pipe, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(parent_pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(parent_pipe, fcntl.F_SETFL, os.O_ASYNC)
    parent_pipe.send((os.getpid(), memory.rss))
    # A service manager signals every process at once, which must not pass for a bad file.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # A core dump would hold the file in plaintext.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Only a backstop, since PDFium may leave out what it cannot allocate and say nothing.
    most = memory.vms + (2 * caps.memory_mb + 1024) * _MEGABYTE
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    return work()
