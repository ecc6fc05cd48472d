"""The rules that need no daemon: times across an edit, typed values, names, dates and kinds."""

from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contract.errors import BadInput
from contract.modules.field_extractor import INVOICE_FIELDS
from deck.alfred.handling import Handling
from deck.sherpa.inputs import MemoryEdit, ReadingOptions
from deck.sherpa.memory import corrections, details, naming, positions
from deck.sherpa.memory.details import Details, KeptField, KeptInvoice, Line
from deck.sherpa.memory.memories_table import Draft
from media.file_types import HEAD_BYTES, is_recording
from tests.deck.sherpa.memory.samples import timed
from tests.support import audio

TODAY = date(2026, 6, 1)
LINES = ["Good morning all.", "The crane is late", "and so are we."]


def recording():
    lines = [
        Line(
            start=10 * n, end=10 * n + 9, text=text, speaker="AB"[n % 2], words=timed(text, 10 * n)
        )
        for n, text in enumerate(LINES)
    ]
    return Details(segments=lines, duration_s=30)


def corrected(found, content=None, **changes):
    draft = Draft(content or found.text, Handling(), datetime.now(UTC), {})
    return corrections.apply(draft, found, MemoryEdit.model_validate({"version": 1, **changes}))


def retyped(found, text):
    draft = Draft(found.text, Handling(), datetime.now(UTC), {})
    return corrections.apply(draft, found, MemoryEdit(content=text))


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("The crane", "Our old crane", [LINES[0], "Our old crane is late", LINES[2]]),
        ("late", "running behind", [LINES[0], "The crane is running behind", LINES[2]]),
        ("The crane", "Well, The crane", [LINES[0], "Well, The crane is late", LINES[2]]),
        ("late", "late again", [LINES[0], "The crane is late again", LINES[2]]),
        ("The crane is late ", "", [LINES[0], LINES[2]]),
        ("Good", "Hi. Good", ["Hi. Good morning all.", *LINES[1:]]),
        ("all. ", "all.\n\n", LINES),
    ],
)
def test_a_retyped_transcript_keeps_its_lines_and_times(old, new, lines):
    draft, after = retyped(recording(), recording().text.replace(old, new))
    assert [each.text for each in after.segments] == lines
    assert positions.value_at(draft.marks, draft.content.index("are")) == 20_400


@given(st.lists(st.sampled_from([*" ".join(LINES).split(), "new", "\n", "ñu."]), max_size=20))
def test_any_retyping_loses_no_word_and_keeps_time_in_order(words):
    draft, after = retyped(recording(), text := " ".join([*words, "end"]))
    assert after.text.split() == text.split()
    times = [time for _, time in positions.unpack(draft.marks)]
    assert times == sorted(times)
    assert [
        word.word for line in after.transcript().segments for word in line.words
    ] == text.split()


def test_a_line_is_edited_within_a_persons_own_paragraphs():
    edits = [{"index": 0, "text": ""}, {"index": 1, "text": "It is late", "speaker": "A"}]
    draft, after = corrected(recording(), "\n".join(LINES), lines=edits)
    assert (draft.content, draft.speakers) == ("It is late\nand so are we.", ["A"])
    assert after.segments[0].words[0] == {"word": "It", "start": 10, "end": 10.4}


def test_a_recording_whose_transcript_expired_before_the_upgrade_has_lines():
    marks = positions.pack([(0, 0), (18, 10_000)])
    old = SimpleNamespace(
        kind="recording", details_ref=None, source={"duration_s": 30}, marks=marks
    )
    old.content, old.characters = recording().text, len(recording().text)
    lines = details._parsed(old, b"{}", words=True).segments
    assert [(each.start, each.end, each.text[:3]) for each in lines] == [
        (0, 10, "Goo"),
        (10, 30, "The"),
    ]


def field_typed_as(name, typed):
    invoice = KeptInvoice(pages=[], fields={each: KeptField() for each in INVOICE_FIELDS})
    _, after = corrected(Details(invoices=[invoice]), "text", fields={name: typed})
    return after.fields().fields[name].value


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        *(
            ("total", each, 1210.5)
            for each in ("1.210,50", "1,210.50", "1 210,5", "1210.5", 1210.5)
        ),
        ("total", "-1.000.000", -1e6),
        ("tax", "0,125", 0.125),
        ("tax", "", None),
        ("currency", "eur", "EUR"),
        ("invoice_number", 412, "412"),
        ("due_date", "2026-03-01", "2026-03-01"),
    ],
)
def test_a_field_takes_what_a_person_types(name, typed, value):
    assert field_typed_as(name, typed) == value


@pytest.mark.parametrize(
    ("name", "typed"),
    [("total", "1,210"), ("total", "nan"), ("total", "1.2.3"), ("date", "03/04/25")],
)
def test_a_field_refuses_what_it_would_have_to_guess(name, typed):
    with pytest.raises(BadInput, match=name):
        field_typed_as(name, typed)


def test_an_unknown_field_is_refused_with_those_that_there_are():
    with pytest.raises(BadInput, match="due_date, issuer"):
        field_typed_as("fecha", "2026-03-01")


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("CONTRATO\nEn Madrid, a 3 de marzo de 2025, se reúnen las partes.", date(2025, 3, 3)),
        ("Minutes of the meeting of 14 May 2024", date(2024, 5, 14)),
        ("Acta\nFecha: 03/04/2025\nAsisten los socios de la empresa.", date(2025, 4, 3)),
        ("Patient form\nDate of birth: 2 May 1980", None),
        ("Offer\nDue date: 2 May 2025", None),
        ("The wall fell on 9 November 1989.", None),
    ],
)
def test_only_a_documents_own_date_is_taken(text, day):
    assert naming.document_date(text, {}, TODAY) == day


@pytest.mark.parametrize(
    ("name", "title", "day"),
    [
        ("PTT-20250314-WA0003.opus", "First line", date(2025, 3, 14)),
        ("Grabación 12.m4a", "First line", None),
        ("clients/Junta_2024-11-05.mp3", "Junta 2024-11-05", date(2024, 11, 5)),
        ("Acta 3 de marzo de 2025.docx", "Acta 3 de marzo de 2025", date(2025, 3, 3)),
        ("order 20251399.pdf", "order 20251399", None),
        ("café.txt", "café", None),
        ("3f2c8fad-6a52-4c1e-beef-3f2c8f1d7e10.pdf", "First line", None),
    ],
)
def test_a_files_name_gives_what_it_can(name, title, day):
    assert naming.title(name, "\nFirst line\nSecond") == title
    assert naming.file_date(name, ReadingOptions(), TODAY) == day


def test_a_recording_is_told_by_its_bytes():
    sound = audio.speech(1)[0]
    made = (audio.wav, audio.m4a_index_last, audio.webm_without_duration)
    recordings = [*(each(sound) for each in made), audio.SENTENCES[0].path.read_bytes()]
    assert all(is_recording(each[:HEAD_BYTES]) for each in recordings)
    texts = ["MAC address", "The free market", "G" * 900]
    encodings = ("utf-8", "utf-16", "utf-16-le", "utf-16-be")
    assert not any(is_recording(text.encode(each)) for text in texts for each in encodings)
