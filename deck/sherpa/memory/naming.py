"""A file's title and its own date, from its name or its first lines."""

import contextlib
import re
import textwrap
from dataclasses import replace
from datetime import date
from email.utils import parsedate_to_datetime
from itertools import islice

from deck.modules.task_extractor.due_dates import Calendar, dates_in
from deck.sherpa.inputs import TITLE_CHARACTERS, ReadingOptions
from deck.sherpa.memory.memories_table import Draft, InvoiceHead
from deck.sherpa.periods import zone_named
from media.text.folding import fold
from media.text.keywords import languages

_HEADING_LINES, _LONGEST_HEADING = 8, 120
# What cameras, scanners, recorders and editors call a new file.
_SAYS_NOTHING = re.compile(
    r"audio|aud|copia|copy|doc|document[oe]?|dsc|escaneo|file|foto|grabacion|image[n]?|img|memo"
    r"|mov|new|nota|nuev[oa]|photo|ptt|pxl|rec|record(?:ing)?|scan(?:ned)?|screenshot|sin|titulo"
    r"|track|untitled|vid|video|voice|voz|whatsapp"
)
_ISO_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_. ]?)([01]\d)\2([0-3]\d)(?=\D|$|\d{6}(?!\d))")
# A date after one of these is of something else than the document.
_OF_ANOTHER_THING = re.compile(
    r"\b(?:next|due|by|before|until|since|from|born|birth|expir\w+|deadline|valid"
    r"|proxima|limite|antes|hasta|desde|venc\w+|caduc\w+|nacimiento|plazo|ley|decreto)\b"
)
_OPENS_WITH_A_DATE = re.compile(r"^\W*(?:[\w .-]{2,40}, (?:a )?)?$|\b(?:date|dated|fecha)\b")
_IS_A_TITLE = re.compile(r"\b(?:minutes|meeting|notes|report|acta|minuta|reunion|informe)\b")


def named(draft: Draft, title: str | None, day: date | None) -> Draft:
    """What a person has set stays."""
    return replace(
        draft,
        title=draft.title if "title" in draft.corrected else title and title[:TITLE_CHARACTERS],
        date=draft.date if "date" in draft.corrected else day,
    )


def name_title(name: str) -> str:
    return " ".join(_stem(name).replace("_", " ").split())[:TITLE_CHARACTERS] or name


def title(name: str, text: str) -> str:
    """The file's name if a person chose it, and otherwise the text's first line."""
    words = re.findall(r"[^\W\d_]{3,}", re.sub(r"[\da-f-]{16,}", " ", fold(_stem(name))))
    lines = (line for line in _heading(text) if re.search(r"[^\W\d_]{3}", line))
    if all(map(_SAYS_NOTHING.fullmatch, words)) and (line := next(lines, "")):
        return textwrap.shorten(line.lstrip("# "), 80, placeholder="…").strip("…") or line[:80]
    return name_title(name)


def invoice_title(heads: list[InvoiceHead]) -> str | None:
    first, more = heads[0], f" (+{len(heads) - 1})" if heads[1:] else ""
    return f"{first.issuer} {first.invoice_number or ''}".strip() + more if first.issuer else None


def invoice_summary(heads: list[InvoiceHead]) -> str:
    """Values alone, which read the same in any language."""

    def line(head: InvoiceHead) -> str:
        total = None if head.total is None else f"{head.total:.2f} {head.currency or ''}".strip()
        parts = (head.issuer, head.invoice_number, head.date, total)
        return " · ".join(str(part) for part in parts if part)

    return "\n".join(map(line, heads[:20]))


def file_date(name: str, options: ReadingOptions, today: date) -> date | None:
    """The day in its name, or else the day on which it was last changed."""
    for year, _, month, day in _ISO_DATE.findall(_stem(name)):
        with contextlib.suppress(ValueError):
            if (found := date(int(year), int(month), int(day))) <= today:
                return found
    if written := _written_date(name_title(name), Calendar(today), anywhere=True):
        return written
    changed = options.modified_at
    return changed.astimezone(zone_named(options.timezone)).date() if changed else None


def document_date(text: str, metadata: dict[str, str], today: date) -> date | None:
    """A mail's, or the one that heads the text."""
    with contextlib.suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(metadata["date"]).date()
    when = Calendar(today, day_first=languages(text[:2000]) == ["es"] or None)
    lines = (line[:_LONGEST_HEADING] for line in _heading(text))
    return next(filter(None, (_written_date(line, when) for line in lines)), None)


def _written_date(line: str, when: Calendar, anywhere: bool = False) -> date | None:
    """A past day, with its year."""
    for found in dates_in(line, when):
        before = fold(line[: found.start])
        is_own = anywhere or _OPENS_WITH_A_DATE.search(before) or _IS_A_TITLE.search(before)
        year = re.search(r"(?:19|20)\d\d", line[found.start : found.end])
        if is_own and year and found.day and not _OF_ANOTHER_THING.search(before):
            return found.day if found.day <= when.today else None
    return None


def _stem(name: str) -> str:
    """Without its folders, whichever way their slashes lean."""
    return re.sub(r"\.[A-Za-z]\w{0,4}$|\.3gp$", "", re.split(r"[/\\]", name)[-1])


def _heading(text: str) -> list[str]:
    return list(islice(filter(None, map(str.strip, text[:4000].split("\n"))), _HEADING_LINES))
