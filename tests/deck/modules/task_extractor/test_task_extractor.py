"""TASK_EXTRACTOR, through a daemon."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from contract.base import validate
from contract.modules.task_extractor import task_options
from contract.request import Request
from tests.deck.modules.text_requests import ask, code, data


def test_dates_count_from_the_day_in_the_users_zone_and_no_replay_is_stale(deck, user):
    def tomorrow(moment, zone):
        blocks = {
            "envelope": {"timestamp_init": moment},
            "context": {"ambiente": {"timezone": zone}},
        }
        (task,) = data(user, "TASK_EXTRACTOR", "Ana debe pagar mañana.", **blocks)["tasks"]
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
