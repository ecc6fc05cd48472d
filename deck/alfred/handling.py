"""How a piece of content may be handled, and for how long it is kept."""

from datetime import timedelta
from typing import Self

from pydantic import Field

from contract.base import Block, Encryption, Mode, Sensitivity
from contract.modules import MODULES
from contract.modules.base import ServiceName
from contract.request import Location, Request
from deck.config.schema import SECRET_DAYS, Config
from ledger.store.blobs import Blob

_SENSITIVITY_DAYS = {
    Sensitivity.LOW: 365,
    Sensitivity.MEDIUM: 90,
    Sensitivity.HIGH: 30,
    Sensitivity.SECRET: SECRET_DAYS,
}
_LOCATION_DAYS = {
    Location.INTERNAL: 90,
    Location.EXTERNAL: 365,
    Location.LOCAL_EPHEMERAL: 1,
    Location.CLIENT_SIDE: 0,
}
_LEAST_ENCRYPTION = {
    Sensitivity.LOW: Encryption.NONE,
    Sensitivity.MEDIUM: Encryption.E2E_BASIC,
    Sensitivity.HIGH: Encryption.E2E_BASIC,
    Sensitivity.SECRET: Encryption.E2E_STRICT,
}


class Handling(Block):
    """The restrictions on content. They are stored with it, and bind all work that reads it."""

    sensitivity: Sensitivity = Sensitivity.LOW
    encryption: Encryption = Encryption.NONE
    pii_detected: bool = False
    pii_filter: bool = False
    self_hosted_only: bool = False
    owners_days: int | None = Field(default=None, exclude=True)
    """The owner's retention for this sensitivity. It may change, so it is not stored."""

    @classmethod
    def of(cls, blob: Blob) -> Self:
        return cls.model_validate(blob.handling or {})

    def as_stored(self) -> dict[str, object]:
        """Without the flags that are not set, since every piece of content has a copy."""
        return {name: value for name, value in self.model_dump().items() if value}

    def retention(self, location: Location, requested_days: int | None) -> timedelta:
        if self.owners_days and location in (Location.INTERNAL, Location.EXTERNAL):
            days = self.owners_days
        else:
            days = min(_SENSITIVITY_DAYS[self.sensitivity], _LOCATION_DAYS[location])
        return timedelta(days=days if requested_days is None else min(days, requested_days))


def owners_mode(config: Config, service: ServiceName) -> Mode:
    return config.services.policy(service).mode or config.defaults.mode


def handling_for(
    request: Request, config: Config, inherited: Handling, service: ServiceName | None = None
) -> Handling:
    """The strictest of the request, the owner's floors, the module's and the stored input."""
    asked, floor = request.security, config.security
    sensitivity = asked.data_sensitivity.at_least(floor.min_sensitivity)
    sensitivity = sensitivity.at_least(inherited.sensitivity)
    # A batch's item is stored before its module is known to exist.
    if module := MODULES.get(request.routing.module):
        sensitivity = sensitivity.at_least(module.min_sensitivity)
        service = service or module.service
    encryption = asked.encryption_profile.at_least(_LEAST_ENCRYPTION[sensitivity])
    modes = (request.deployment.mode, owners_mode(config, service or "grace"))
    return Handling(
        sensitivity=sensitivity,
        encryption=encryption.at_least(inherited.encryption),
        pii_detected=asked.pii_detected or inherited.pii_detected,
        pii_filter=request.context.pii_filter or floor.pii_filter or inherited.pii_filter,
        self_hosted_only=Mode.SELF_HOSTED in modes or inherited.self_hosted_only,
        owners_days=config.storage.retention_days.get(sensitivity),
    )
