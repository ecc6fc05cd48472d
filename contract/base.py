"""Types that every block of the contract shares."""

from enum import StrEnum
from functools import cached_property
from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from contract.errors import BadInput

Sha256 = Annotated[
    str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True), Field(examples=["0" * 64])
]
Name = Annotated[str, StringConstraints(min_length=1, max_length=50)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Positive = Annotated[int, Field(ge=1, lt=2**31)]
Usd = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

OmittedIfNone = Annotated[T | None, Field(exclude_if=lambda value: value is None)]
"""For a reply's field that is left out, not null, when it has no value."""


class Block(BaseModel):
    """An unknown field is an error, so that a misspelt setting is never ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Record(BaseModel):
    """A row of the database or a reply of the API: data that DECK made, not a caller."""

    model_config = ConfigDict(
        hide_input_in_errors=True, json_schema_serialization_defaults_required=True
    )


class Notice(Block):
    """One entry of `errors` or `warnings`."""

    code: Name
    message: str


class Ranked(StrEnum):
    """Members are declared from weakest to strictest."""

    @cached_property
    def rank(self) -> int:
        return list(type(self)).index(self)

    def at_least(self, floor: Self) -> Self:
        return self if self.rank >= floor.rank else floor


class Profile(StrEnum):
    FULL = "FULL"
    LITE = "LITE"


class Tier(StrEnum):
    SELF_HOSTED = "SELF_HOSTED"
    EXTERNAL = "EXTERNAL"


class Mode(StrEnum):
    EXTERNAL = "EXTERNAL"
    SELF_HOSTED = "SELF_HOSTED"
    SEMI = "SEMI"

    @cached_property
    def tiers(self) -> frozenset[Tier]:
        return frozenset(Tier) if self is Mode.SEMI else frozenset({Tier(self.value)})


class Encryption(Ranked):
    NONE = "NONE"
    E2E_BASIC = "E2E_BASIC"
    E2E_STRICT = "E2E_STRICT"


class Sensitivity(Ranked):
    LOW = "LOW"
    MEDIUM = "MEDIUM"
    HIGH = "HIGH"
    SECRET = "SECRET"  # noqa: S105


class Priority(Ranked):
    LOW = "LOW"
    NORMAL = "NORMAL"
    HIGH = "HIGH"


def describe(error: ValidationError, within: str = "") -> str:
    """Name the first few faulty fields without quoting their values."""
    faults = []
    for fault in error.errors(include_input=False, include_url=False)[:5]:
        path = ".".join(str(part)[:50] for part in (within, *fault["loc"]) if part != "")
        cause = fault["msg"].removeprefix("Value error, ")
        faults.append(f"{path}: {cause}" if path else cause)
    return "; ".join(faults)


def validate(model: type[M], value: object, within: str = "") -> M:
    """Read a caller's value as `model`, or raise BadInput."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise BadInput(describe(error, within)) from None
