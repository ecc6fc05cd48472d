"""One run of the Postgres server, from clearing up after the last to shutting down."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from contract.errors import SetupError
from ledger.embedded.accounts import Account
from ledger.embedded.programs import Programs, output_tail

PORT = 5432
"""Only part of the socket's name: nothing listens on TCP."""

_SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "unix_socket_permissions": "0700",
    "fsync": "on",
    "synchronous_commit": "on",
    "timezone": "UTC",
    # Errors quote values and their details quote rows, so only the server's own events are logged.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_statement": "none",
    "log_parameter_max_length": 0,
    "log_checkpoints": "off",
    "shared_buffers": "64MB",
    "max_wal_size": "256MB",
    "min_wal_size": "32MB",
    "jit": "off",
    "io_method": "sync",
    "max_logical_replication_workers": 0,
    # /dev/shm is tiny in containers, and systemd empties it when its user logs out.
    "dynamic_shared_memory_type": "mmap",
}
_MAX_LOG_BYTES = 2**20
_START_TIMEOUT_S = 600  # replaying the log after a crash, on a slow disk
_STOP_TIMEOUT_S = 20


class Postmaster:
    """The caller must hold the folder's lock. The server stops if the calling thread ends."""

    def __init__(self, data: Path, sockets: Path, programs: Programs, user: Account) -> None:
        self._user = user
        self._pid_file = data / "postmaster.pid"
        self._socket = sockets / f".s.PGSQL.{PORT}"
        self._log = data.parent / "server.log"
        # Every process of the server shows this in its title. Unlike a pid, it is never reused.
        status = data.stat()
        self._name = f"deck-{status.st_dev:x}-{status.st_ino:x}"

        self._kill_leftovers()
        self._pid_file.unlink(missing_ok=True)
        (sockets / f"{self._socket.name}.lock").unlink(missing_ok=True)
        if self._log.exists() and self._log.stat().st_size > _MAX_LOG_BYTES:
            self._log.replace(self._log.with_suffix(".log.old"))

        settings = _SETTINGS | {
            "cluster_name": self._name,
            "unix_socket_directories": sockets,
            "deck.folder": data.parent,  # for whoever reads `ps`
        }
        arguments = [f"--{name}={value}" for name, value in settings.items()]
        with open(self._log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            self._log_start = log.tell()
            self._process = programs.spawn("postgres", arguments, data, user, log)

    @property
    def pid(self) -> int:
        return self._process.pid

    def is_reachable(self) -> bool:
        return self._process.poll() is None and os.access(self._socket, os.F_OK)

    def wait_until_ready(self, stopping: threading.Event) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not self._is_ready():
            if stopping.wait(0.01):
                raise SetupError("Postgres was stopped while it was starting")
            if self._process.poll() is not None or time.monotonic() > deadline:
                reason = output_tail(self._log.read_bytes()[self._log_start :])
                raise SetupError(f"Postgres did not start: {reason}. Its log is {self._log}")

    def _is_ready(self) -> bool:
        try:
            return self._pid_file.read_bytes().rstrip().endswith(b"\nready")
        except FileNotFoundError:
            return False

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        self._process.send_signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_TIMEOUT_S)
        self._process.kill()
        if self._process.wait() != 0:
            self._kill_leftovers()

    def _kill_leftovers(self) -> None:
        """A busy backend outlives its postmaster, and no new one starts while it does."""
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while leftovers := [process for process in psutil.process_iter() if self._owns(process)]:
            for process in leftovers:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            while survivors := [process.pid for process in leftovers if _is_alive(process)]:
                if time.monotonic() > deadline:
                    raise SetupError(f"Postgres processes {survivors} will not end")
                time.sleep(0.01)

    def _owns(self, process: psutil.Process) -> bool:
        try:
            if process.name() != "postgres" or process.uids().effective != self._user.uid:
                return False
            title = " ".join(process.cmdline())
        except psutil.Error:
            return False
        return bool(re.search(rf"(^postgres: |--cluster_name=){self._name}\b", title))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
