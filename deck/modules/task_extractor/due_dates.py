"""Deadlines in Spanish and English, such as "el viernes" or "March 15th", as days."""

import calendar
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from media.text.folding import fold_aligned


def _numbered(first: int, *lists: str) -> dict[str, int]:
    return {
        name.replace("_", " "): number
        for names in lists
        for number, forms in enumerate(names.split(), first)
        for name in forms.split("|")
    }


WEEKDAYS = _numbered(
    0,
    "lunes martes miercoles jueves viernes sabado domingo",
    "monday|mon tuesday|tue|tues wednesday|wed thursday|thu|thur|thurs friday|fri saturday sunday",
)
MONTHS = _numbered(
    1,
    """enero|ene febrero marzo abril|abr mayo junio julio agosto septiembre|setiembre octubre
    noviembre diciembre|dic""",
    """january|jan february|feb march|mar april|apr may june|jun july|jul august|aug
    september|sept|sep october|oct november|nov december|dec""",
)
NUMBERS = _numbered(
    1,
    """un|una|uno|primero dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce
    quince dieciseis diecisiete dieciocho diecinueve veinte veintiuno veintidos veintitres
    veinticuatro veinticinco veintiseis veintisiete veintiocho veintinueve treinta treinta_y_uno""",
    """a|one two|a_couple_of|un_par_de three four five six seven eight nine ten eleven twelve
    thirteen fourteen fifteen""",
)
_ORDINALS = _numbered(
    1,
    """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth twenty-first
    twenty-second twenty-third twenty-fourth twenty-fifth twenty-sixth twenty-seventh
    twenty-eighth twenty-ninth thirtieth thirty-first""",
)
_FRIDAY, _SUNDAY = 4, 6


def any_of(names: dict[str, int]) -> str:
    return "|".join(sorted(names, key=len, reverse=True))


_WEEKDAY = rf"(?:{any_of(WEEKDAYS)})"
_MONTH = rf"(?P<month>{any_of(MONTHS)})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|o|°)?"
_YEAR = r"(?:\.?,? (?:del? )?(?P<year>20\d\d))?"
_ON_WEEKDAY = rf"(?:{_WEEKDAY}\.?,? )?"
_NEXT_WEEK = r"(?:la )?(?:proxima semana|semana (?:que viene|proxima|que entra))|next week"
_NEXT_MONTH = r"(?:proximo mes|mes (?:que viene|proximo|que entra))|next month"
_DEADLINE = re.compile(
    r"\b(?:by|before|until|due|than|antes del?|para|hasta|limite:?)(?: el| the)? $"
)
_OF = re.compile(r"\b(?:del?|from|of) $")
# In "ask staff on Sunday opening", the day only describes the noun after it.
_TOPIC = re.compile(r" (?:(?!morning|evening)\w{3,}ing(?! \w)|(?:\w+ing )?(?:hours|shifts)\b)")
_NOT_AHEAD = re.compile(r"\b(?:last|every|since|pasado|cada|los|desde el|desde) $")


@dataclass(frozen=True)
class Calendar:
    today: date
    day_first: bool | None = None
    """How 03/04 is read. With None, such a date is left unresolved."""

    def after(self, days: int) -> date:
        return self.today + timedelta(days)

    def in_week(self, weeks: int, weekday: int) -> date:
        return max(self.today, self.after(7 * weeks + weekday - self.today.weekday()))

    def in_month(self, months: int, day: int) -> date:
        year, month = divmod(self.today.year * 12 + self.today.month - 1 + months, 12)
        return date(year, month + 1, min(day, calendar.monthrange(year, month + 1)[1]))

    def coming(self, day: int, month: int | None, year: str | None = None) -> date | None:
        """With no year or month, the next such day. One of the last month is overdue instead."""
        if year and month:
            return date(int(year) + 2000 * (len(year) == 2), month, day)
        earliest = self.after(-30) if month else self.today
        days = (self.in_month(months, day) for months in range(-1, 14))
        fitting = (each for each in days if each.day == day and month in (None, each.month))
        return next((each for each in fitting if each >= earliest), None)


@dataclass(frozen=True)
class Due:
    start: int
    end: int
    day: date | None
    """None for a date that does not exist, or that can be read in two ways."""


Found = dict[str, str]


def _number(written: str) -> int:
    return NUMBERS.get(written) or _ORDINALS.get(written) or int(written)


def _named(found: Found, when: Calendar) -> date | None:
    return when.coming(_number(found["day"]), MONTHS.get(found.get("month", "")), found.get("year"))


def _numeric(found: Found, when: Calendar) -> date | None:
    first, second = int(found["first"]), int(found["second"])
    if when.day_first is None and first != second and max(first, second) <= 12:
        return None
    day_first = first > 12 or (second <= 12 and when.day_first)
    day, month = (first, second) if day_first else (second, first)
    return when.coming(day, month, found.get("year")) if month else None


def _weekday(found: Found, when: Calendar) -> date:
    days = (WEEKDAYS[found["weekday"]] - when.today.weekday()) % 7
    return when.after(days or (0 if found.get("this") else 7))


def _in_next_week(found: Found, when: Calendar) -> date:
    return when.in_week(1, WEEKDAYS[found["weekday"]])


def _period(found: Found, when: Calendar) -> date:
    count, unit = _number(found["count"]), found["unit"]
    if unit.startswith("m"):
        return when.in_month(count, when.today.day)
    if not (found.get("business") or found.get("habiles")):
        return when.after(count if unit.startswith("d") else 7 * count)
    days = (when.after(days) for days in range(1, 2 * count + 3))
    return [when.today, *(day for day in days if day.weekday() <= _FRIDAY)][count]


# Of two that overlap, the earlier rule holds.
_RULES: dict[str, Callable[[Found, Calendar], date | None]] = {
    r"(?P<iso>20\d\d[-/]\d\d[-/]\d\d)": lambda found, _: date.fromisoformat(
        found["iso"].replace("/", "-")
    ),
    r"(?P<first>\d\d?)(?P<mark>[/.-])(?P<second>\d\d?)(?P=mark)(?P<year>(?:20)?\d\d)": _numeric,
    rf"{_ON_WEEKDAY}(?:the )?{_DAY} (?:de |of )?{_MONTH}{_YEAR}": _named,
    rf"{_ON_WEEKDAY}(?P<day>{any_of(NUMBERS)}) de {_MONTH}{_YEAR}": _named,
    rf"{_ON_WEEKDAY}{_MONTH}\.? (?:the )?{_DAY}{_YEAR}": _named,
    rf"{_ON_WEEKDAY}{_MONTH} (?:the )?(?P<day>{any_of(_ORDINALS)})": _named,
    rf"{_ON_WEEKDAY}the (?P<day>{any_of(_ORDINALS)}) of {_MONTH}": _named,
    # Without one of these words before it, 1/2 is a fraction.
    r"(?:(?<=el )|(?<=by )|(?<=on )|(?<=due )|(?<=before )|(?<=day )|(?<=es ))"
    r"(?P<first>\d\d?)/(?P<second>\d\d?)(?! (?:of|del?) )": _numeric,
    rf"(?P<day>\d\d?) del {_NEXT_MONTH.partition('|next')[0]}": lambda found, when: when.in_month(
        1, int(found["day"])
    ),
    rf"(?P<weekday>{_WEEKDAY}),? (?:de |of )?(?:{_NEXT_WEEK})": _in_next_week,
    rf"(?:{_NEXT_WEEK}),? (?:el |on )?(?P<weekday>{_WEEKDAY})": _in_next_week,
    rf"{_ON_WEEKDAY}the (?P<day>\d\d?)(?:st|nd|rd|th)(?! (?!at |and |so |or )\w)": _named,
    rf"(?:(?<=by )|(?<=on )|(?<=before ))the (?P<day>{any_of(_ORDINALS)})(?! \w)": _named,
    rf"(?:{_WEEKDAY}|d?el dia) (?P<day>\d\d?)(?:st|nd|rd|th)?(?![:.]\d| ?(?:[ap]m|h)\b)": _named,
    r"(?:(?<=antes del )|(?<=para el )|(?<=hasta el ))(?P<day>\d\d?)(?![.,/]?\d| ?%| de )": _named,
    rf"(?:en|dentro de|plazo de|in|within) (?P<count>\d{{1,3}}|{any_of(NUMBERS)}) "
    r"(?P<business>business |working )?(?P<unit>dias?|days?|semanas?|weeks?|mes|meses|months?)"
    r"(?P<habiles> habiles| laborables)?": _period,
    r"pasado manana|(?:the )?day after tomorrow": lambda _, when: when.after(2),
    # After these words, "mañana" is the morning.
    r"(?<!\bla )(?<!\besta )(?<!\buna )(?<!\besa )(?<!\bmedia )(?<!\bmisma )(?<!\bbuena )manana"
    r"|tomorrow": lambda _, when: when.after(1),
    rf"(?:(?P<this>este|this|hoy) |el |next |el proximo )?(?P<weekday>{_WEEKDAY})"
    r"(?! pasado)(?: que viene| proximo)?": _weekday,
    r"hoy|today|tonight|esta (?:manana|tarde|noche)|this (?:morning|afternoon|evening)"
    r"|(?:eod|end of (?:the )?day)(?! (?:on )?(?:\w+day|tomorrow))": lambda _, when: when.today,
    r"(?:el )?(?:proximo fin de semana|fin de semana (?:que viene|proximo))|next weekend": (
        lambda _, when: when.in_week(1, _SUNDAY)
    ),
    r"fin de semana|(?:this|the) weekend": lambda _, when: when.in_week(0, _SUNDAY),
    _NEXT_WEEK: lambda _, when: when.in_week(1, _FRIDAY),
    r"esta semana|this week|end of (?:the )?week|final(?:es)? de (?:la )?semana": lambda _, when: (
        when.in_week(0, _FRIDAY)
    ),
    _NEXT_MONTH: lambda _, when: when.in_month(1, 31),
    rf"(?:fin(?:al|ales)? de|end of) {_MONTH}": lambda found, when: when.in_month(
        (MONTHS[found["month"]] - when.today.month) % 12, 31
    ),
    r"este mes|this month|fin(?:al|ales)? del? mes|end of (?:the )?month": lambda _, when: (
        when.in_month(0, 31)
    ),
}
_PATTERNS = {re.compile(rf"\b(?:{rule})\b"): resolve for rule, resolve in _RULES.items()}
# Every rule needs one of these. Most clauses have none, and the rules are slow.
_CUES = frozenset(
    """0 1 2 3 4 5 6 7 8 9 dia dias day days semana semanas week weeks weekend mes meses month
    months manana tomorrow hoy today tonight tarde noche morning afternoon evening
    eod""".split()  # noqa: SIM905
).union(WEEKDAYS, MONTHS, _ORDINALS)
_WORD_OR_DIGIT = re.compile("[a-z]+|[0-9]")


def dates_in(text: str, when: Calendar) -> Iterator[Due]:
    """Each phrase that names a day to come, the more exact kinds first."""
    folded, taken = fold_aligned(text), set[int]()
    if _CUES.isdisjoint(_WORD_OR_DIGIT.findall(folded)):
        return
    for pattern, resolve in _PATTERNS.items():
        for match in pattern.finditer(folded):
            places = range(*match.span())
            before = folded[: match.start()]
            is_topic = before.endswith((" on ", " about ")) and _TOPIC.match(folded, match.end())
            if taken.isdisjoint(places) and not (is_topic or _NOT_AHEAD.search(before)):
                taken.update(places)
                found = {name: value for name, value in match.groupdict().items() if value}
                try:
                    day = resolve(found, when)
                except ValueError:
                    day = None
                yield Due(*match.span(), day)


def without_dates(text: str, mark: str) -> str:
    """With `mark` for each character of a date, so that the other words keep their places."""
    for due in dates_in(text, Calendar(date.today())):
        text = text[: due.start] + mark * (due.end - due.start) + text[due.end :]
    return text


def due_in(clause: str, when: Calendar) -> Due | None:
    """In "send Monday's report by Friday", that is Friday."""
    folded = fold_aligned(clause)

    def doubt(due: Due) -> tuple[bool, bool, bool]:
        before = folded[: due.start]
        is_denied = before.endswith(("not ", "no ")) or folded.startswith(" no,", due.end)
        describes = bool(_OF.search(before)) or folded.startswith("'s", due.end)
        return is_denied, not _DEADLINE.search(before), describes

    return min(dates_in(clause, when), key=doubt, default=None)
