"""The mode and sensitivity that events and memories keep from their source."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from contract.base import Mode, Sensitivity
from contract.errors import PolicyRefusal
from deck.config.schema import Config
from deck.sherpa.inputs import Handled
from ledger.db.database import Row


@dataclass(frozen=True)
class Care:
    sensitivity: Sensitivity = Sensitivity.MEDIUM
    mode: Mode = Mode.SEMI
    """SELF_HOSTED or SEMI. EXTERNAL says where one request runs, and protects nothing."""

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(Sensitivity(row["sensitivity"]), Mode(row["mode"]))

    @classmethod
    def strictest(cls, sources: Iterable["Care"]) -> Self:
        sensitivity, mode = Sensitivity.LOW, Mode.SEMI
        for source in sources:
            sensitivity = sensitivity.at_least(source.sensitivity)
            mode = source.mode if source.mode is Mode.SELF_HOSTED else mode
        return cls(sensitivity, mode)

    @classmethod
    def asked(cls, body: Handled, source: Row | None = None) -> Self:
        """A caller may be stricter than the session or memory that it builds on, never laxer."""
        inherited = cls.of(source) if source else cls()
        own = cls(body.sensitivity or inherited.sensitivity, body.mode or inherited.mode)
        return cls.strictest([own, inherited] if source else [own])

    def for_keeping(self, config: Config) -> "Care":
        sensitivity = self.sensitivity.at_least(config.security.min_sensitivity)
        if sensitivity is Sensitivity.SECRET:
            raise PolicyRefusal(
                "SECRET content cannot be remembered: events and memories are stored as "
                "searchable text",
                code="SECRET_NOT_REMEMBERED",
            )
        return Care(sensitivity, self.mode)

    @property
    def columns(self) -> dict[str, str]:
        return {"sensitivity": self.sensitivity.value, "mode": self.mode.value}
