"""What a search gives, through the API."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from deck.sherpa.memory import positions
from media.text.passages import passages
from tests.deck.sherpa.memory.samples import word_file
from tests.deck.sherpa.support import Person, ago, settled
from tests.deck.sherpa.test_mcp import over_http, use
from tests.support.deck import running_deck

NOTES = [
    "The boiler is serviced every October.",
    "Our lawyer is Inés Prado",
    "The bank manager is called Tom",
    "We pay our taxes every quarter",
    "Our office is on the third floor",
    "The accounts close in December",
]


@pytest.fixture(scope="module")
def real_deck():
    """The shared daemon caches the stand-in's vectors under the real model's name."""
    with running_deck({}) as deck:
        yield deck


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
        (
            "The project lead is Anil Rao",
            "The project has a new logo",
            "Anil handed the project over to Beth",
            "Who leads the project?",
        ),
    ],
)
def test_the_real_model_puts_an_update_beside_its_fact(real_deck, fact, aside, update, query):
    with Person.of(real_deck) as ana:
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


def test_the_real_model_is_not_misled_by_words_that_it_does_not_know(real_deck):
    report = "El comité pasó al punto siguiente. " * 30 + "Urdangarain firmó el EXP-77/3419."
    accountant = "Our accountant is Marta Vidal"
    with Person.of(real_deck) as ana:
        for text in (report, accountant, "ok", "Kowalczyk", "Pedido 88213", *NOTES):
            ana.remember(text)
        for query, meant in {
            "urdangarain": report,
            "señor Urdangarain": report,
            "EXP-77/3419": report,
            "¿Quién es nuestro contable?": accountant,
            "¿Cuándo se revisa la caldera?": NOTES[0],
        }.items():
            first = ana.search(query)["memories"][0]
            assert (first["content"], first["close"]) == (meant, True), query
        for query in ("Zabaleta", "55102"):
            assert ana.search(query)["nothing_close"], query


def test_the_real_model_puts_a_word_as_typed_before_its_translations(real_deck):
    with Person.of(real_deck) as ana:
        for bank in ("North", "Harbour", "Union", "City"):
            ana.remember(f"Invoice for your account with {bank} Bank. Account number and billing.")
        ana.remember("Nuestra contable es Marta Vidal")
        assert contents(ana.search("contable"))[0] == "Nuestra contable es Marta Vidal"


def test_a_file_is_found_by_a_name_that_it_was_added_again_under(ana):
    file = word_file("The parties agree on forty chairs.")
    memory = ana.once_read(ana.add_file("scan0001.docx", file))
    ana.add_file("ContratoTrastero.docx", file)
    ana.remember("The contract is due")
    for query in ("ContratoTrastero.docx", "trastero", "scan0001"):
        first = ana.search(query)["memories"][0]
        assert (first["memory_id"], first["close"]) == (memory["memory_id"], True)


def test_copies_take_one_place(ana):
    long = "The allergy clinic has a long leaflet. " * 20
    copies = {ana.remember(text) for text in ["Allergy season!", "allergy,  season."] * 3}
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


def test_a_filter_takes_any_offset(ana):
    ana.remember("A lease")
    assert contents(ana.search("lease", since="2001-01-01T00:00:00+23:59")) == ["A lease"]


def test_what_was_added_on_a_day_is_listed_whatever_its_own_date(ana):
    ana.remember("An old lease", date="2020-05-31", created_at=ago(days=2))
    ana.remember("An older note", created_at=ago(days=20))
    for query in ("What did I upload in the last 5 days?", "¿Qué agregué los últimos 5 días?"):
        assert contents(ana.search(query)) == ["An old lease"]
    assert contents(ana.search("What did I add in the last 5 days?", since="2021")) == []
    assert contents(ana.search("What happened in May 2020?")) == ["An old lease"]


def test_a_memory_that_names_the_day_gains_like_one_from_it(ana):
    july = datetime(datetime.now().year - 1, 7, 15).astimezone().isoformat()
    ana.remember("La deuda del taller", created_at=july)
    ana.remember(f"La deuda vence en julio de {july[:4]}")
    ana.remember("La deuda del banco")
    found = ana.search(f"la deuda de julio de {july[:4]}")["memories"]
    gaining = {each["content"][9:12] for each in found if each["score"] > each["similarity"] + 0.3}
    assert gaining == {"del", "ven"}
    assert found[-1]["content"] == "La deuda del banco"
    assert ana.search(f"mis grabaciones de julio de {july[:4]}")["memories"] == []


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


async def test_a_withheld_memory_changes_nothing_in_a_reply_but_their_count(deck, ana):
    hidden = {"sensitivity": "HIGH", "source_session_id": ana.start()}
    ana.remember("Our accountant is Marta")
    secrets = [
        ana.remember(text, **hidden)
        for text in ("Our accountant is Marta", "Marta retired; ask Jorge", "Is she on warfarin?")
    ]
    ana.remember("Yes, since the spring", source_session_id=hidden["source_session_id"])
    queries = ("Who is our accountant?", "accountant warfarin", "What did I note today?")
    async with over_http(deck, ana) as client:
        before = [await use(client, "search_memories", query=query) for query in queries]
        assert any(each["updates"] for each in ana.search(queries[0])["memories"])
        for memory_id in secrets:
            ana.call("DELETE", f"/memories/{memory_id}")
        after = [await use(client, "search_memories", query=query) for query in queries]
    assert [reply["withheld"] for reply in before] == [3] * 3
    assert all("score" in each for each in before[0]["memories"])
    assert [reply | {"withheld": 0, "warnings": []} for reply in before] == after


def test_the_real_model_times_the_words_or_the_sentence_that_matched(real_deck):
    said = (
        "Good morning to everybody. First we looked at the sales of the last quarter. "
        "Then somebody brought coffee. The spare key is hidden under the flowerpot. See you soon."
    )
    with Person.of(real_deck) as ana:
        memory_id = ana.remember(said)
        # A hundredth of a second for each character.
        marks = positions.pack((character, 10 * character) for character in range(len(said)))
        as_recording = "UPDATE memories SET kind = 'recording', marks = %s WHERE memory_id = %s"
        real_deck.sql(as_recording, marks, memory_id)
        for query, words in (
            ("flowerpots", "flowerpot"),
            ("¿Qué escondimos debajo de la maceta de flores?", "The spare"),
        ):
            (hit,) = ana.search(query)["memories"]
            assert hit["offset_s"] == said.index(words) / 100


def test_a_name_counts_for_more_than_a_mention(ana):
    mention = ana.remember("The Lisbon plan, the Lisbon plan, the Lisbon plan")
    named = ana.remember("We fly on Friday")
    ana.call("PATCH", f"/memories/{named}", title="Lisbon plan", tags=["viajes"])
    first, second = ana.search("plan for Lisbon")["memories"]
    gains = {each["memory_id"]: each["score"] - each["similarity"] for each in (first, second)}
    assert gains[named] > gains[mention] + 0.4
    assert [each["memory_id"] for each in ana.search("viaje")["memories"] if each["close"]] == [
        named
    ]


def test_an_edit_embeds_only_the_passages_that_it_changes(deck, ana, pod):
    text = " ".join(f"The committee went through item {n} of the agenda." for n in range(40))
    memory_id, sent = ana.remember(text), []
    settled(deck, ana)
    pod.behaviour = lambda job: sent.append(str(job["payload"])) or "ok"
    ana.call("PATCH", f"/memories/{memory_id}", content=text.replace("item 39", "point 39"))
    settled(deck, ana)
    assert "point 39" in "".join(sent)
    assert "item 2 " not in "".join(sent)

    ana.call("PATCH", f"/memories/{memory_id}", content=passages(text)[0].of(text))
    settled(deck, ana)
    assert len(sent) == 1
