"""A value that may be wrong says so."""

import base64
import json

from tests.deck.modules.documents.samples import pdf, picture, request, warnings_of

SURE = [
    ("Cerámicas Peñalba, S.L.", "Ceramicas Peñalba S.L."),
    ("Factura nº2025/0412", "2025/0412"),
    ("3 de abril de 2025", "2025-04-03"),
    ("25/04/2025", "2025-04-25"),
    ("1.234,56 €", "EUR"),
    ("2 jarras a 4,50", [{"item": "jarras", "count": 2, "price": 4.5}]),
]
UNSURE = [
    ("Cerámicas Peñalba, S.L.", "Hostal Sol"),
    ("Factura nº2025/0412", "2025/041"),
    ("3 de abril de 2025", "2025-03-04"),
    ("03/04/2025", "2025-04-03"),
    ("seiscientos euros", 700),
    ("2 jarras a 4,50", [{"item": "jarras", "count": 3, "price": 4.5}]),
]


def test_a_models_value_that_its_source_does_not_state_is_named(deck, user, pod):
    pairs = SURE + UNSURE
    claims = {f"f{n}": {"source": each[0], "value": each[1]} for n, each in enumerate(pairs)}
    pod.results["CHAT"] = {"text": json.dumps(claims), "finish_reason": "stop"}
    schema = {"properties": {name: {} for name in claims}}
    text = "\n".join(source for source, _ in pairs)
    reply = user.execute(request("FIELD_EXTRACTOR", text, {"schema": schema}))
    assert warnings_of(reply) == ["VALUE_NOT_CHECKED"]
    named = reply["warnings"][0]["message"].partition(": ")[2]
    assert named == ", ".join(f"field {n}" for n in range(7, 13))


def test_the_rules_say_when_they_skipped_the_middle(deck, user):
    filler = "Line\n" * 1600
    reply = user.execute(request("FIELD_EXTRACTOR", f"Invoice\n{filler}Total 9.00 EUR\n{filler}"))
    assert "MIDDLE_NOT_READ" in warnings_of(reply)


def test_a_guessed_encoding_is_said_to_be_one(deck, user):
    def warnings(encoding):
        sent = request("INPUT_NORMALIZER", "Привет".encode(encoding))
        sent["payload"]["type"] = "document"
        return warnings_of(user.execute(sent))

    assert warnings("cp1251") == ["ENCODING_GUESSED"]
    assert warnings("utf-8") == warnings("utf-16") == []


def test_the_scanner_says_that_a_signature_no_longer_holds(deck, user, pod):
    page = {"number": 1, "scanned": True, "text": "A scanned page"}
    pod.results["PDF_SCANNER"] = {"file": base64.b64encode(pdf([])).decode(), "pages": [page]}
    signed = pdf([picture()], trailer=b"/Sig<</ByteRange[0 1 2 3]>>")
    assert warnings_of(user.execute(request("PDF_SCANNER", signed))) == ["SIGNATURE_LOST"]
    assert warnings_of(user.execute(request("PDF_SCANNER", pdf([picture()])))) == []
