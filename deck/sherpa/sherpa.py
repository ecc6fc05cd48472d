"""What Sherpa's parts share."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from uuid import UUID
from weakref import WeakValueDictionary

from contract.errors import BadInput
from deck.alfred.alfred import Alfred
from deck.alfred.run import Services
from deck.config.schema import Config
from deck.sherpa.connections import Connections
from deck.sherpa.memory.embedder import Embedder
from deck.sherpa.models import Models

CLOCK_SKEW = timedelta(minutes=5)


class Sherpa:
    def __init__(
        self, alfred: Alfred, services: Services, wake: Callable[[str], Awaitable[None]]
    ) -> None:
        """`wake` starts a kind of background work now, instead of at the next periodic check."""
        self.alfred = alfred
        self._services = services
        self.ledger = services.ledger
        self.users = self.ledger.users
        self.vault = services.vault
        self.database = Connections(self.ledger.database)
        self.models = Models(alfred)
        self.embedder = Embedder(self.users, self.database, self.models)
        self.closing: WeakValueDictionary[UUID, asyncio.Lock] = WeakValueDictionary()
        """A lock for each session that is being ended."""
        self.wake = wake

    def now(self) -> datetime:
        return datetime.now(UTC)

    @property
    def config(self) -> Config:
        return self._services.config

    def when(self, given: datetime | None, name: str) -> datetime:
        """The time that a caller gives for something that has happened, or else the present."""
        now = self.now()
        if given and given > now + CLOCK_SKEW:
            raise BadInput(f"{name} is in the future")
        return min(given or now, now)
