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
        ("Thanks, Marta, you are a great accountant", "Marta retired", False),
    ],
)
def test_an_update_tells_of_a_change_to_the_facts_subject(fact, later, expected):
    old, new = notes(fact, later)
    about = updates.subject_of(old, terms_for("Who is our accountant?", fact))
    subject = terms_for(about, fact, later)
    assert updates.may_update(new, old, subject) == expected
    assert not updates.may_update(new._replace(time=-1), old, subject)
