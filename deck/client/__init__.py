"""DECK's Python client. The command line is built on it."""

from deck.client.client import Client
from deck.client.result import Result

__all__ = ["Client", "Result"]
