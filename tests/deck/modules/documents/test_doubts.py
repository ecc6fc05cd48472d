"""A value that may be wrong says so."""

import base64
import json

import pytest
import yaml
from PIL import Image

from tests.deck.modules.documents.samples import pdf, picture, request, saved, warnings_of
from tests.support.deck import contract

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


def scanned_as(pod, image):
    page = {"number": 1, "scanned": True, "text": "A scanned page"}
    pod.results["PDF_SCANNER"] = {"file": base64.b64encode(pdf([image])).decode(), "pages": [page]}


def test_the_scanner_names_the_pages_that_lost_links_or_pixels(deck, user, pod):
    scanned_as(pod, picture())
    link = b"/Annots[<</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI(http://x.test)>>>>]"
    linked = pdf([picture()]).replace(b"/Rotate 0", link)
    marks = b"/Outlines<</First<</Title(One)/Dest[6 0 R/Fit]>>>>/Pages 2 0 R"
    bookmarked = pdf([picture()]).replace(b"/Pages 2 0 R", marks)
    for file in (linked, bookmarked):
        assert warnings_of(user.execute(request("PDF_SCANNER", file))) == ["LINKS_LOST"]
    reply = user.execute(request("PDF_SCANNER", pdf([picture()], [picture(scale=4)])))
    assert [(each["code"], each["message"][-3:]) for each in reply["warnings"]] == [
        ("IMAGE_REDUCED", ": 2")
    ]
    for scale, expected in ((2.5, []), (4, ["IMAGE_REDUCED"])):
        photo = saved(picture(scale=scale))
        assert warnings_of(user.execute(request("PDF_SCANNER", photo))) == expected


@pytest.mark.parametrize(
    ("side", "rotation", "options", "expected"),
    [
        (3500, 0, {}, []),
        (3500, 10, {}, ["IMAGE_REDUCED"]),
        (4000, 0, {}, ["IMAGE_REDUCED"]),
        (4000, 0, {"max_side": 3500}, []),
    ],
)
def test_preprocessing_says_that_it_scaled_down_unasked(
    deck, user, pod, side, rotation, options, expected
):
    page = {"width": 3500, "height": 3500, "rotation": rotation}
    pod.results["IMG_PREPROCESS"] = {"file": "AA==", "format": "png", "pages": [page]}
    sent = request("IMG_PREPROCESS", saved(Image.new("1", (side, side))), options)
    assert warnings_of(user.execute(sent)) == expected


@pytest.mark.parametrize(("width", "expected"), [(2560, []), (4032, ["SMALL_FACES_MISSED"])])
def test_small_faces_may_be_missed_only_in_a_large_picture(local_deck, user, width, expected):
    sent = request("FACE_VECTOR", saved(Image.new("1", (width, 400))))
    assert [code for code in warnings_of(user.execute(sent)) if "FACE" in code] == expected


def test_a_results_warnings_survive_the_adapter(deck, user):
    found = user.execute(request("FIELD_EXTRACTOR", "Invoice\nDate: 03/04/2025\nTotal 9.00 EUR"))
    assert "AMBIGUOUS_DATE" in warnings_of(found)
    fields = found["result"]["data"]["fields"]
    doubts = [*found["warnings"], {"code": "NOTE", "message": "private\nwords: 1"}]
    files = {}
    for format_ in ("csv", "yaml", "markdown"):
        content = json.dumps({"fields": fields, "warnings": doubts})
        options = {"field": "fields", "format": format_}
        reply = user.execute(request("OUTPUT_ADAPTER", content, options))
        assert warnings_of(reply) == [*warnings_of(found), "NOTE"]
        assert "private" not in json.dumps(reply["warnings"])
        files[format_] = reply["result"]["data"]["content"]
    assert yaml.safe_load(files["yaml"]) == fields
    assert ["AMBIGUOUS_DATE" in file for file in files.values()] == [False, True, True]

    payload = {"type": "structured", "options": {"field": "fields", "format": "csv"}}
    storage = {"input_ref": found["storage"]["output_ref"]}
    reply = user.execute(contract("OUTPUT_ADAPTER", payload, storage=storage))
    assert warnings_of(reply) == warnings_of(found)
