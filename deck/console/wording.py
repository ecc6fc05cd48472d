"""Numbers and codes as people read them. Each function is a filter in the templates."""

import contextlib
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from babel.dates import format_date, format_skeleton
from babel.numbers import format_currency, format_decimal, format_percent
from markupsafe import Markup

from deck.console import vocabulary
from deck.console.language import N_, _, current_locale
from deck.formats import clock as clock
from deck.sherpa.events.catalogue import text_of


def _named(names: Mapping[str, str], code: str) -> str:
    return _(names[code]) if code in names else code.replace("_", " ").capitalize()


def words(code: str) -> str:
    return _named(vocabulary.WORDS, code)


def known(name: str) -> str:
    """For a name that may be a code of ours, or one that the owner chose."""
    code = vocabulary.WORDS.get(name) or vocabulary.MODULES.get(name)
    return _(code) if code else name


def level(name: str) -> str:
    """Of sensitivity or priority."""
    return _named(vocabulary.LEVELS, name.upper())


def module(name: str) -> str:
    return _named(vocabulary.MODULES, name)


def tier(name: str) -> str:
    return _named(vocabulary.TIERS, name)


def status(code: str) -> str:
    return _named(vocabulary.STATUSES, code)


def step(code: str) -> str:
    return _named(vocabulary.STEPS, code)


def reason(code: str) -> str:
    """A `fallback_reason`, such as SELF_HOSTED_TIMEOUT."""
    is_external = code.startswith("EXTERNAL")
    target = _("The external target") if is_external else _("The self-hosted target")
    cause = code.removeprefix("EXTERNAL_" if is_external else "SELF_HOSTED_")
    return _(vocabulary.CAUSES.get(cause) or N_("%(target)s was ruled out"), target=target)


def with_code(text: str) -> Markup:
    """DECK's messages put commands between backticks."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else part for at, part in parts)


def number(value: float | Decimal, pattern: str = "#,##0") -> str:
    return format_decimal(value, pattern, current_locale.get())


def percent(share: float) -> str:
    """Never 100% while something is missing, nor 0% while something is there."""
    sign = ">" if 0.999 < share < 1 else "<" if 0 < share < 0.001 else ""
    shown = {">": 0.999, "<": 0.001}.get(sign) or round(share, 3)
    return sign + format_percent(shown, locale=current_locale.get(), decimal_quantization=False)


def in_currency(value: float | Decimal, currency: str) -> str:
    """Babel leaves out the space after a code, and gives "USD4.11" in Mexico."""
    text = format_currency(value, currency, locale=current_locale.get(), decimal_quantization=False)
    return re.sub(r"(?<=[A-Z])(?=\d)", "\N{NO-BREAK SPACE}", text)


def money(usd: float | Decimal | None, unknown_costs: int = 0) -> str:
    if usd is None or (unknown_costs and not usd):
        return _("unknown")
    rounded = Decimal(f"{usd:.2f}" if usd >= 0.1 else f"{usd:.2g}")
    amount = in_currency(rounded, "USD")
    return f"≥ {amount}" if unknown_costs else amount


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "—"
    if milliseconds >= 600_000:
        return f"{number(milliseconds / 60_000)} min"
    value, unit = (milliseconds, "ms") if milliseconds < 999.5 else (milliseconds / 1000, "s")
    return f"{number(Decimal(f'{value:.3g}'), '0.###')} {unit}"


def size(count: int) -> str:
    if count < 1024:
        return f"{number(count)} B"
    kilobytes = count / 1024
    return (
        f"{number(kilobytes)} KB"
        if kilobytes < 1024
        else f"{number(kilobytes / 1024, '#,##0.0')} MB"
    )


def day(value: date) -> str:
    return format_date(value, locale=current_locale.get())


def value_of(found: object) -> object:
    """An amount or an ISO date that a module read, in the reader's form."""
    if isinstance(found, float):
        return number(found, "#,##0.00####")
    if isinstance(found, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", found):
        with contextlib.suppress(ValueError):
            return day(date.fromisoformat(found))
    return found


def time_of(moment: datetime, skeleton: str) -> str:
    """In UTC. `skeleton` names the parts to show, as CLDR does: "MMMd" is the month and day."""
    return format_skeleton(skeleton, moment, UTC, locale=current_locale.get())


def utc(moment: datetime, form: str = "%Y-%m-%dT%H:%M:%S.%fZ") -> str:
    return moment.astimezone(UTC).strftime(form)


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        *(words, known, level, module, tier, status, step, reason, with_code, text_of),
        *(number, percent, money, duration, clock, size, day, value_of, time_of, utc),
    )
}
