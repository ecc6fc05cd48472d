"""The reader's language: choosing it from the browser's, and translating into it.

Each folder in `locales/` is a language. Its catalogues are read as they are, on first use, so
there is no compiled copy to keep in step.
"""

import functools
import io
import re
from contextvars import ContextVar
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.support import Translations

LOCALES = Path(__file__).with_name("locales")
LANGUAGES = {"en", *(folder.name for folder in LOCALES.iterdir())}
ENGLISH = Locale("en")

current_locale: ContextVar[Locale] = ContextVar("locale", default=ENGLISH)
"""Of the request that is being answered. Its region decides the form of dates and numbers."""

_ACCEPTED = re.compile(r"\s*([a-z]+)(?:-(\w+))?[\w-]*\s*(?:;\s*q=([01](?:\.\d*)?))?\s*", re.ASCII)


def preferred_locale(accept_language: str) -> Locale:
    """The language that the browser likes best among ours, with its region."""
    parts = map(_ACCEPTED.fullmatch, accept_language.lower().split(","))
    ours = [part for part in parts if part and part[1] in LANGUAGES and float(part[3] or 1)]
    if not ours:
        return ENGLISH
    language, region, _weight = max(ours, key=lambda part: float(part[3] or 1)).groups()
    try:
        return Locale(language, region and region.upper())
    except UnknownLocaleError:
        return Locale(language)


def catalogues(language: str) -> list[Catalog]:
    paths = sorted(LOCALES.glob(f"{language}/*.po"))
    return [read_po(io.BytesIO(path.read_bytes()), language, abort_invalid=True) for path in paths]


@functools.cache
def _compiled(language: str) -> Translations:
    merged = Translations()
    for catalogue in catalogues(language):
        compiled = io.BytesIO()
        write_mo(compiled, catalogue)
        compiled.seek(0)
        merged.merge(Translations(compiled))
    return merged


def translations() -> Translations:
    return _compiled(current_locale.get().language)


def _(message: str, /, **values: object) -> str:
    """Translate, and fill in each `%(name)s`. As in templates, a percent sign is written twice."""
    return translations().gettext(message) % values


def N_(message: str) -> str:  # noqa: N802
    """Mark a constant for the catalogue. `_` translates it where it is used."""
    return message
