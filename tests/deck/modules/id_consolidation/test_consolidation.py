"""ID_CONSOLIDATION. Every name, address and number here is made up."""

import json
import random
import unicodedata
from datetime import UTC, datetime, timedelta

import pytest

from contract.modules.id_consolidation import ConsolidationOptions
from deck.modules.id_consolidation import matching
from deck.modules.id_consolidation.names import compare, name_key
from deck.modules.id_consolidation.records import read_records
from tests.support.batches import finished, submit
from tests.support.deck import contract

MOBILE, OFFICE = "+34 612 345 679", "+34 912 345 670"


def consolidate(*records, **options):
    found = matching.Matching(read_records(list(records)), ConsolidationOptions(**options)).people()
    doubts = [(each.records, each.field, each.reason) for each in found.doubtful]
    return [person.records for person in found.people], doubts


def face(x, y, space="one"):
    return {"embedding": [x, y], "space": space}


def request(records, **options):
    payload = {"type": "structured", "content": records, "options": options}
    return contract("ID_CONSOLIDATION", payload)


@pytest.mark.parametrize(
    ("first", "second", "agreement"),
    [
        ("José Muñoz", "JOSE MUNOZ", "same"),
        ("José Muñoz", unicodedata.normalize("NFD", "Muñoz, José"), "same"),
        ("María García López", "García López María", "same"),
        ("Mª del Carmen Ruiz-Gil", "Dra. Maria Carmen Ruiz Gil", "same"),
        ("María García López", "García, María", "compatible"),
        ("María García", "García López María", "compatible"),
        ("J. Smith", "John A. Smith", "compatible"),
        ("Ana", "Ana Ruiz", "compatible"),
        ("María García López", "María López García", "different"),
        ("María García López", "María García Pérez", "different"),
        ("José García", "María José García", "different"),
        ("Mario Ruiz", "María Ruiz", "different"),
        ("John Smith", "Smith, John Jr.", "different"),
        ("John A. Smith", "John E. Smith", "different"),
        ("A. R.", "Ana Ruiz", "different"),
    ],
)
def test_names(first, second, agreement):
    keys = name_key(first), name_key(second)
    assert compare(*keys) == compare(*reversed(keys)) == agreement


@pytest.mark.parametrize(
    ("field", "first", "second", "merged"),
    [
        ("email", " Ana@Example.com", "Ana Ruiz <ana@example.com>", True),
        ("email", "ana.ruiz+shop@gmail.com", "mailto:anaruiz@googlemail.com", True),
        ("email", "ana.ruiz@example.com", "anaruiz@example.com", False),
        ("email", "info@example.com", "info@example.com", False),
        ("email", "n/a", "n/a", False),
        ("phone", MOBILE, "612345679", True),
        ("phone", "0034612345679", 34612345679, True),
        ("phone", 612345679.0, MOBILE, True),
        ("phone", "+44 (0)20 7946 0958", "020 7946 0958", True),
        ("phone", "1-202-555-0143", "(202) 555-0143", True),
        ("phone", "+52 1 55 2345 6789", "55 2345 6789", True),
        ("phone", MOBILE, "+33 612 345 679", False),
        ("phone", f"{OFFICE} ext. 12", f"{OFFICE} ext. 13", False),
        ("phone", "600000000", "600000000", False),
    ],
)
def test_contacts(field, first, second, merged):
    people, _ = consolidate(*({"name": "Ana Ruiz", field: each} for each in (first, second)))
    assert people == ([[0, 1]] if merged else [[0], [1]])


def test_a_number_with_no_code_is_not_guessed_between_two_countries():
    phones = (MOBILE, "+33 612 345 679", "612 345 679")
    records = [{"phone": each} for each in phones]
    assert consolidate(*records) == ([[0], [1], [2]], [([0, 1, 2], "phone", "unconfirmed")])
    assert consolidate(*records, region="es") == ([[0, 2], [1]], [])


def test_a_name_alone_merges_nothing():
    names = ("María García", "García, María", "María García López", "Pedro Gil")
    people, doubts = consolidate(*({"name": name} for name in names))
    assert (len(people), doubts) == (4, [([0, 1, 2], "name", "name_only")])


def test_an_office_phone_merges_nothing():
    names = ("Ana Ruiz", "Pedro Gil", "Ana Ruiz", None)
    people, doubts = consolidate(*({"name": name, "phone": OFFICE} for name in names))
    assert (len(people), doubts[0]) == (4, ([0, 1, 2, 3], "phone", "shared"))


def test_namesakes_in_one_office_stay_apart():
    emails = ("jgarcia@example.com", "jgarcia2@example.com")
    people, doubts = consolidate(
        *({"name": "José García", "phone": OFFICE, "email": each} for each in emails)
    )
    assert people == [[0], [1]]
    assert ([0, 1], "phone", "contradicted") in doubts


def test_a_familys_address_joins_only_the_same_full_name():
    names = ("Ana Ruiz", "Pedro Gil", "Ruiz, Ana", None)
    found = consolidate(*({"name": name, "email": "casa@example.com"} for name in names))
    assert found == ([[0, 2], [1], [3]], [([0, 1, 2, 3], "email", "names_differ")])


@pytest.mark.parametrize("name", ["J. García", None])
def test_no_record_chains_two_people(name):
    assert consolidate(
        {"name": "Juan García", "email": "jg@example.com"},
        {"name": name, "email": "jg@example.com", "phone": MOBILE},
        {"name": "Julia García", "phone": MOBILE},
    ) == ([[0, 1], [2]], [([1, 2], "phone", "contradicted")])


@pytest.mark.parametrize(
    ("names", "other", "reason"),
    [
        ((None, None), face(9, 1), None),
        ((None, None), face(1, 2), "unconfirmed"),
        (("Ana Ruiz", "A. Ruiz"), face(1, 2), None),
        (("Ana Ruiz", "Eva Ruiz"), face(9, 1), "names_differ"),
        (("Ana Ruiz", "Ana Ruiz"), face(0, 1), "name_only"),
        (("Ana Ruiz", "Ana Ruiz"), face(1, 0, "another"), "name_only"),
    ],
)
def test_faces(names, other, reason):
    people, doubts = consolidate(
        {"name": names[0], "face": face(1, 0)}, {"name": names[1], "face": other}
    )
    assert (len(people), [each[2] for each in doubts]) == ((2, [reason]) if reason else (1, []))


def test_look_alikes_do_not_chain():
    people, doubts = consolidate(*({"face": face(*each)} for each in ((1, 0), (5, 4), (0, 1))))
    assert (people, doubts) == ([[0, 1], [2]], [([1, 2], "face", "contradicted")])


def test_many_records_are_sorted_out_with_few_comparisons(monkeypatch):
    """One office and one common name: comparing every pair would take millions of steps."""
    records = [
        {"id": f"{n}/{copy}", "name": name, "email": f"p{n}@example.com", "phone": OFFICE}
        for n in range(1000)
        for copy, name in enumerate(("Ana Ruiz", "RUIZ, ANA", "A. Ruiz"))
    ]
    random.Random(1).shuffle(records)
    compared = []
    monkeypatch.setattr(matching, "compare", lambda *pair: compared.append(1) or compare(*pair))
    people, doubts = consolidate(*records)
    assert sorted(map(sorted, people)) == sorted(
        [f"{n}/0", f"{n}/1", f"{n}/2"] for n in range(1000)
    )
    assert len(compared) < 20 * len(records)
    assert sum(len(each[0]) for each in doubts) < 5 * len(records)


def test_a_person_comes_with_the_evidence(deck, user, pod, api):
    records = [
        {"id": "crm", "name": "MARIA GARCIA LOPEZ", "email": "Maria@example.com"},
        {"id": 7, "name": "María García López", "emails": ["maria@example.com"], "phone": MOBILE},
        {"id": "sms", "name": "M. García", "phones": ["612-345-679", "none"], "email": ""},
    ]
    reply = user.execute(request({"records": records}))
    (person,) = reply["result"]["data"]["people"]
    evidence = [list(each.values()) for each in person.pop("evidence")]
    assert person == {
        "records": ["crm", 7, "sms"],
        "name": "María García López",
        "emails": ["maria@example.com"],
        "phones": ["+34612345679"],
    }
    assert evidence == [
        [["crm", 7], "email", "maria@example.com", None, "same"],
        [[7, "sms"], "phone", "+34612345679", None, "compatible"],
    ]
    unreadable = reply["result"]["data"]["unreadable"]
    assert unreadable == [{"record": "sms", "field": "phone", "position": 1}]
    assert {step["data_sensitivity"] for step in user.steps(reply)} == {"MEDIUM"}
    assert not pod.calls + api.calls


@pytest.mark.parametrize(
    ("records", "options", "cause"),
    [
        ({"people": []}, {}, "list of records"),
        ([{"correo": "a@example.com"}], {}, "records.0.correo"),
        ([{"id": "a"}, {"id": "a"}], {}, "same id"),
        ([{"face": {"embedding": [1, 2]}}], {}, "space"),
        ([{"face": face(0, 0)}], {}, "all zeros"),
        ([{"faces": [face(1, 0), {"embedding": [1, 2, 3], "space": "one"}]}], {}, "size"),
        ([{}], {"region": "XX"}, "region"),
    ],
)
def test_bad_input_names_its_cause(deck, user, records, options, cause):
    assert cause in user.execute(request(records, **options), 400)["errors"][0]["message"]


def test_face_vectors_make_the_request_secret_however_they_arrive(deck, user):
    records = [{"face": face(1, 0)}]
    ref = user.post("/v1/content", content=json.dumps(records)).json()["ref"]
    uploaded = contract("ID_CONSOLIDATION", {"type": "structured"}, storage={"input_ref": ref})
    (item,) = finished(user, submit(user, [request(records)]))["items"]
    misnamed = user.execute(request([{"vector": [0.5] * 128}]), 400)
    for traced in (
        user.execute(request(records)),
        user.execute(uploaded),
        item["trace_id"],
        misnamed,
    ):
        assert {step["data_sensitivity"] for step in user.steps(traced)} == {"SECRET"}
    (kept,) = deck.sql("SELECT max(expires_at) FROM blobs WHERE user_id = %s", user.user_id)
    assert kept["max"] < datetime.now(UTC) + timedelta(days=8)
