"""Keeps the HTTP client's imports out of `deck --help`."""

from typing import TYPE_CHECKING

from deck.cli.show import note

if TYPE_CHECKING:
    from deck.client import Client


def connect() -> "Client":
    from deck.client import Client

    return Client(report=note)
