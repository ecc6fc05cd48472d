"""Numbers and codes as people read them. Each function is a filter in the templates."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from babel.dates import format_date, format_skeleton
from babel.numbers import format_currency, format_decimal, format_percent

from deck.console.language import N_, _, current_locale
from deck.sherpa.events.catalogue import text_of

_MODULES = {
    "ASR_ENGINE": "Transcription",
    "AVATAR_GEN": "Avatar",
    "CLASSIFIER": "Classification",
    "FACE_VECTOR": "Faces",
    "FIELD_EXTRACTOR": "Invoice fields",
    "HASHER": "Hash",
    "ID_CONSOLIDATION": "Merging people",
    "IMAGE_GEN": "Image generation",
    "IMG_PREPROCESS": "Image clean-up",
    "INPUT_NORMALIZER": "Plain text",
    "LANG_DETECT": "Language detection",
    "OCR_CORE": "OCR",
    "OUTPUT_ADAPTER": "Format conversion",
    "PDF_SCANNER": "Scan to PDF",
    "SHERPA": "Webhook",
    "SUMMARIZER": "Summary",
    "TASK_EXTRACTOR": "Tasks",
    "TTS_ENGINE": "Text to speech",
}
_TIERS = {"SELF_HOSTED": "Self-hosted", "EXTERNAL": "External", "NONE": "Did not run"}
_LEVELS = {
    "LOW": N_("Low"),
    "NORMAL": N_("Normal"),
    "MEDIUM": N_("Medium"),
    "HIGH": N_("High"),
    "SECRET": N_("Secret"),
}
_REASONS = {
    "CIRCUIT_OPEN": "was skipped, as its breaker was open",
    "ERROR": "failed",
    "INVALID_OUTPUT": "gave an invalid answer",
    "RATE_LIMITED": "was over its rate limit",
    "REFUSED": "refused the call",
    "STEP_FAILED": "failed at one step",
    "TIMEOUT": "timed out",
    "UNAVAILABLE": "was unavailable",
    "UNSUPPORTED": "cannot do this job",
}


def words(code: str) -> str:
    return code.replace("_", " ").capitalize()


def level(name: str) -> str:
    """Of sensitivity or priority."""
    return _(_LEVELS[name.upper()])


def module(name: str) -> str:
    return _MODULES.get(name) or words(name)


def tier(name: str) -> str:
    return _TIERS.get(name) or words(name)


def status(code: str) -> str:
    return "Fell back" if code == "FALLBACK" else words(code)


def reason(code: str) -> str:
    """A `fallback_reason`, such as SELF_HOSTED_TIMEOUT."""
    first = "EXTERNAL" if code.startswith("EXTERNAL") else "SELF_HOSTED"
    cause = code.removeprefix(f"{first}_")
    told = _REASONS.get(cause) or f"was ruled out ({words(cause).lower()})"
    return f"The {tier(first).lower()} target {told}"


def number(value: float | Decimal, pattern: str = "#,##0") -> str:
    return format_decimal(value, pattern, current_locale.get())


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def percent(share: float) -> str:
    """Never 100% while something is missing, nor 0% while something is there."""
    sign = ">" if 0.999 < share < 1 else "<" if 0 < share < 0.001 else ""
    shown = {">": 0.999, "<": 0.001}.get(sign) or round(share, 3)
    return sign + format_percent(shown, locale=current_locale.get(), decimal_quantization=False)


def money(usd: float | Decimal | None, unknown_costs: int = 0) -> str:
    if usd is None or (unknown_costs and not usd):
        return _("unknown")
    rounded = Decimal(f"{usd:.2f}" if usd >= 0.1 else f"{usd:.2g}")
    amount = format_currency(
        rounded, "USD", locale=current_locale.get(), decimal_quantization=False
    )
    return f"≥ {amount}" if unknown_costs else amount


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "—"
    if milliseconds < 999.5:
        return f"{number(milliseconds, '@##')} ms"
    seconds = milliseconds / 1000
    return f"{number(seconds, '@##')} s" if seconds < 600 else f"{number(seconds / 60)} min"


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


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


def time_of(moment: datetime, skeleton: str) -> str:
    """In UTC. `skeleton` names the parts to show, as CLDR does: "MMMd" is the month and day."""
    return format_skeleton(skeleton, moment, UTC, locale=current_locale.get())


def utc(moment: datetime, form: str = "%Y-%m-%dT%H:%M:%S.%fZ") -> str:
    return moment.astimezone(UTC).strftime(form)


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        *(words, level, module, tier, status, reason, text_of),
        *(number, counted, percent, money, duration, clock, size, day, time_of, utc),
    )
}
