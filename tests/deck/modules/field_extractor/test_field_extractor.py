"""FIELD_EXTRACTOR, through a daemon."""

import csv
import io
import json
import zipfile

import pytest

from tests.deck.modules.documents.pages import TEXT
from tests.deck.modules.documents.samples import (
    pdf,
    picture,
    request,
    transforms,
    warnings_of,
)

UNNUMBERED = "Peñalba, S.L.\nFactura\nRef. 77-B, del 3 de abril de 1542\nTotal 1.234,56 €"


def test_fields_of_a_scanned_pdf_come_from_ocr_and_rules_in_one_trace(local_deck, tmp_path):
    (tmp_path / "invoice.pdf").write_bytes(pdf([picture()]))
    reply = json.loads(
        local_deck.cli("run", "FIELD_EXTRACTOR", tmp_path / "invoice.pdf", "--json").stdout
    )
    fields = reply["result"]["data"]["fields"]
    names = "invoice_number", "issuer", "date", "total", "currency"
    assert [fields[name]["value"] for name in names] == [
        "2025/0412", "Cerámicas Peñalba, S.L.", "2025-04-03", 1234.56, "EUR",
    ]  # fmt: skip
    assert fields["total"]["source"] == "Total a pagar\t1.234,56 €"
    assert transforms(local_deck.owner, reply)[-2:] == ["OCR_CORE", "FIELD_EXTRACTOR"]


def test_a_models_value_stands_only_if_the_text_bears_it_out(deck, user, api):
    schema = {
        "$defs": {"money": {"type": "number"}},
        "properties": {
            "seller": {"type": "string"},
            "amount": {"$ref": "#/$defs/money"},
            "tax": {"$ref": "#/properties/amount"},
            "buyer": {"type": "string"},
            "payee_account": {"type": "string"},
        },
        "required": ["payee_account"],
    }
    claims = {
        "seller": {"source": "cerámicas  peñalba", "value": "Cerámicas Peñalba"},
        "amount": {"source": "Total a pagar 1.234,56 €", "value": 1234.56},
        "tax": {"source": "1.234,56", "value": 214.26},
        "buyer": {"source": "Cliente: Hostal Sol", "value": "Hostal Sol"},
        "payee_account": {"source": None, "value": None},
    }
    api.chat = json.dumps(claims)
    deck.grace(mode="EXTERNAL")
    reply = user.execute(request("FIELD_EXTRACTOR", TEXT, {"schema": schema}))
    assert reply["result"]["data"]["fields"] == {
        "seller": {"value": "Cerámicas Peñalba", "source": "Cerámicas Peñalba"},
        "amount": {"value": 1234.56, "source": "Total a pagar 1.234,56 €"},
    } | {name: {"value": None, "source": None} for name in ("tax", "buyer", "payee_account")}
    assert "SOURCE_NOT_FOUND" in warnings_of(reply)
    assert b"payee_account" not in deck.readable()

    api.chat = json.dumps(claims | {"tax": {"source": "1.234,56", "value": "much"}})
    failed = user.execute(request("FIELD_EXTRACTOR", TEXT + ".", {"schema": schema}), 502)
    assert failed["errors"][0]["code"] == "INVALID_OUTPUT"


def test_the_rules_answer_when_the_model_fails_or_is_not_needed(deck, user, api):
    api.chat = "not JSON"
    deck.grace(mode="EXTERNAL")
    for text, options in (UNNUMBERED, {"rules_only": True}), (TEXT, {}):
        reply = user.execute(request("FIELD_EXTRACTOR", text, options))
        assert (reply["result"]["data"]["fields"]["total"]["value"], api.calls) == (1234.56, [])
    reply = user.execute(request("FIELD_EXTRACTOR", UNNUMBERED))
    assert reply["result"]["data"]["fields"]["total"]["value"] == 1234.56
    assert "STEP_FAILED" in warnings_of(reply)


def test_a_model_only_fills_what_is_missing_under_the_same_checks(deck, user, api):
    missing = ["due_date", "tax_id", "customer", "customer_tax_id", "subtotal", "tax"]
    claims = {name: {"source": None, "value": None} for name in missing} | {
        "invoice_number": {"source": "Ref. 77-B", "value": "77-B"},
        "date": {"source": "3 de abril de 1542", "value": "1542-04-03"},
        "customer": {"source": "1.234,56 €", "value": "1.234,56 €"},
    }
    api.chat = json.dumps(claims)
    deck.grace(mode="EXTERNAL")
    reply = user.execute(request("FIELD_EXTRACTOR", UNNUMBERED))
    fields = reply["result"]["data"]["fields"]
    values = [fields[name]["value"] for name in ("invoice_number", "date", "customer", "total")]
    assert values == ["77-B", None, None, 1234.56]
    assert "language model" in fields["invoice_number"]["warning"]


def test_a_batch_becomes_a_spreadsheet_with_a_row_for_each_invoice(deck, tmp_path):
    (folder := tmp_path / "in").mkdir()
    credit = "Olmo S.L.\nNota de crédito 0012\nFecha: 21/05/2024\nTotal 93,75 €"
    (folder / "=1+1.txt").write_text(f"{TEXT}\n{credit}")
    (folder / "cut.pdf").write_bytes(b"%PDF-1.7")
    batch = deck.cli(
        "batch", "submit", "FIELD_EXTRACTOR", folder, "--wait", status=1
    ).stdout.split()[0]
    deck.cli("batch", "export", batch, tmp_path / "out", "--format", "csv", status=1)
    rows = list(csv.DictReader((tmp_path / "out").read_text("utf-8-sig").splitlines()))
    assert [(x["file"], x["date"], x["signed_total"], x["check"][:8]) for x in rows] == [
        ("'=1+1.txt", "2025-04-03", "1234.56", ""),
        ("'=1+1.txt", "2024-05-21", "-93.75", ""),
        ("cut.pdf", "", "", "Not read"),
    ]
    deck.cli("batch", "export", batch, tmp_path / "out.xlsx", status=1)
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        cells, texts = (
            book.read(f"xl/{x}.xml").decode() for x in ("worksheets/sheet1", "sharedStrings")
        )
    assert "<f>" not in cells
    # A date is a count of days, and a number with leading zeros stays text.
    assert all(f"<v>{each}</v>" in cells for each in (1234.56, 45750))
    assert all(f"<t>{each}</t>" in texts for each in ("=1+1.txt", "0012"))


def test_a_key_alone_sends_no_document_to_a_provider(deck, user, pod, api):
    reply = user.execute(request("FIELD_EXTRACTOR", UNNUMBERED))
    assert (reply["result"]["data"]["fields"]["total"]["value"], pod.jobs) == (1234.56, [])

    claims = {"rent": {"source": "1.234,56", "value": 1234.56}}
    pod.results["CHAT"] = {"text": json.dumps(claims), "finish_reason": "stop"}
    schema = {"properties": {"rent": {"type": "number"}}}
    reply = user.execute(request("FIELD_EXTRACTOR", TEXT, {"schema": schema}))
    assert (reply["result"]["data"]["fields"], api.calls) == (claims, [])

    providers_first = {"tier_preference": ["EXTERNAL", "SELF_HOSTED"]}
    user.execute(request("FIELD_EXTRACTOR", UNNUMBERED, deployment=providers_first))
    assert api.calls
    assert len(pod.jobs) == 1, "Only a schema may start the worker's default model"


@pytest.mark.parametrize(("source", "value"), [("Renta", None), ("seiscientos euros", 600)])
def test_a_label_alone_bears_out_no_number(deck, user, pod, source, value):
    claims = {"rent": {"source": source, "value": 600}}
    pod.results["CHAT"] = {"text": json.dumps(claims), "finish_reason": "stop"}
    options = {"schema": {"properties": {"rent": {"type": "number"}}}}
    reply = user.execute(request("FIELD_EXTRACTOR", "Renta: seiscientos euros", options))
    assert reply["result"]["data"]["fields"]["rent"]["value"] == value


def test_an_archive_of_xml_as_people_save_it_and_a_long_text(deck, user):
    cfdi = '\n<?xml version="1.0" encoding="ISO-8859-1"?><Comprobante Folio="1">'
    cfdi += '<Emisor Nombre="MUÑOZ"/></Comprobante>'
    reply = user.execute(request("FIELD_EXTRACTOR", cfdi))
    assert reply["result"]["data"]["fields"]["issuer"]["value"] == "MUÑOZ"

    with zipfile.ZipFile(written := io.BytesIO(), "w") as archive:
        archive.writestr("good.xml", cfdi.encode("latin-1"))
        archive.writestr("cut.xml", cfdi[:-9].encode("latin-1"))
        archive.writestr("long.txt", f"{TEXT}\n" + f"{'-' * 400}\n" * 150)
    reply = user.execute(request("FIELD_EXTRACTOR", written.getvalue()))
    invoices = reply["result"]["data"]["invoices"]
    assert [(x["attachment"], x["fields"]["issuer"]["value"]) for x in invoices] == [
        ("good.xml", "MUÑOZ"),
        ("long.txt", "Cerámicas Peñalba, S.L."),
    ]
    assert "ATTACHMENT_NOT_READ" in warnings_of(reply)
