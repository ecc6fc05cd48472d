"""Where a DECK is, and how to reach it safely."""

import os
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from contract.errors import SetupError
from contract.runtime.folders import home_folder
from contract.runtime.tls import client_context
from deck.client.launch import running_daemon
from deck.home import Daemon, Home

Tls = Path | str | ssl.SSLContext


def local_settings(token: str | None, report: Callable[[str], None]) -> dict[str, Any]:
    """For an httpx client of this machine's daemon, which is started if need be.

    Use them at once: when the daemon has gone, its port may be anyone's.
    """
    home = Home()
    return daemon_settings(home, running_daemon(home, report), token)


def daemon_settings(home: Home, daemon: Daemon, token: str | None) -> dict[str, Any]:
    token, url = token or home.master_key().owner_token, daemon.url
    if not url.startswith("https"):
        return _settings(url, token, None)
    # The address is the one that the daemon bound, which its certificate need not name.
    # The context is made afresh, since the cached one must go on checking names.
    context = client_context.__wrapped__(home.tls)
    context.check_hostname = False
    return _settings(url, token, context)


def own_daemon_at(url: str) -> Daemon | None:
    """This home's daemon, if the URL is where it listens now, over plain HTTP."""
    from deck.config.schema import is_loopback

    parts = urlsplit(url)
    is_here = parts.scheme == "http" and is_loopback(parts.hostname or "")
    daemon = Home().daemon() if is_here and os.access(home_folder(), os.W_OK) else None
    return daemon if daemon and parts.netloc.endswith(f":{urlsplit(daemon.url).port}") else None


def remote_settings(
    url: str, token: str | None, tls: Tls | None, private_network: bool
) -> dict[str, Any]:
    from deck.config.schema import is_loopback

    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise SetupError("The URL must be like https://host:8400")
    if not (token := (token or "").strip()) or not (token.isascii() and token.isprintable()):
        raise SetupError("A URL needs a token, from `deck token` or `deck user add`")
    if parts.scheme == "https":
        return _settings(url, token, _context(tls))
    if tls:
        raise SetupError("`tls` needs an https URL")
    if not (private_network or is_loopback(parts.hostname)):
        raise SetupError("Plain HTTP would expose the token. Use https, or private_network=True.")
    return _settings(url, token, None)


def _context(tls: Tls | None) -> ssl.SSLContext:
    if isinstance(tls, ssl.SSLContext):
        return tls
    if tls is None or Path(tls).is_dir():
        return client_context(None if tls is None else Path(tls))
    try:
        return ssl.create_default_context(cafile=tls)
    except OSError as error:
        raise SetupError(f"Cannot load the certificate {tls} ({error.strerror})") from None


def _settings(url: str, token: str, context: ssl.SSLContext | None) -> dict[str, Any]:
    return {
        "base_url": url,
        "headers": {"Authorization": f"Bearer {token}"},
        # DECK bounds the work itself, and a long recording takes long.
        "timeout": httpx.Timeout(None, connect=10),
        "trust_env": False,
        # Plain HTTP needs no certificates, and loading the system's is slow.
        "verify": context or False,
    }
