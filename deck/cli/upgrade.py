"""After an upgrade, the daemon that is running still has the code from before it."""

import re
import shlex

from deck.cli.show import note
from deck.client.launch import stop_daemon
from deck.home import Daemon, Home, code_changed_at, installed_version, start_up_settings
from deck.systemd import NAME, Service


def replace_older_daemon() -> None:
    """Stop it if that costs nobody anything, so that the command starts a new one. Else say so."""
    home = Home()
    daemon = home.daemon()
    if daemon is None or not _is_older(daemon):
        return
    remedy, service = "deck stop", Service(home.folder)
    if daemon.background:
        # A new one would lack the variables of the shell that started this one.
        if daemon.variables == start_up_settings() and _is_idle(home, daemon):
            note("Restarting DECK, which is older than this command")
            stop_daemon(home)
            return
    elif not service.is_installed:
        remedy = "deck stop; deck serve"
    elif service.runs_this_python:
        remedy = shlex.join(service.command("systemctl", "restart", NAME))
    else:
        remedy = "deck service install"
    note(f"warning: the running DECK is older than this command. To restart it: {remedy}")


def _is_older(daemon: Daemon) -> bool:
    """By its version and, since a clone changes under one number, then by its files' times."""
    if daemon.code_changed_at == (changed_at := code_changed_at()):
        return False  # The usual case, which spares a command the search for its own version.
    its, own = (
        [int(number) for number in re.findall(r"\d+", each)[:3]]
        for each in (daemon.version, installed_version())
    )
    return (its, daemon.code_changed_at) < (own, changed_at)


def _is_idle(home: Home, daemon: Daemon) -> bool:
    import httpx

    from deck.client.connection import daemon_settings

    try:
        with httpx.Client(**daemon_settings(home, daemon, None)) as http:
            metrics = http.get("/metrics", timeout=10).text
    except httpx.HTTPError:
        return False
    return bool(re.search(r"^deck_requests_in_progress 0\.0$", metrics, re.MULTILINE))
