"""What a search gives, through the API."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.deck.sherpa.support import Person, ago

NOTES = [
    "The boiler is serviced every October.",
    "Our lawyer is Inés Prado",
    "The bank manager is called Tom",
    "We pay our taxes every quarter",
    "Our office is on the third floor",
    "The accounts close in December",
]


def contents(reply):
    return [each["content"] for each in reply["memories"]]


@pytest.mark.parametrize(
    ("fact", "aside", "update", "query"),
    [
        (
            "Our accountant is Marta Vidal",
            "Marta now has a puppy called Rex",
            "Marta retired; Jorge Lago now does our books",
            "Who is our accountant?",
        ),
        (
            "El fontanero es Paco Ruiz",
            "Paco se compró un perro nuevo",
            "Paco ya no trabaja; hay que llamar a Andrés",
            "¿Quién es el fontanero?",
        ),
    ],
)
def test_the_real_model_puts_an_update_beside_its_fact(local_deck, fact, aside, update, query):
    with Person.of(local_deck) as ana:
        for text in (fact, *NOTES, aside, update):
            ana.remember(text)
        reply = ana.search(query)
        old, new, *others = reply["memories"]
        assert (old["content"], new["content"], new["updates"]) == (fact, update, old["memory_id"])
        assert not any(each["updates"] for each in others)
        assert not reply["nothing_close"]
        reply = ana.search("What is the capital of Mongolia?")
        assert reply["nothing_close"]
        assert [each["close"] for each in reply["memories"]] == [False] * 5


def test_copies_take_one_place(ana):
    long = "The allergy clinic has a long leaflet. " * 20
    copies = {ana.remember(text) for text in ["Allergy season", "allergy  season."] * 3}
    for text in ("Penicillin allergy", f"{long}One", f"{long}Two", f"{long}Two"):
        ana.remember(text)
    found = ana.search("allergy season")["memories"]
    first, *others = sorted(found, key=lambda each: each["memory_id"] not in copies)
    assert {first["memory_id"], *first["copies"]} == copies
    assert {each["content"][-3:]: len(each["copies"]) for each in others} == {
        "rgy": 0,
        "One": 0,
        "Two": 1,
    }


def test_pages_give_every_memory_once(deck, ana):
    ana.remember("note")
    deck.sql(
        """INSERT INTO memories SELECT (jsonb_populate_record(memories, jsonb_build_object(
            'memory_id', gen_random_uuid(), 'place', n + 1, 'content', 'note ' || n))).*
        FROM memories, generate_series(1, 249) AS n WHERE user_id = %s""",
        ana.user_id,
    )
    seen, offset = [], 0
    while offset is not None:
        reply = ana.search("note", limit=70, offset=offset)
        seen, offset = seen + contents(reply), reply["next_offset"]
    assert len(seen) == len(set(seen)) == 250
    assert contents(ana.search("note", limit=3, offset=99)) == seen[99:102]


def test_a_querys_days_are_the_users(ana):
    zone = ZoneInfo("Pacific/Kiritimati")
    yesterday = datetime.combine(datetime.now(zone).date() - timedelta(1), time(), zone)
    minutes = {"Ayer, la caldera": -1, "La caldera gotea": 1, "Pan": 1439, "Sal": 1440}
    for text, minute in minutes.items():
        ana.remember(text, created_at=(yesterday + timedelta(minutes=minute)).isoformat())

    reply = ana.search("¿qué apunté ayer?", timezone=zone.key)
    assert contents(reply) == ["Pan", "La caldera gotea"]
    assert (reply["period"]["words"], reply["period"]["since"]) == ("ayer", yesterday.isoformat())
    assert contents(ana.search("la caldera, ayer", timezone=zone.key))[0] == "La caldera gotea"
    day = {"since": str(yesterday.date()), "until": str(yesterday.date()), "timezone": zone.key}
    assert set(contents(ana.search("caldera", **day))) == {"Pan", "La caldera gotea"}
    reply = ana.search("What did I note 3 years ago?")
    assert (reply["memories"], reply["nothing_close"]) == ([], True)


def test_only_the_turns_of_one_conversation_lift_each_other(ana):
    question, session_id = "Where did you leave the blue ladder?", ana.start()
    lifts = {}
    for day, (asker, answerer, fields) in enumerate(
        [
            ("Ana: ", "Tom: ", {}),
            ("TODO: ", "TODO: ", {}),
            ("", "", {"source_session_id": session_id}),
            ("", "", {}),
        ]
    ):
        ana.remember(f"{asker}{question} {day}", created_at=ago(days=9 - day), **fields)
        answer = f"{answerer}It is behind the shed, where the rakes and spades are kept, {day}"
        lifts[ana.remember(answer, created_at=ago(days=9 - day), **fields)] = None
    for each in ana.search("blue ladder", limit=10)["memories"]:
        if each["memory_id"] in lifts:
            lifts[each["memory_id"]] = each["score"] != pytest.approx(each["similarity"])
    assert list(lifts.values()) == [True, False, True, False]
