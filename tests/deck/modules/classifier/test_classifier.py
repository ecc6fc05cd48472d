"""CLASSIFIER, through a daemon."""

import json
from uuid import uuid4

from tests.deck.modules.text_requests import (
    BILL,
    OWN,
    ask,
    code,
    data,
    dataset,
    full_request,
)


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


def test_bare_labels_work_across_languages_and_none_may_fit(local_deck, user):
    def answer(text, labels="invoice,sales lead,complaint,scheduling,spam"):
        reply = user.execute(ask("CLASSIFIER", text, OWN | {"labels": labels}))
        return reply["result"]["data"], {each["code"] for each in reply["warnings"]}

    for text, label in (
        ("Adjunto la factura de diciembre, vence en 30 días.", "invoice"),
        ("¡Ha ganado un crucero! Pulse aquí para recibirlo.", "spam"),
        ("¿Movemos la visita al martes a las cinco?", "scheduling"),
    ):
        found, warnings = answer(text)
        assert (found["category"], found["fits"]) == (label, True)
        assert "NO_LABEL_FITS" not in warnings
    stray = "Los pingüinos anidan en la Antártida."
    found, warnings = answer(stray)
    assert (found["fits"], "NO_LABEL_FITS" in warnings) == (False, True)
    assert found["confidence"] == found["scores"][found["category"]] < 0.3
    assert answer(stray, "factura,otros,queja")[0]["category"] == "otros"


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


def test_it_says_when_it_read_only_key_sentences(deck, user):
    for lines, is_condensed in ((10, False), (300, True)):
        sent = ask("CLASSIFIER", "The invoice is overdue.\n" * lines, {"labels": "bills,pets"})
        codes = [each["code"] for each in user.execute(sent)["warnings"]]
        assert ("TEXT_CONDENSED" in codes) == is_condensed
