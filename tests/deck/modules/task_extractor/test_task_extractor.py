"""TASK_EXTRACTOR, through a daemon."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from contract.base import validate
from contract.modules.task_extractor import task_options
from contract.request import Request
from tests.deck.modules.text_requests import ask, code, data

RULES = {"method": "rules"}


def test_dates_count_from_the_day_in_the_users_zone_and_no_replay_is_stale(deck, user):
    def tomorrow(moment, zone):
        blocks = {
            "envelope": {"timestamp_init": moment},
            "context": {"ambiente": {"timezone": zone}},
        }
        (task,) = data(user, "TASK_EXTRACTOR", "Ana debe pagar mañana.", RULES, **blocks)["tasks"]
        assert (task["owner"], task["due_text"]) == ("Ana", "mañana")
        return task["due_date"]

    assert tomorrow("2026-03-04T22:30:00Z", "Europe/Madrid") == "2026-03-05"
    assert tomorrow("2026-03-04T23:30:00Z", "Europe/Madrid") == "2026-03-06"
    assert tomorrow("2026-03-04T23:30:00Z", "America/Mexico_City") == "2026-03-05"
    nowhere = {"ambiente": {"timezone": "Europe/Atlantis"}}
    assert code(user, "TASK_EXTRACTOR", "Hola", context=nowhere) == "INVALID_REQUEST"


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_with_no_timestamp_the_day_is_todays(zone):
    request = validate(
        Request, ask("TASK_EXTRACTOR", "Hola", context={"ambiente": {"timezone": zone}})
    )
    before = datetime.now(ZoneInfo(zone)).date()
    assert before <= task_options(request).today <= datetime.now(ZoneInfo(zone)).date()


def test_a_model_finds_tasks_but_sets_no_date_and_invents_no_owner(deck, user, api):
    said = ["Lo del techo, Ana, el viernes.", "El banco, por la mañana.", "La luz, mañana."]
    tasks = [
        {"source": said[0], "task": "Arreglar el techo", "owner": "Ana", "due": "el viernes"},
        {"source": said[1], "task": "Ir al banco", "owner": "Luis", "due": "mañana"},
        {"source": said[2], "task": "Pagar la luz", "owner": None, "due": "1999-01-01"},
        {"source": "Walk dogs", "task": "Walk dogs", "owner": None, "due": None},
    ]
    api.chat = json.dumps({"tasks": tasks})
    options, external = {"today": "2026-03-04"}, {"mode": "EXTERNAL"}
    found = data(user, "TASK_EXTRACTOR", " ".join(said), options, deployment=external)["tasks"]
    assert [(each["source"], each["owner"], each["due_date"]) for each in found] == [
        (said[0], "Ana", "2026-03-06"),
        (said[1], None, None),
        (said[2], None, "2026-03-05"),
    ]


MEETING = """Present: Laura Medina, Tom Becker, Priya Nair

Laura: Bueno, empezamos. El IVA subirá en enero.
Tom: I have to say, that will hurt. Refactor the parser by Friday, Priya.
Laura: Yo te mando el contrato el lunes.
Priya: I'll send the quote to Acme Inc. by Thursday. Actually, make that Friday.
Tom: Let's move on. Acme will raise its prices next weekend."""


def test_a_meeting_by_the_real_model(local_deck, user):
    found = data(user, "TASK_EXTRACTOR", MEETING, {"today": "2026-03-04", "method": "embeddings"})
    assert [(each["task"][:16], each["owner"], each["due_date"]) for each in found["tasks"]] == [
        ("Refactor the par", "Priya", "2026-03-06"),
        ("te mando el cont", "Laura", "2026-03-09"),
        ("send the quote t", "Priya", "2026-03-06"),
    ]


@pytest.mark.parametrize("cause", ["worker down", "another model", "EXTERNAL"])
def test_without_the_default_model_grammar_answers_and_no_provider_is_asked(
    deck, user, pod, api, cause
):
    blocks = {"security": {"data_sensitivity": "HIGH"}}
    if cause == "worker down":
        pod.stop()
        blocks = {}
    elif cause == "another model":
        pod.space = "some/other-model"
    else:
        blocks["deployment"] = {"mode": "EXTERNAL"}
    text = "Ana tiene que pagar la luz. Mañana lo vemos con calma."
    found = data(user, "TASK_EXTRACTOR", text, **blocks)
    assert (found["method"], found["tasks"][0]["owner"]) == ("rules", "Ana")
    insisting = ask("TASK_EXTRACTOR", text, {"method": "embeddings"}, **blocks)
    assert user.post("/v1/execute", json=insisting).is_error
    assert not api.calls
