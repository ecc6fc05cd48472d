"""FIELD_EXTRACTOR, through a daemon."""

import json

import pytest

from tests.deck.modules.documents.pages import TEXT
from tests.deck.modules.documents.samples import (
    pdf,
    picture,
    request,
    transforms,
    warnings_of,
)


def test_fields_of_a_scanned_pdf_come_from_ocr_and_rules_in_one_trace(local_deck, tmp_path):
    (tmp_path / "invoice.pdf").write_bytes(pdf([picture()]))
    reply = json.loads(
        local_deck.cli("run", "FIELD_EXTRACTOR", tmp_path / "invoice.pdf", "--json").stdout
    )
    fields = reply["result"]["data"]["fields"]
    assert [each["value"] for each in fields.values()] == [
        "2025/0412", "Cerámicas Peñalba, S.L.", "2025-04-03", 1234.56, "EUR",
    ]  # fmt: skip
    assert fields["total"]["source"] == "Total a pagar\t1.234,56 €"
    assert transforms(local_deck.owner, reply) == ["OCR_CORE", "FIELD_EXTRACTOR"]


def test_a_models_value_stands_only_if_the_text_bears_it_out(deck, user, api):
    schema = {
        "$defs": {"money": {"type": "number"}},
        "properties": {
            "seller": {"type": "string"},
            "amount": {"$ref": "#/$defs/money"},
            "tax": {"$ref": "#/properties/amount"},
            "buyer": {"type": "string"},
            "iban": {"type": "string"},
        },
        "required": ["iban"],
    }
    claims = {
        "seller": {"source": "cerámicas  peñalba", "value": "Cerámicas Peñalba"},
        "amount": {"source": "Total a pagar 1.234,56 €", "value": 1234.56},
        "tax": {"source": "1.234,56", "value": 214.26},
        "buyer": {"source": "Cliente: Hostal Sol", "value": "Hostal Sol"},
        "iban": {"source": None, "value": None},
    }
    api.chat = json.dumps(claims)
    deck.grace(mode="EXTERNAL")
    reply = user.execute(request("FIELD_EXTRACTOR", TEXT, {"schema": schema}))
    assert reply["result"]["data"]["fields"] == {
        "seller": {"value": "Cerámicas Peñalba", "source": "Cerámicas Peñalba"},
        "amount": {"value": 1234.56, "source": "Total a pagar  1.234,56 €"},
    } | {name: {"value": None, "source": None} for name in ("tax", "buyer", "iban")}
    assert "SOURCE_NOT_FOUND" in warnings_of(reply)
    assert b"iban" not in deck.readable()

    api.chat = json.dumps(claims | {"tax": {"source": "1.234,56", "value": "much"}})
    failed = user.execute(request("FIELD_EXTRACTOR", TEXT + ".", {"schema": schema}), 502)
    assert failed["errors"][0]["code"] == "INVALID_OUTPUT"


def test_the_rules_answer_when_the_model_fails_or_is_not_wanted(deck, user, api):
    api.chat = "not JSON"
    deck.grace(mode="EXTERNAL")
    reply = user.execute(request("FIELD_EXTRACTOR", TEXT, {"rules_only": True}))
    assert (reply["result"]["data"]["fields"]["total"]["value"], api.calls) == (1234.56, [])
    reply = user.execute(request("FIELD_EXTRACTOR", TEXT))
    assert reply["result"]["data"]["fields"]["total"]["value"] == 1234.56
    assert "STEP_FAILED" in warnings_of(reply)


def test_a_key_alone_sends_no_document_to_a_provider(deck, user, pod, api):
    reply = user.execute(request("FIELD_EXTRACTOR", TEXT))
    assert (reply["result"]["data"]["fields"]["total"]["value"], pod.jobs) == (1234.56, [])

    claims = {"rent": {"source": "1.234,56", "value": 1234.56}}
    pod.results["CHAT"] = {"text": json.dumps(claims), "finish_reason": "stop"}
    schema = {"properties": {"rent": {"type": "number"}}}
    reply = user.execute(request("FIELD_EXTRACTOR", TEXT, {"schema": schema}))
    assert (reply["result"]["data"]["fields"], api.calls) == (claims, [])

    providers_first = {"tier_preference": ["EXTERNAL", "SELF_HOSTED"]}
    user.execute(request("FIELD_EXTRACTOR", TEXT, deployment=providers_first))
    assert api.calls
    assert len(pod.jobs) == 1, "Only a schema may start the worker's default model"


@pytest.mark.parametrize(("source", "value"), [("Renta", None), ("seiscientos euros", 600)])
def test_a_label_alone_bears_out_no_number(deck, user, pod, source, value):
    claims = {"rent": {"source": source, "value": 600}}
    pod.results["CHAT"] = {"text": json.dumps(claims), "finish_reason": "stop"}
    options = {"schema": {"properties": {"rent": {"type": "number"}}}}
    reply = user.execute(request("FIELD_EXTRACTOR", "Renta: seiscientos euros", options))
    assert reply["result"]["data"]["fields"]["rent"]["value"] == value
