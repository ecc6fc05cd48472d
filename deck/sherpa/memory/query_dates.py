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
_LONG_UNIT = rf"(?!d){_UNIT}(?! of| de\b)"
"""In "the last day" and "the last week of school", nothing is counted from today."""
_COUNT = rf"(?P<count>\d{{1,3}}|{any_of(NUMBERS)})"
_WEEKDAY = rf"(?P<weekday>{any_of(WEEKDAYS)})"
_MONTH = rf"(?P<month>{any_of(MONTHS)})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|o)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_NO_AMOUNT = r"(?![.,]\d| ?(?:[€$£%]|(?:eur|usd|dol+ar|peso|pound|word|palabra|km|kilo|metr|unit)))"
_OF_YEAR = rf"\.?,? ?(?:del? |of )?(?:{_YEAR}|(?P<last>last year|ano pasado))"
_IN = r"(?:in|during|from|of|last|this|since|en|de|durante|desde|este)"
_FROM = r"(?:from|between|del?|entre)(?: the| el)?"
_TO = r"(?:to|and|al?|y)(?: the| el)?"
_SINCE = re.compile(r"\b(?:since|desde)\b")
# "Before 3 May" and "next Monday" name a day that the memory is not from, and "Plaza de Mayo" none.
_ANOTHER_TIME = re.compile(
    r"\b(?:before|after|until|by|prior to|next|antes|despues|hasta|para|proxim[oa]"
    r"|plaza|calle|avenida|avda?|paseo|parque|barrio|colonia)"
    r"(?: (?:del?|el|la|the))* $"
)
_ENDS_A_NAME = re.compile(r"\b[A-Z]\w+ (?:Today|Tonight|Yesterday|Hoy)$")
_LEADS_IN = re.compile(r"(?:\b(?:in|on|from|during|since|the|en|el|la|l[oa]s|del?|desde) )*$")
_OF_NOTING = re.compile(
    r"not(?:e[ds]?|as?)|wr[io]te|written|jot(?:ted)?|sa(?:y|id)|t(?:ell|old)"
    r"|record(?:ed)?|remember(?:ed)?|memor(?:y|ies|ias?)|happened|talk(?:ed)?|discuss(?:ed)?"
    r"|(?:apunt|anot|guard|grab|habl|coment|agreg)(?:es?|o|ado|amos|aste)|apuntes|escribi\w*"
    r"|escrito|dij(?:e|imos)|dicho|recuerdos?|paso|hice|hicimos|hecho"
    r"|logged|mention(?:ed)?|conte|contado"
)
_OF_ADDING = re.compile(
    r"\b(?:add(?:ed)?|upload(?:ed|s)?|saved?|stored?|subi(?:do|mos)?|meti(?:do|mos)?"
    r"|anadi(?:do|mos)?|(?:guard|agreg)(?:u?e|ado|amos|aste))\b"
)
_RECORDINGS = re.compile(r"recordings?|grabacion(?:es)?|audios?")
_EMPTY = frozenset(
    words(
        """down show list give everything anything something things make made take took put please
        new remind tell find get got stuff
        muestra muestrame ensename dame dime lista cosas tome puse favor nuevo busca recuerdame"""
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
    of_recordings: bool
    """Whether that is only their recordings."""
    of_adding: bool
    """Whether that is what was added on them, whatever its own date."""
    written: str
    """The date as a memory's text may have it too: "3 mayo". Empty for one such as "yesterday"."""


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


def _between_days(found: Found, today: date) -> Days:
    last, end = _calendar(found, today)
    return last.replace(day=min(int(found["first"]), last.day)), end


def _between_months(found: Found, today: date) -> Days:
    last, end = _calendar(found, today)
    return start_of("month", last, -((last.month - MONTHS[found["first"]]) % 12)), end


# Of two that match, the earlier holds.
_RULES: dict[str, Callable[[Found, date], Days]] = {
    rf"{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?": _calendar,
    rf"{_FROM} (?P<first>\d\d?)(?:st|nd|rd|th)? {_TO} {_DAY} (?:de |of )?{_MONTH}(?:{_OF_YEAR})?": (
        _between_days
    ),
    rf"{_FROM} (?P<first>{any_of(MONTHS)}) {_TO} {_MONTH}(?:{_OF_YEAR})?": _between_months,
    rf"{_DAY} (?:de |of )?{_MONTH}(?:{_OF_YEAR})?": _calendar,
    rf"{_MONTH}\.? {_DAY}(?:{_OF_YEAR})?": _calendar,
    rf"{_MONTH}{_OF_YEAR}": _calendar,
    r"day before yesterday|anteayer|antier|antes de ayer|anteanoche": lambda _, today: _whole(
        "day", today, 2
    ),
    r"yesterday|ayer": lambda _, today: _whole("day", today, 1),
    r"last night|anoche": lambda _, today: (start_of("day", today, -1), start_of("day", today, 1)),
    r"today|tonight|this (?:morning|afternoon|evening)|hoy(?! en dia)"
    r"|esta (?:manana|tarde|noche)": lambda _, today: _whole("day", today),
    rf"{_WEEKDAY} (?:of )?(?:last week|de la semana pasada)": _of_last_week,
    r"(?:last|the|(?P<this>this|este)|el|pasado) (?:weekend|fin de semana|finde)(?: pasado)?": (
        _weekend
    ),
    rf"(?:last|past|ultim[oa]s) {_COUNT} {_UNIT}": _latest,
    rf"(?:in the last|past|ultim[oa]) {_LONG_UNIT}": _latest,
    rf"{_COUNT} {_UNIT} ago": _ago,
    rf"hace {_COUNT} {_UNIT}": _ago,
    rf"(?:last|pasad[oa]) {_LONG_UNIT}": _ago,
    rf"{_UNIT} (?:pasad[oa]|anterior(?! al?\b))": _ago,
    rf"(?:this|est[ae]) {_UNIT}": lambda found, today: _whole(_UNITS[found["unit"]], today),
    rf"(?:(?P<last>last|pasado)|on|since|from|d?el) {_WEEKDAY}(?P<pasado> pasado)?": _weekday,
    # "Mar" and "may" are words too, so a month alone needs its whole name and a preposition.
    rf"(?!this may){_IN} (?=may|[a-z]{{4}}){_MONTH}": _calendar,
    rf"{_IN} {_YEAR}{_NO_AMOUNT}": _calendar,
}


def read(query: str, now: datetime, zone: tzinfo) -> DatedQuery | None:
    folded, today = fold_aligned(query), now.astimezone(zone).date()
    for pattern, rule in _RULES.items():
        match = re.search(rf"(?<![\w/-])(?:{pattern})(?![\w/-])(?:'s)?", folded)
        if not match:
            continue
        is_written_out = rule in (_calendar, _weekday, _between_days, _between_months)
        # A capital on "Today" in mid-sentence makes it a name, as in "USA Today".
        is_name = not is_written_out and _ENDS_A_NAME.search(query, 0, match.end())
        if is_name or _ANOTHER_TIME.search(folded, 0, match.start()):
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
        written = (found.get(part) for part in ("weekday", "day", "month", "year"))
        return DatedQuery(
            period,
            _topic(query, rest, is_written_out and not found.keys() & {"last", "pasado"}),
            of_recordings=bool(_RECORDINGS.search(fold_aligned(rest))),
            of_adding=bool(_OF_ADDING.search(fold_aligned(rest))),
            written=" ".join(filter(None, written)),
        )
    return None


def _topic(query: str, rest: str, is_written_out: bool) -> str | None:
    """A memory's text may have "Monday" or "3 May", so those stay. "Yesterday" goes."""
    left = [word for word in words(rest) if word not in _EMPTY]
    generic = (_OF_NOTING, _OF_ADDING, _RECORDINGS)
    has_subject = not all(any(each.fullmatch(word) for each in generic) for word in left)
    if not has_subject and (left or not is_written_out):
        return None
    return query if is_written_out else rest
