"""How every command finds its daemon and its token. The HTTP libraries load only when used."""

import os
from typing import TYPE_CHECKING, Any

from deck.cli.show import note

if TYPE_CHECKING:
    from deck.client import Client


def connect() -> "Client":
    from deck.cli.upgrade import replace_older_daemon
    from deck.client import Client

    replace_older_daemon()
    return Client(token=_token(), report=note)


def connection_settings() -> dict[str, Any]:
    """httpx's settings, for a connection that `Client` cannot make."""
    from deck.cli.upgrade import replace_older_daemon
    from deck.client.connection import local_settings

    replace_older_daemon()
    return local_settings(_token(), note)


def _token() -> str | None:
    """None stands for the owner's."""
    return os.environ.get("DECK_TOKEN", "").strip() or None
