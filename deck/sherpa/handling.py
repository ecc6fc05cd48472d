"""How sessions, events and memories store their `Handling`: as a sensitivity and a mode."""

from collections.abc import Iterable
from typing import Any

from contract.base import Encryption, Mode, Record, Sensitivity
from contract.errors import PolicyRefusal
from deck.alfred.handling import Handling
from deck.config.schema import Config
from deck.sherpa.inputs import RestrictedInput


class Labelled(Record):
    """A row with those two columns."""

    sensitivity: Sensitivity = Sensitivity.MEDIUM
    mode: Mode = Mode.SEMI

    @property
    def handling(self) -> Handling:
        return Handling(
            sensitivity=self.sensitivity, self_hosted_only=self.mode is Mode.SELF_HOSTED
        )


def labels(handling: Handling) -> dict[str, Any]:
    """The two columns. EXTERNAL is never stored, since it restricts nothing."""
    mode = Mode.SELF_HOSTED if handling.self_hosted_only else Mode.SEMI
    return {"sensitivity": handling.sensitivity, "mode": mode}


def strictest(sources: Iterable[Handling]) -> Handling:
    """A restriction that has no column of its own tightens one of the two."""
    sensitivity, stays = Sensitivity.LOW, False
    for each in sources:
        is_secret = each.encryption is Encryption.E2E_STRICT
        sensitivity = sensitivity.at_least(Sensitivity.SECRET if is_secret else each.sensitivity)
        stays = stays or each.self_hosted_only or each.pii_detected or each.pii_filter
    return Handling(sensitivity=sensitivity, self_hosted_only=stays)


def requested(body: RestrictedInput, source: Labelled | None = None) -> Handling:
    """A caller may be stricter than the session or memory that it builds on, never laxer."""
    default = source or Labelled()
    own = Labelled(
        sensitivity=body.sensitivity or default.sensitivity, mode=body.mode or default.mode
    )
    return strictest([own.handling, source.handling]) if source else own.handling


def storable(handling: Handling, config: Config) -> Handling:
    """Raised to the owner's minimum sensitivity. Refuses SECRET content."""
    handling = strictest([handling, Handling(sensitivity=config.security.min_sensitivity)])
    if handling.sensitivity is Sensitivity.SECRET:
        raise PolicyRefusal(
            "SECRET content cannot be remembered: events and memories are stored as "
            "searchable text",
            code="SECRET_NOT_REMEMBERED",
        )
    return handling
