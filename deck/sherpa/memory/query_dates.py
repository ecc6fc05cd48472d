"""The days that a query names, in Spanish or English: "ayer", "last week", "in March 2024"."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, tzinfo

from contract.base import Record
from deck.modules.task_extractor.due_dates import MONTHS, NUMBERS, WEEKDAYS, any_of
from deck.sherpa.periods import Unit, midnight, start_of
from media.text.folding import fold_aligned
from media.text.keywords import STOP_WORDS, words

Days = tuple[date, date]
"""The first day, and the first one after the last."""
Found = dict[str, str]

_UNITS: dict[str, Unit] = {
    "day": "day",
    "dia": "day",
    "week": "week",
    "semana": "week",
    "month": "month",
    "mes": "month",
    "year": "year",
    "ano": "year",
}
_UNIT = rf"(?P<unit>{'|'.join(_UNITS)})(?:e?s)?"
_LONG_UNIT = rf"(?!d){_UNIT}(?! of)"
"""In "the last day" and "the last week of school", nothing is counted from today."""
_COUNT = rf"(?P<count>\d{{1,3}}|{any_of(NUMBERS)})"
_WEEKDAY = rf"(?P<weekday>{any_of(WEEKDAYS)})"
_MONTH = rf"(?P<month>{any_of(MONTHS)})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|o)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = rf"\.?,? ?(?:del? |of )?(?:{_YEAR}|(?P<last>last year|ano pasado))"
_IN = r"(?:in|during|from|of|last|this|since|en|de|durante|desde|este)"
_SINCE = re.compile(r"\b(?:since|desde)\b")
# "Before 3 May" and "next Monday" name a day, but not the one that the memory is from.
_ANOTHER_TIME = re.compile(
    r"\b(?:before|after|until|by|prior to|next|antes|despues|hasta|para|proxim[oa])"
    r"(?: (?:del?|el|la|the))* $"
)
_LEADS_IN = re.compile(r"(?:\b(?:in|on|from|during|since|the|en|el|la|l[oa]s|del?|desde) )*$")
_OF_NOTING = re.compile(
    r"not(?:e[ds]?|as?)|wr[io]te|written|jot(?:ted)?|sa(?:y|id|ve|ved)|t(?:ell|old)|add(?:ed)?"
    r"|record(?:ed|ings?)?|remember(?:ed)?|memor(?:y|ies|ias?)|happened|talk(?:ed)?|discuss(?:ed)?"
    r"|(?:apunt|anot|guard|grab|habl|coment|agreg)(?:es?|o|ado|amos|aste)|apuntes|escribi\w*"
    r"|escrito|dij(?:e|imos)|dicho|anadi(?:do)?|recuerdos?|grabaci\w+|paso|hice|hicimos|hecho"
)
_EMPTY = frozenset(
    words(
        """down show list give everything anything something things make made take took put please
        muestra muestrame ensename dame dime lista cosas tome puse favor"""
    )
).union(*STOP_WORDS.values())


class NamedPeriod(Record):
    """The days that a query names."""

    words: str
    since: datetime
    until: datetime
    """The first moment after them."""


@dataclass(frozen=True)
class DatedQuery:
    period: NamedPeriod
    topic: str | None
    """What to search for. None if the query asks for everything from those days."""


def _whole(unit: Unit, day: date, back: int = 0) -> Days:
    return start_of(unit, day, -back), start_of(unit, day, 1 - back)


def _count(found: Found) -> int:
    written = found.get("count", "1")
    return NUMBERS.get(written) or int(written)


def _ago(found: Found, today: date) -> Days:
    return _whole(_UNITS[found["unit"]], today, _count(found))


def _latest(found: Found, today: date) -> Days:
    days = {"day": 1, "week": 7, "month": 31, "year": 366}[_UNITS[found["unit"]]] * _count(found)
    return start_of("day", today, -days), start_of("day", today, 1)


def _weekend(found: Found, today: date) -> Days:
    is_this_one = today.weekday() >= WEEKDAYS["saturday"] and "this" in found
    monday = start_of("week", today, is_this_one)
    return start_of("day", monday, -2), monday


def _weekday(found: Found, today: date) -> Days:
    back = (today.weekday() - WEEKDAYS[found["weekday"]]) % 7
    return _whole("day", today, back or 7 * ("last" in found or "pasado" in found))


def _of_last_week(found: Found, today: date) -> Days:
    return _whole("day", start_of("week", today, -1), -WEEKDAYS[found["weekday"]])


def _calendar(found: Found, today: date) -> Days:
    """With no year, the latest such day or month."""
    month = MONTHS.get(found.get("month", "")) or int(found.get("month", 1))
    day = int(found.get("day", 1))
    last_year = "last" in found or (month, day) > (today.month, today.day)
    unit: Unit = "day" if "day" in found else "month" if "month" in found else "year"
    return _whole(unit, date(int(found.get("year", today.year - last_year)), month, day))


# Of two that match, the earlier holds.
_RULES: dict[str, Callable[[Found, date], Days]] = {
    rf"{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?": _calendar,
    rf"{_DAY} (?:de |of )?{_MONTH}(?:{_OF_YEAR})?": _calendar,
    rf"{_MONTH}\.? {_DAY}(?:{_OF_YEAR})?": _calendar,
    rf"{_MONTH}{_OF_YEAR}": _calendar,
    r"day before yesterday|anteayer|antier|antes de ayer|anteanoche": lambda _, today: _whole(
        "day", today, 2
    ),
    r"yesterday|ayer": lambda _, today: _whole("day", today, 1),
    r"last night|anoche": lambda _, today: (start_of("day", today, -1), start_of("day", today, 1)),
    r"today|tonight|this (?:morning|afternoon|evening)|hoy|esta (?:manana|tarde|noche)": (
        lambda _, today: _whole("day", today)
    ),
    rf"{_WEEKDAY} (?:of )?(?:last week|de la semana pasada)": _of_last_week,
    r"(?:last|the|(?P<this>this|este)|el|pasado) (?:weekend|fin de semana|finde)(?: pasado)?": (
        _weekend
    ),
    rf"(?:last|past|ultim[oa]s) {_COUNT} {_UNIT}": _latest,
    rf"(?:in the last|past|ultim[oa]) {_LONG_UNIT}": _latest,
    rf"{_COUNT} {_UNIT} ago": _ago,
    rf"hace {_COUNT} {_UNIT}": _ago,
    rf"(?:last|pasad[oa]) {_LONG_UNIT}": _ago,
    rf"{_UNIT} pasad[oa]": _ago,
    rf"(?:this|est[ae]) {_UNIT}": lambda found, today: _whole(_UNITS[found["unit"]], today),
    rf"(?:(?P<last>last|pasado)|on|since|from|d?el) {_WEEKDAY}(?P<pasado> pasado)?": _weekday,
    # "Mar" and "may" are words too, so a month alone needs its whole name and a preposition.
    rf"(?!this may){_IN} (?=may|[a-z]{{4}}){_MONTH}": _calendar,
    rf"{_IN} {_YEAR}": _calendar,
}


def read(query: str, now: datetime, zone: tzinfo) -> DatedQuery | None:
    folded, today = fold_aligned(query), now.astimezone(zone).date()
    for pattern, rule in _RULES.items():
        match = re.search(rf"(?<![\w/-])(?:{pattern})(?![\w/-])(?:'s)?", folded)
        if not match:
            continue
        if _ANOTHER_TIME.search(folded, 0, match.start()):
            return None
        found = {name: value for name, value in match.groupdict().items() if value}
        try:
            first, end = rule(found, today)
        except ValueError:
            return None
        lead = _LEADS_IN.search(folded, 0, match.start())
        start = lead.start() if lead else match.start()
        if _SINCE.search(folded, start, match.end()):
            end = start_of("day", today, 1)
        since, until = midnight(first, zone), midnight(end, zone)
        period = NamedPeriod(words=query[start : match.end()], since=since, until=until)
        rest = query[:start].rstrip() + query[match.end() :]
        return DatedQuery(period, _topic(query, rest, is_written_out=rule in (_calendar, _weekday)))
    return None


def _topic(query: str, rest: str, is_written_out: bool) -> str | None:
    """A memory's text may have "Monday" or "3 May", so those stay. "Yesterday" goes."""
    left = [word for word in words(rest) if word not in _EMPTY]
    if all(map(_OF_NOTING.fullmatch, left)) and (left or not is_written_out):
        return None
    return query if is_written_out else rest
