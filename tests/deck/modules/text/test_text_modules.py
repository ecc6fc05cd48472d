"""Each module through the daemon, on its real engine, and which method answers."""

import base64
import json
from datetime import datetime
from uuid import uuid4
from zoneinfo import ZoneInfo

import pytest

from contract.base import validate
from contract.modules.task_extractor import task_options
from contract.request import Request
from tests.deck.modules.text.files import pdf
from tests.support.deck import contract, embedding

BILL = "Adjunto la factura de marzo: son 240 euros y vence el día 30."
ROOF = "The roof of the barn leaks near the chimney."
LOAN = "The bank approved the loan for the new tractor."
NOTES = f"Hello. {ROOF} Okay. {ROOF} {LOAN} Thanks."
SAID = json.dumps({"summary": "Roof and loan.", "key_points": ["Roof", "Loan"]})
OWN = {"method": "embeddings"}


def ask(module, content, options=None, **blocks):
    payload = {"type": "text", "content": content, "options": options or {}}
    return contract(module, payload, **blocks)


def data(user, *request, **blocks):
    return user.execute(ask(*request, **blocks))["result"]["data"]


def code(user, *request, **blocks):
    return user.execute(ask(*request, **blocks), 400)["errors"][0]["code"]


def dataset(kind, content):
    return {"datasets": [{"tipo": kind, "contenido": content}]}


def test_a_key_alone_sends_nothing_to_a_provider_or_the_default_model(deck, user, pod, api):
    summary = data(user, "SUMMARIZER", NOTES, {"max_sentences": 2, "max_key_points": 2})
    assert summary == {
        "summary": f"{ROOF} {LOAN}",
        "key_points": [ROOF, LOAN],
        "method": "extractive",
    }
    assert data(user, "TASK_EXTRACTOR", NOTES)["method"] == "rules"
    assert data(user, "CLASSIFIER", NOTES)["method"] == "embeddings"
    assert not api.calls
    assert {job["routing"]["module"] for job in pod.jobs} == {"EMBEDDINGS"}


@pytest.mark.parametrize(
    "blocks",
    [
        {"deployment": {"mode": "EXTERNAL"}},
        {"deployment": {"tier_preference": ["EXTERNAL", "SELF_HOSTED"]}},
        {"routing": {"fallback_chain": ["SUMMARIZER_GROQ", "SUMMARIZER_LOCAL"]}},
    ],
)
def test_a_request_can_put_providers_first(deck, user, api, blocks):
    api.chat = SAID
    assert data(user, "SUMMARIZER", NOTES)["method"] == "extractive"
    reply = user.execute(ask("SUMMARIZER", NOTES, **blocks))
    assert reply["result"]["data"] == json.loads(SAID) | {"method": "language_model"}
    assert reply["status"]["module_instance"] == "SUMMARIZER_GROQ_V1"
    private = data(user, "SUMMARIZER", NOTES, security={"data_sensitivity": "HIGH"}, **blocks)
    assert (private["method"], len(api.calls)) == ("extractive", 1)


def test_the_owners_own_model_goes_first_and_its_failure_costs_only_fluency(deck, user, api):
    server = {"name": "llm", "protocol": "openai", "endpoint": api.url, "models": {"CHAT": "m"}}
    deck.grace(self_hosted={"endpoints": [server]})
    api.chat = SAID
    assert user.execute(ask("SUMMARIZER", NOTES))["status"]["provider_used"] == "llm"
    api.chat = "not JSON"
    reply = user.execute(ask("SUMMARIZER", ROOF))
    assert (reply["status"]["code"], reply["result"]["data"]["summary"]) == ("FALLBACK", ROOF)
    user.execute(ask("SUMMARIZER", ROOF, {"method": "language_model"}), 502)
    api.behaviour = 400
    assert data(user, "SUMMARIZER", LOAN)["summary"] == LOAN


def test_a_long_text_is_read_whole_in_parts(deck, user, api):
    text = " ".join(f"Field {number} was ploughed and sown today." for number in range(600))
    api.chat = SAID
    assert data(user, "SUMMARIZER", text, deployment={"mode": "EXTERNAL"})["summary"]
    *parts, notes = (call.body["messages"][-1]["content"] for call in api.calls)
    assert max(len(part.split()) for part in parts) <= 900
    assert all(any(f"Field {number} " in part for part in parts) for number in range(600))
    assert notes.count("Roof and loan.") == len(parts)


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


def full_request(**routing):
    taxonomy = "FINANZAS\n  FACTURA\n  HIPOTECA\nSALUD\nVIAJES"
    context = dataset("vocabulary", taxonomy) | {
        "lang": "es",
        "pii_filter": True,
        "system_instruction": "Clasifica el contenido",
    }
    chain = ["CLASSIFIER_LOCAL", "CLASSIFIER_GROQ", "CLASSIFIER_OPENAI"]
    routing |= {"fallback_chain": chain, "provider_preference": ["local", "groq", "openrouter"]}
    return ask("CLASSIFIER", f"{BILL} a@example.com", routing=routing, context=context)


def test_the_classifier_takes_a_vocabulary_or_has_its_own(local_deck, user):
    full, lite = (
        full_request(),
        ask("CLASSIFIER", BILL, context={"lang": "es"}) | {"profile": "LITE"},
    )
    for request in (full, lite):
        request["payload"]["options"] = OWN
        reply = user.execute(request)
        found = reply["result"]["data"]
        assert (found["category"], found["subcategory"]) == ("FINANZAS", "FACTURA")
        assert reply["quality"]["confidence"] == found["confidence"] > 0.5
        assert "factura" in found["tags"]
    assert data(user, "CLASSIFIER", "My flight to Rome is delayed", OWN)["category"] == "TRAVEL"
    assert code(user, "CLASSIFIER", BILL, {"labels": "one"}) == "TOO_FEW_LABELS"


def test_examples_teach_labels_whose_names_mislead_and_are_embedded_once(local_deck, user):
    mark = uuid4().hex
    examples = {
        "animals": ["Pay the electricity bill", f"The bank charged a fee {mark}"],
        "money": ["The dog barked all night", "Feed the cat"],
    }
    context = dataset("examples", examples)
    calls = []
    for text, label in (("El caballo come hierba", "money"), ("I owe you 20 euros", "animals")):
        reply = user.execute(ask("CLASSIFIER", text, OWN, context=context))
        assert reply["result"]["data"]["category"] == label
        steps = [(step["module_name"], step["step_type"]) for step in user.steps(reply)]
        calls.append(steps.count(("EMBEDDINGS", "TRANSFORM")))
    assert calls == [2, 1]
    assert mark.encode() not in local_deck.readable()


def test_with_the_worker_down_the_classifier_follows_its_chain(deck, user, pod, api):
    pod.stop()
    api.chat = json.dumps({"category": "FINANZAS", "subcategory": "FACTURA", "tags": ["marzo"]})
    user.execute(full_request(max_fallback_level=0), 503)
    assert not api.calls
    reply = user.execute(full_request(max_fallback_level=1))
    status, found = reply["status"], reply["result"]["data"]
    assert (status["code"], status["fallback_level_used"]) == ("FALLBACK", 1)
    assert status["module_instance"] == "CLASSIFIER_GROQ_V1"
    assert (found["subcategory"], found["confidence"]) == ("FACTURA", None)
    sent = json.dumps(api.calls[0].body)
    assert "HIPOTECA" in sent
    assert "a@example.com" not in sent


def test_the_classifier_in_external_mode(deck, user, pod, api):
    request = ask("CLASSIFIER", "b", {"labels": "a,b"}, deployment={"mode": "EXTERNAL"})
    api.chat = json.dumps({"category": "not a label", "subcategory": None, "tags": []})
    reply = user.execute(request)
    assert (reply["result"]["data"]["category"], reply["status"]["code"]) == ("b", "FALLBACK")
    assert reply["metadata"]["model_id"].endswith("text-embedding-3-small")
    deck.grace(external={"providers_allowed": ["groq"]})
    assert user.execute(request, 502)["errors"][0]["code"] == "INVALID_OUTPUT"
    assert not pod.calls


def test_similarity_of_texts_and_of_their_vectors(local_deck, user):
    texts = ["The dog sleeps", "Taxes rose again", "El perro duerme"]
    found = data(user, "SIMILARITY", texts)
    assert found["scores"][0] < 0.3 < 0.8 < found["score"] == found["scores"][found["best"]]
    vectors = user.execute(embedding(texts[1:]))["result"]["data"]
    mixed = data(user, "SIMILARITY", {"candidates": vectors, "query": texts[0]})
    assert mixed["scores"] == pytest.approx(found["scores"], abs=0.02)


def test_similarity_refuses_two_spaces(deck, user):
    def vector(space, *values):
        return {"space": space, "embedding": values}

    assert data(user, "SIMILARITY", [vector("a", 3, 4), vector("a", 1e300, 0)])["score"] == 0.6
    for other in (vector("b", 3, 4), vector("a", 3, 4, 5), [3, 4]):
        assert code(user, "SIMILARITY", [vector("a", 3, 4), other]) == "SPACE_MISMATCH"
    for content in ([[0, 0], [1, 1]], ["alone"], ["text", [1, 2]], [None, "a"]):
        assert code(user, "SIMILARITY", content) == "INVALID_REQUEST"


def test_similarity_uses_another_model_only_when_asked(deck, user, pod, api):
    pod.stop()
    user.execute(ask("SIMILARITY", "a\nb"), 503)
    chain = {"fallback_chain": ["SIMILARITY_LOCAL", "SIMILARITY_OPENAI"]}
    for blocks in ({"routing": chain}, {"deployment": {"mode": "EXTERNAL"}}):
        found = data(user, "SIMILARITY", "same\nsame", **blocks)
        assert (found["score"], found["space"]) == (1, "openai/text-embedding-3-small")


def test_languages(deck, user):
    texts = {
        "es": "Mañana tenemos que llevar el coche al taller antes de comer.",
        "gl": "Mañá temos que levar o coche ao taller antes de xantar.",
        "ca": "Demà hem de portar el cotxe al taller abans de dinar.",
        "pt": "Amanhã temos de levar o carro à oficina antes do almoço.",
        "en": "WE HAVE TO TAKE THE CAR IN https://example.com/es/taller/coche-nuevo",
    }
    for language, text in texts.items():
        assert data(user, "LANG_DETECT", text)["language"] == language
    for text in ("ok", "no", "hola", "12345 67890 12345"):
        assert data(user, "LANG_DETECT", text)["language"] is None
    among = {"languages": "es-ES,en"}
    assert data(user, "LANG_DETECT", "Necesito una factura", among)["language"] == "es"
    assert code(user, "LANG_DETECT", "Hola", {"languages": "xx"}) == "INVALID_REQUEST"


def test_a_document_in_and_a_table_out(deck, user, pod, api):
    content = base64.b64encode(pdf("Ana debe pagar hoy.", "")).decode()
    payload = {"type": "document", "encoding": "base64", "content": content}
    reply = user.execute(contract("INPUT_NORMALIZER", payload))
    assert reply["warnings"][0]["code"] == "PAGES_WITHOUT_TEXT"
    tasks = data(user, "TASK_EXTRACTOR", reply["result"]["data"]["text"], {"today": "2026-03-04"})
    table = data(user, "OUTPUT_ADAPTER", tasks, {"format": "csv", "field": "tasks"})["content"]
    assert table.splitlines() == [
        "task,owner,due_date,due_text,source",
        "pagar hoy,Ana,2026-03-04,hoy,Ana debe pagar hoy.",
    ]
    assert json.loads(data(user, "OUTPUT_ADAPTER", json.dumps(tasks))["content"]) == tasks
    assert not pod.calls + api.calls


def test_the_command_writes_the_table_itself(deck, tmp_path):
    options = ("--option", "format=csv", "--output", tmp_path / "t.csv")
    deck.cli("run", "OUTPUT_ADAPTER", *options, stdin='[{"quién": "Ana"}]'.encode())
    assert (tmp_path / "t.csv").read_bytes() == "quién\r\nAna\r\n".encode()
