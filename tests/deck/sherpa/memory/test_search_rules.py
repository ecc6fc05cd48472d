"""The parts of search that need no database: dates in a query, conversations and excerpts."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4
from zoneinfo import ZoneInfo

import pytest

from deck.sherpa.memory import conversations, query_dates, updates
from deck.sherpa.memory.excerpts import excerpt
from deck.sherpa.memory.ranking import Candidate, Question, ranked
from deck.sherpa.memory.terms import QueryTerms, query_words, term_weights, terms_of
from media.text.passages import Span

MADRID = ZoneInfo("Europe/Madrid")
WEDNESDAY = datetime(2026, 3, 10, 23, 30, tzinfo=UTC)
"""In Madrid."""


@pytest.mark.parametrize(
    ("query", "first", "last", "topic"),
    [
        ("What did I note last week", "2026-03-02", "2026-03-08", None),
        ("¿qué apunté ayer?", "2026-03-10", "2026-03-10", None),
        ("que anote antes de ayer", "2026-03-09", "2026-03-09", None),
        ("mis notas de la semana pasada", "2026-03-02", "2026-03-08", None),
        ("yesterday's notes", "2026-03-10", "2026-03-10", None),
        ("¿Qué dije el lunes?", "2026-03-09", "2026-03-09", None),
        ("what did I write last Wednesday", "2026-03-04", "2026-03-04", None),
        ("notes from the last 3 days", "2026-03-08", "2026-03-11", None),
        ("¿de qué hablamos hace dos meses?", "2026-01-01", "2026-01-31", None),
        ("qué apunté el fin de semana", "2026-03-07", "2026-03-08", None),
        ("what did I save since February", "2026-02-01", "2026-03-11", None),
        ("qué grabé el 24 de diciembre", "2025-12-24", "2025-12-24", None),
        ("what did I note in March last year", "2025-03-01", "2025-03-31", None),
        (
            "¿Qué apunté ayer sobre la caldera?",
            "2026-03-10",
            "2026-03-10",
            "¿Qué apunté sobre la caldera?",
        ),
        ("the boiler this month", "2026-03-01", "2026-03-31", "the boiler"),
        ("¿Qué tengo el lunes?", "2026-03-09", "2026-03-09", "¿Qué tengo el lunes?"),
        ("May 2023", "2023-05-01", "2023-05-31", "May 2023"),
        ("lunch on May 8th, 2023", "2023-05-08", "2023-05-08", "lunch on May 8th, 2023"),
        ("qué subí la semana anterior", "2026-03-02", "2026-03-08", None),
        ("anything new today?", "2026-03-11", "2026-03-11", None),
        ("last Tuesday", "2026-03-10", "2026-03-10", None),
        ("notas del 1 al 15 de diciembre", "2025-12-01", "2025-12-15", None),
        ("notes between November and January", "2025-11-01", "2026-01-31", None),
        ("facturas de 2025", "2025-01-01", "2025-12-31", "facturas de 2025"),
    ],
)
def test_the_days_that_a_query_names(query, first, last, topic):
    dated = query_dates.read(query, WEDNESDAY, MADRID)
    period = dated.period
    assert (str(period.since.date()), str(period.until.date() - timedelta(1))) == (first, last)
    assert (period.since.tzinfo, dated.topic) == (MADRID, topic)


@pytest.mark.parametrize(
    "query",
    [
        "this may be the key",
        "una casa cerca de mar",
        "the last day of school",
        "invoice F-2026-03",
        "what happened before 3 May",
        "30 de febrero",
        "Julio y Domingo",
        "May's report",
        "Plaza de Mayo",
        "avenida 9 de julio",
        "the USA Today article",
        "qué se lleva hoy en día",
        "la última semana de embarazo",
        "la factura de 2000 euros",
        "un pago de 2020,50",
    ],
)
def test_words_that_only_look_like_a_date(query):
    assert query_dates.read(query, WEDNESDAY, MADRID) is None


def notes(*texts, apart_s=1, session_id=None):
    return [
        Candidate(uuid4(), place, place * apart_s, session_id, text, [])
        for place, text in enumerate(texts)
    ]


@pytest.mark.parametrize(
    "texts",
    [
        ["Ana: Where is the ladder?", "Tom: Behind the shed"],
        ["user: ¿Dónde está la escalera?", "assistant: En el cobertizo"],
        ["[8/5/23, 13:56] Ana: hola", "Tomás (13:57): buenas", "1:58 pm - Ana: ya llego"],
        ["zorg: hey", "nebu: how are you", "nebu: long time", "zorg: i moved house"],
        ["Ana: The roof leaks", "Tom: Since May", "Ana: Call Paco", "Tom: Done"],
    ],
)
def test_people_who_talk_make_a_conversation(texts):
    assert len(conversations.turns(notes(*texts))) == len(texts)
    assert conversations.turns(notes(*texts, apart_s=86_400)) == {}


@pytest.mark.parametrize(
    "texts",
    [
        ["TODO: buy milk", "TODO: did you call the bank?", "Note: the bank shuts at two"],
        ["Idea: why not a boat?", "Idea: I could paint it"],
        ["Shopping: eggs", "Recipe: flan?", "Shopping: milk", "Recipe: paella"],
        ["Ana: born on 3 May", "Tom: allergic to nuts", "Luis: 555 0134"],
        ["Where is the ladder?", "Behind the shed"],
    ],
)
def test_notes_with_labels_make_none_unless_they_share_a_session(texts):
    assert conversations.turns(notes(*texts)) == {}
    assert len(conversations.turns(notes(*texts, session_id=uuid4()))) == len(texts)


@pytest.mark.parametrize(
    ("texts", "is_chat"),
    [
        ("oye, qué tal?|bien, y tú|pues liada|y eso?|el coche|vaya", True),
        ("how was the race?|oh, fine|did you win|no lol|next time", True),
        ("has llevado el coche?|esta mañana|y qué tenía?|el embrague|640 pavos", True),
        ("whos got the cat when ur away|my brother|cool|what time is it|half 7", True),
        ("Buy milk|Call the bank?|Pay the rent|Is the car due?|I take sertraline", False),
        ("Can you block it?|Do you charge?|Where is my card?|Are you open?|Is it free?", False),
        ("TODO: thank you card|Idea: hi-fi|TODO: ok the plan|Idea: a boat|TODO: milk", False),
    ],
)
def test_turns_with_no_speaker_are_told_from_lists(texts, is_chat):
    texts = texts.split("|")
    assert len(conversations.turns(notes(*texts))) == is_chat * len(texts)
    assert conversations.turns(notes(*texts, apart_s=3600)) == {}


def terms_for(query, *texts):
    stored = [term_weights(text) for text in texts]
    counts = [
        {"term": term, "memories": count, "among": len(texts)}
        for term in terms_of(query_words(query))
        if (count := sum(term in each for each in stored))
    ]
    return QueryTerms.of(query_words(query), counts)


def best(query, *texts):
    """With every text equally near in meaning."""
    terms = terms_for(query, *texts)
    found = [
        each._replace(
            weights=[term_weights(each.opening).get(term, 0) for term in terms.terms],
            similarity=0.3,
            meaning=0.3,
        )
        for each in notes(*texts)
    ]
    return [hit.opening for hit in ranked(Question(query, terms), found)]


def test_a_turn_gains_by_its_speaker_its_question_and_its_time():
    chat = ["Ana: Tom, you swim in the lake", "Tom: Ana, you swim in the lake"]
    assert best("Where does Ana swim?", *chat)[0] == chat[0]
    chat = ["Ana: I swam there last week", "Ana: I swam there with you"]
    assert best("When did Ana go?", *chat)[0] == chat[0]
    chat = [
        "Tom: Good to see you",
        "Ana: Which cello teacher?",
        "Tom: Well",
        "Tom: It is Mrs Okafor",
    ]
    order = best("cello teacher", *chat, "Ana: That is very good", *["Tom: Bye"] * 9)
    assert order.index(chat[3]) < order.index(chat[0])


@pytest.mark.parametrize("query", ["Ottoline", "¿Quién es Ottoline Vance?"])
def test_the_only_memory_with_a_name_beats_the_cosines_of_chance(query):
    texts = ["Minutes. " * 200 + "The key is held by Ottoline Vance", "A draft about walruses"]
    terms = terms_for(query, *texts)
    found = [
        each._replace(
            weights=[term_weights(each.opening).get(term, 0) for term in terms.terms],
            similarity=similarity,
            meaning=similarity,
        )
        for each, similarity in zip(notes(*texts), (0.1, 0.43), strict=True)
    ]
    assert ranked(Question(query, terms), found)[0].place == 0


def test_the_answer_to_a_close_turn_is_close():
    chat = notes("Ana: Hi", "Ana: What broke in your car?", "Tom: The belt", "Ana: Oh", "Ana: Bye")
    found = [each._replace(similarity=0, meaning=0.6 * (each.place == 1)) for each in chat]
    hits = ranked(Question("?", terms_for("?")), found)
    assert {hit.place for hit in hits if hit.close} == {1, 2, 3}


def test_short_turns_lose_only_to_longer_turns():
    chat = notes("Ana: Hi, Tom", "Tom: Hi, you")
    found = [each._replace(similarity=0.3, meaning=0.3) for each in chat]
    scores = [hit.score for hit in ranked(Question("?", terms_for("?")), found)]
    assert scores == [pytest.approx(0.3)] * 2


@pytest.mark.parametrize("written", ["1.210,00", "1,210.00", "1\xa0210", "1210.00"])
@pytest.mark.parametrize("query", ["1210", "1.210,00"])
def test_an_amount_is_found_however_its_thousands_are_written(query, written):
    assert "1210" in terms_for(query, f"Total: {written} €").terms


@pytest.mark.parametrize(
    ("query", "written", "rival"),
    [
        ("1234.56", "1.234,56", "1.234,20 y 56"),
        ("1.234,56", "1234.56", "1, 234 y 56"),
        ("factura de 1234,5", "$1,234.50", "factura de 1234 y 5"),
        ("15.125,00", "15 125,00", "15 y 125,00"),
        ("612 345 678", "612345678", "612, 345"),
        ("nw5521", "NW-5521", "nw 5522"),
        ("ZK-99812", "ZK99812", "ZK-99813"),
        ("factura 412", "2025/0412", "factura 2025/0413"),
    ],
)
def test_an_amount_or_a_reference_is_one_word(query, written, rival):
    text = f"Total: {written} €"
    assert best(query, text, rival)[0] == text
    highlights = excerpt(text, terms_for(query, text), None).highlights
    assert [span.of(text) for span in highlights] == [written.lstrip("$")]


def test_a_note_of_which_only_a_references_parts_are_indexed_is_close():
    terms = terms_for("INV-20931", "INV 20931")
    note = notes("Paid INV-20931")[0]._replace(weights=[100, 100], similarity=0.1, meaning=0.1)
    assert ranked(Question("INV-20931", terms), [note])[0].close


def test_a_file_is_found_by_the_words_inside_its_name():
    named = term_weights("", ["PresupuestoSillas2025.docx"]).keys()
    assert all(word & named for word in query_words("sillas 2025"))


def test_an_excerpt_is_where_the_words_stand_together():
    filler = "The committee went on to the next item. " * 40
    content = f"The budget comes later. {filler}Well, and so the piano budgets were cut. {filler}"
    part = excerpt(content, terms_for("piano budget", content), Span(0, 200))
    assert part.passage.of(content).startswith("Well, and so the piano")
    assert [span.of(content) for span in part.highlights] == ["piano", "budgets"]
    assert part.matched_at == content.index("piano")

    terms = terms_for("how dear is that grand old piano of ours in Vienna", content)
    assert excerpt(content, terms, Span(0, 200)) == (Span(0, 200), [], None)
    assert excerpt("", terms, None).passage == Span(0, 0)


@pytest.mark.parametrize(
    ("fact", "later", "expected"),
    [
        ("Our accountant is Marta", "Marta retired", True),
        ("Marta Vidal is our accountant", "Marta retired", True),
        ("Our accountant is Marta", "Our bakery closed", False),
        ("Nuestra contable es Marta", "Marta olvidó su móvil", False),
        ("user: our accountant is Marta", "user: Marta no longer works for us!", True),
        ("Our accountant is Marta", "Marta likes sailing", False),
        ("Our accountant is Marta", "Marta came by. The bakery closed", False),
        ("Our accountant is Marta", "Has Marta retired?", False),
        ("Ana: Our accountant is Marta", "Ana: I left the keys at home", False),
        ("Ana: Our accountant is Marta", "Tom: Marta has a new car", False),
        ("Our accountant is Marta", "Marta left.", True),
        ("Our accountant is Marta", "Marta left her umbrella here", False),
        ("Our accountant is Marta", "Marta now has a puppy", False),
        ("Our accountant is Marta", "Marta isn't our accountant any more", True),
        ("Our accountant is Marta", "Marta handed the books to Jorge", True),
        ("Our accountant is Marta", "Marta came back from Lisbon", False),
        ("Our accountant is Marta Vidal", "Our neighbour is Marta Gil", False),
        ("Our accountant is Marta", "Our lawyer is Jorge", False),
        ("Our accountant costs 90 euros", "The fee went up to 120", True),
        ("Our accountant costs 90 euros", "The accountant has a new car", False),
        ("Our accountant comes on Tuesdays", "El contable pasa a los jueves", True),
        ("Tomo omeprazol", "He dejado el omeprazol", True),
        ("Ana: I like hikes", "Tom: Hikes are fun. People are so closed-minded", False),
        ("Thanks, Marta, you are a great accountant", "Marta retired", False),
    ],
)
def test_an_update_ends_a_fact_or_gives_another_answer(fact, later, expected):
    old, new = notes(fact, later)
    stated = updates.Fact.of(old, terms_for("Who is our accountant?", fact))
    assert bool(stated and stated.signs_in(new)) == expected
    assert not (stated and stated.signs_in(new._replace(time=-1)))
