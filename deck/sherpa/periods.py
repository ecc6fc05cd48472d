"""The `since` and `until` of a listing or a search, as people type them."""

import re
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from tzlocal import get_localzone

from contract.base import Block

Unit = Literal["day", "week", "month", "year"]

OUT_OF_ORDER = "since is later than until"

_PLAIN_DATE = re.compile(r"(?P<year>\d{4})(?:-(?P<month>\d\d?)(?:-(?P<day>\d\d?))?)?")


def zone_named(name: str | None) -> tzinfo:
    """With no name, the server's."""
    return ZoneInfo(name) if name else get_localzone()


def midnight(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time(), zone)


def start_of(unit: Unit, day: date, later: int = 0) -> date:
    """The first day of the week, month or year that has `day`, or of one that many later."""
    match unit:
        case "day":
            return day + timedelta(later)
        case "week":
            return day + timedelta(7 * later - day.weekday())
        case "month":
            year, month = divmod(day.year * 12 + day.month - 1 + later, 12)
            return date(year, month + 1, 1)
        case "year":
            return date(day.year + later, 1, 1)


def _known_zone(name: str) -> str:
    try:
        zone_named(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("must be the name of a time zone, such as Europe/Madrid") from None
    return name


ZoneName = Annotated[str, AfterValidator(_known_zone)]
Bound = Annotated[datetime, WithJsonSchema({"type": "string", "examples": ["2026-03-31"]})]


class Period(Block):
    """Once validated, `since` and `until` have a zone, and `until` is the first moment left out."""

    timezone: ZoneName | None = None
    """The user's, such as Europe/Madrid. The server's own, if left out."""
    since: Bound | None = None
    """A year, a month, a day or a time."""
    until: Bound | None = None
    """A year, a month or a day, which is included, or a time, which is not."""

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.timezone)

    @field_validator("since", "until", mode="wrap")
    @classmethod
    def _in_the_zone(
        cls, given: object, as_time: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> datetime | None:
        if given is None:
            return None
        zone = zone_named(info.data.get("timezone"))
        try:
            if plain := _PLAIN_DATE.fullmatch(str(given).strip()):
                first = date(*(int(part or 1) for part in plain.groups()))
                unit: Unit = "day" if plain["day"] else "month" if plain["month"] else "year"
                moment = midnight(start_of(unit, first, info.field_name == "until"), zone)
            else:
                moment = as_time(given)
        except (ValueError, OverflowError):
            raise ValueError("must be a date such as 2026-03-31, or an ISO 8601 time") from None
        if not 1900 < moment.year < 9000:
            raise ValueError("the year is out of range")
        return moment if moment.tzinfo else moment.replace(tzinfo=zone)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(OUT_OF_ORDER)
        return self
