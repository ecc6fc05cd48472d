"""Finding, starting and stopping the daemon."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable

from contract.errors import SetupError
from deck.home import Daemon, Home, start_up_settings
from deck.systemd import Service

POLL_S = 0.02
STOP_PATIENCE_S = 60
LARGEST_LOG_BYTES = 10 * 1024 * 1024


def running_daemon(home: Home, report: Callable[[str], None]) -> Daemon:
    service = Service(home.folder)
    daemon = home.daemon() or (
        _start_service(home, service, report) if service.is_installed else _start(home, report)
    )
    # Otherwise a stricter DECK_CONFIG, say, would be ignored without a word.
    for name, digest in start_up_settings().items():
        if daemon.settings.get(name) != digest:
            command = "deck service install" if service.is_installed else "deck stop"
            raise SetupError(
                f"The running DECK was started with another {name}. Run `{command}` to restart "
                f"it with this one, or unset {name}."
            )
    return daemon


def _start_service(home: Home, service: Service, report: Callable[[str], None]) -> Daemon:
    """A daemon of the command's own would lack the service's variables and address."""
    report("Starting DECK's service")
    while not (daemon := home.daemon()):
        # systemd takes one that is still on its way out for a running one, and starts nothing.
        if not home.daemon_is_alive():
            service.start()
        time.sleep(POLL_S)
    return daemon


def _start(home: Home, report: Callable[[str], None]) -> Daemon:
    home.log.touch(mode=0o600)
    if home.log.stat().st_size > LARGEST_LOG_BYTES:
        home.log.replace(home.log.with_suffix(".log.old"))
        home.log.touch(mode=0o600)
    child: subprocess.Popen[bytes] | None = None
    with home.log.open("ab") as output, home.log.open(errors="replace") as log:
        log.seek(0, os.SEEK_END)
        while not (daemon := home.daemon()):
            # The daemon logs its slow steps, such as installing Postgres. They are shown to the
            # waiting user.
            failed, lines = child and child.poll(), _messages(log.read())
            if failed:
                raise SetupError("\n".join(lines) or f"DECK could not start; see {home.log}")
            for line in lines:
                if "is listening" not in line:
                    report(line)
            if (child is None or child.returncode == 0) and not home.daemon_is_alive():
                child = subprocess.Popen(
                    [sys.executable, "-P", "-m", "deck.daemon"],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            time.sleep(POLL_S)
    return daemon


def _messages(logged: str) -> list[str]:
    """The messages in the daemon's log, without those about requests.

    A crash is plain text, not JSON.
    """
    messages = []
    for line in logged.splitlines():
        try:
            if "trace_id" not in (entry := json.loads(line)):
                messages.append(entry["message"])
        except (ValueError, LookupError, TypeError):
            messages.append(line)
    return messages


def stop_daemon(home: Home) -> bool:
    """Return once it has gone. False if none was running."""
    give_up, signalled = time.monotonic() + STOP_PATIENCE_S, False
    while home.daemon_is_alive():
        if time.monotonic() > give_up:
            raise SetupError(f"DECK has not stopped after {STOP_PATIENCE_S} s; see {home.log}")
        if not signalled and (daemon := home.daemon()):
            os.kill(daemon.pid, signal.SIGTERM)
            signalled = True
        time.sleep(POLL_S)
    return signalled
