"""Every text of the console has its Spanish, and figures take the reader's form."""

import re
from datetime import date
from pathlib import Path

import pytest
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir

from contract.base import Notice
from contract.modules import MODULES
from contract.modules.field_extractor import INVOICE_FIELDS
from deck import console
from deck.console import vocabulary, wording
from deck.console.language import LANGUAGES, catalogues, current_locale, preferred_locale
from deck.console.memories.wording import FIELDS
from deck.console.messages import explain
from deck.console.option_texts import OPTIONS
from deck.console.options import options_of
from deck.console.pages import TEMPLATES
from deck.sherpa.events.catalogue import CATEGORIES

SOURCES = [("**.py", "python"), ("**.html", "jinja2"), ("**.js", "javascript")]
EXTRACTION = {
    "**.html": {"trimmed": "true", "silent": "false", "newstyle_gettext": "true"},
    "**.js": {"parse_template_string": True},
}


def used_messages():
    """As (context, message) pairs. A message that has a plural is a pair too."""
    found = extract_from_dir(Path(console.__file__).parent, SOURCES, EXTRACTION, DEFAULT_KEYWORDS)
    return {(context, message): file for file, _, message, _, context in found}


def parts(text):
    return sorted(re.findall(r"%\(\w+\)s|%%|%|</?\w+", text))


@pytest.fixture
def reader():
    yield lambda accepted: current_locale.set(preferred_locale(accepted))
    current_locale.set(preferred_locale("en"))


@pytest.mark.parametrize("language", sorted(LANGUAGES - {"en"}))
def test_every_message_has_one_translation_and_every_translation_is_used(language):
    used, translated = used_messages(), {}
    for message in (each for catalogue in catalogues(language) for each in catalogue if each.id):
        known = translated.setdefault((message.context, message.id), message.string)
        assert known == message.string, "Two catalogues disagree"
        forms = (message.id, message.string) if message.pluralizable else ([message.id], [known])
        for english, other in zip(*forms, strict=True):
            assert other, english
            assert not message.fuzzy, english
            assert parts(other) == parts(english), english
    assert not {key: file for key, file in used.items() if key not in translated}
    assert not translated.keys() - used.keys()


@pytest.mark.parametrize("name", TEMPLATES.list_templates())
def test_no_template_has_words_that_are_not_marked(name):
    source = TEMPLATES.loader.get_source(TEMPLATES, name)[0]
    source = re.sub(r"{%-? trans.*?endtrans -?%}", "", source, flags=re.DOTALL)
    markup = " ".join(text for _, kind, text in TEMPLATES.lex(source) if kind == "data")
    markup = re.sub(r"<code>.*?</code>", "", markup)
    labels = re.findall(r'\b(?:alt|aria-label|placeholder|title)="([^"]*)"', markup)
    words = re.findall(
        r"[^\W\d_]{2,}", " ".join([re.sub(r'<[^>]*>|[\w-]+="[^"]*"', "", markup), *labels])
    )
    assert set(words) <= {"CSV", "DECK", "UTC", "deck"}


def test_every_error_and_warning_that_work_can_meet_has_a_sentence():
    root = Path(console.__file__).parents[2]
    parts = ["contract", "media", "providers", "worker/engines"]
    parts += [f"deck/{name}" for name in ("alfred", "console", "modules", "sherpa")]
    sources = "".join(path.read_text() for part in parts for path in (root / part).rglob("*.py"))
    given = r'(?:\bcode ?= ?|\b_warned\(\s*\w+,\s+)"([A-Z_0-9]+)"'
    codes = set(re.findall(given, sources)) - {"DECK_UNREACHABLE"}
    unknown = explain({"code": "NEVER_SEEN", "message": ""}).text
    assert len(codes) > 100
    assert not [code for code in codes if explain({"code": code, "message": ""}).text == unknown]


def test_every_module_option_and_event_has_a_name():
    assert MODULES.keys() <= vocabulary.MODULES.keys()
    assert CATEGORIES.keys() <= vocabulary.WORDS.keys()
    assert FIELDS.keys() == set(INVOICE_FIELDS)
    assert {option.name for name in MODULES for option in options_of(name)} == OPTIONS.keys()


@pytest.mark.parametrize(
    ("accepted", "locale"),
    [
        ("es-MX,es;q=0.9,en;q=0.8", "es_MX"),
        ("es-419", "es_419"),
        ("ca-ES, ca;q=0.9, es;q=0.8, en;q=0.7", "es"),
        ("en;q=0.2, ES-es;q=0.9", "es_ES"),
        ("es;q=0, en-GB;q=0.1", "en_GB"),
        ("es-XX", "es"),
        ("es-Latn-AR", "es"),
        ("de, *;q=0.5", "en"),
        ("", "en"),
        (";;,q=,es;q=x", "en"),
    ],
)
def test_the_browser_chooses_the_language(accepted, locale):
    assert str(preferred_locale(accepted)) == locale


@pytest.mark.parametrize(
    ("accepted", "shown"),
    [
        ("en-US", "12,345 | $1,234.50 | 12.5% | 1.25 s | Mar 4, 2026"),
        ("es-ES", "12.345 | 1.234,50 US$ | 12,5 % | 1,25 s | 4 mar 2026"),
        ("es-MX", "12,345 | USD 1,234.50 | 12.5% | 1.25 s | 4 mar 2026"),
    ],
)
def test_figures_take_the_readers_form(reader, accepted, shown):
    reader(accepted)
    figures = [wording.number(12345), wording.money(1234.5), wording.percent(0.125)]
    figures += [wording.duration(1250), wording.day(date(2026, 3, 4))]
    assert " | ".join(figures).replace("\xa0", " ") == shown


def test_a_warning_is_told_by_its_code(reader):
    reader("es")
    told = explain(Notice(code="AMBIGUOUS_DATE", message="context.ambiente.locale settles it"))
    assert (told.text.startswith("La fecha"), told.details) == (True, None)
    told = explain({"code": "NEVER_SEEN", "message": "See `this`"})
    assert (told.text, told.details) == ("Algo no salió como se esperaba.", "See this")
