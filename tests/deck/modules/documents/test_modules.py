"""The four modules, through a daemon. With `local_deck`, the engines are the real ones."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from media.documents import layout, pdf_pages
from media.documents.pdf import page_texts
from tests.deck.modules.documents.samples import (
    INVOICE,
    SIZE,
    encrypted_pdf,
    file_of,
    pdf,
    picture,
    request,
    saved,
    tilted,
    transforms,
    warnings_of,
)
from worker.engines.documents import cleaning

TYPED = [(30, 30, "This page was typed")]
STAMP = (30, 150, "Copy 7731")
TEXT = "Cerámicas Peñalba, S.L.\nFactura nº 2025/0412\nFecha: 03/04/2025\nTotal a pagar  1.234,56 €"


def one_page(text="seen", width=100):
    line = {"text": text, "box": [[0, 0], [50, 0], [50, 10], [0, 10]], "confidence": 0.9}
    page = {"number": 1, "width": width, "height": 100, "source": "ocr", "confidence": 0.9}
    return {"text": text, "pages": [page | {"text": text, "lines": [line]}]}


def test_ocr_keeps_spanish_and_gives_boxes_and_confidence(local_deck, user):
    reply = user.execute(request("OCR_CORE", saved(picture())))
    (page,) = reply["result"]["data"]["pages"]
    lines = reply["result"]["data"]["text"].splitlines()
    assert lines[0] == "Cerámicas Peñalba, S.L."
    assert lines[3:] == ["¿Algún daño en el envío?", "Total a pagar\t1.234,56 €"]
    assert (page["width"], page["height"], page["source"]) == (750, 400, "ocr")
    assert page["lines"][0]["box"][0] == pytest.approx([75, 50], abs=12)
    assert 0.9 < reply["quality"]["confidence"] <= 1


def test_ocr_reads_every_page_of_a_tiff_whichever_way_up(local_deck, user):
    page = picture([(20, 25, "The first line"), (20, 50, "and the second")], size=(130, 70))
    blank = Image.new("RGB", (3000, 2), "white")
    file = saved(tilted(page, 90), "tiff", tilted(page, 184), blank)
    pages = user.execute(request("OCR_CORE", file))["result"]["data"]["pages"]
    assert [each["text"] for each in pages] == ["The first line\nand the second"] * 2 + [""]


def test_ocr_reads_a_stamped_scan_and_takes_typed_pages_as_they_are(local_deck, user):
    reply = user.execute(request("OCR_CORE", pdf(TYPED, [picture(INVOICE[:1]), STAMP], [])))
    pages = reply["result"]["data"]["pages"]
    assert [(each["number"], each["source"], each["text"]) for each in pages] == [
        (1, "pdf", "This page was typed"),
        (2, "mixed", "Cerámicas Peñalba, S.L.\nCopy 7731"),
        (3, "pdf", ""),
    ]
    assert (pages[0]["confidence"], transforms(user, reply)) == (None, ["OCR_CORE"])


def test_the_scanner_cleans_and_levels_scans_and_leaves_typed_pages(local_deck, user):
    dull = (
        picture()
        .rotate(4, Image.Resampling.BICUBIC, fillcolor="white")
        .point(lambda x: 70 + x // 2)
    )
    file = pdf(TYPED, [dull.rotate(180)])
    reply = user.execute(request("PDF_SCANNER", file))
    result, (typed, scanned) = file_of(reply), reply["result"]["data"]["pages"]
    assert (typed["scanned"], scanned["scanned"]) == (False, True)
    assert scanned["rotation"] % 360 == pytest.approx(176, abs=0.4)
    assert pdf_pages.render(result, 0)[0] == pdf_pages.render(file, 0)[0]
    assert "¿Algún daño en el envío?" in page_texts(result)[1]

    image, size = pdf_pages.render(result, 1)
    assert (cleaning.skew(image), np.median(image) > 250) == (0, True)
    for line in layout.scaled(pdf_pages.survey(result, [1], 100)[0].lines, image.width / size[0]):
        image.paste("white", tuple(map(round, layout.bounds(line.box))))
    assert (np.asarray(image) < 128).mean() < 0.002, "The text lies over the print"
    assert file_of(user.execute(request("PDF_SCANNER", result))) == result


def test_preprocessing_turns_levels_and_stretches_a_photo(local_deck, user, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = tilted(tilted(picture(), 6), 90).point(lambda x: 100 + x // 4)
    (tmp_path / "in.jpg").write_bytes(saved(photo, "jpeg", exif=exif))
    done = local_deck.cli(
        "run", "IMG_PREPROCESS", tmp_path / "in.jpg", "--output", tmp_path / "out.png"
    )
    data, image = json.loads(done.stdout), Image.open(tmp_path / "out.png")
    assert ("file" in data, data["format"], image.format) == (False, "png", "PNG")
    assert data["pages"][0]["rotation"] == pytest.approx(-6, abs=0.3)
    assert (image.width > image.height, cleaning.skew(image)) == (True, 0)
    assert np.percentile(image, 0.1) < 40 < 230 < np.median(image)


def test_preprocessing_keeps_every_page_of_a_tiff(local_deck, user):
    first, *others = (Image.new("L", (40 + n, 30), 50 * n) for n in range(5))
    reply = user.execute(
        request("IMG_PREPROCESS", saved(first, "tiff", *others), {"grayscale": True})
    )
    result, pages = Image.open(io.BytesIO(file_of(reply))), []
    for index in range(result.n_frames):
        result.seek(index)
        pages.append((result.width, result.getpixel((0, 0))))
    assert pages == [(40 + n, 50 * n) for n in range(5)]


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


@pytest.mark.parametrize(
    ("file", "status", "cause"),
    [
        (encrypted_pdf, 400, "encrypted"),
        (lambda: pdf(INVOICE)[:400], 400, "damaged"),
        (lambda: pdf(*[[]] * 1001), 413, "limits.document_pages"),
        (lambda: saved(picture(), "jpeg")[:3000], 400, "damaged"),
        (lambda: saved(Image.new("1", (10_001, 10_000))), 413, "limits.image_megapixels"),
        (lambda: b"PK\x03\x04 a word processor's file", 400, "not an image"),
        (
            lambda: pdf([Image.new("L", (100, 100))]).replace(
                b"h 100/Height 100", b"h 20000/Height 20000"
            ),
            413,
            "A picture in the PDF",
        ),
    ],
)
def test_bad_files_are_refused_before_any_call(deck, user, pod, api, file, status, cause):
    content = file()
    for module in ("OCR_CORE", "PDF_SCANNER", "FIELD_EXTRACTOR"):
        assert cause in user.execute(request(module, content), status)["errors"][0]["message"]
    assert not pod.calls
    assert not api.calls


def test_the_owner_sets_the_limits(deck, user):
    deck.configure({"limits": {"document_pages": 1, "image_megapixels": 1}})
    dot = Image.new("L", (1, 1))
    for file in (saved(dot, "tiff", dot), saved(dot.resize((1001, 1000)))):
        user.execute(request("IMG_PREPROCESS", file), 413)
    user.execute(request("OCR_CORE", pdf(TYPED, TYPED)), 413)


def test_each_page_is_a_job_that_fits_runpod(deck, user, pod):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (4000, 4000), dtype=np.uint8))
    sizes = []
    pod.results["OCR_CORE"] = lambda content, options: sizes.append(len(content)) or one_page()
    reply = user.execute(request("OCR_CORE", pdf([noise], *[[picture()]] * 5)))
    pages = reply["result"]["data"]["pages"]
    assert [page["number"] for page in pages] == [1, 2, 3, 4, 5, 6]
    assert (len(sizes), max(sizes) < 14_000_000) == (6, True)
    assert (pages[0]["width"], pages[0]["lines"][0]["box"][1]) == (SIZE[0], [SIZE[0] / 2, 0])


def test_a_page_that_fails_is_named_and_the_rest_is_kept(deck, user, pod):
    pod.results["OCR_CORE"] = {"text": 7}
    reply = user.execute(request("OCR_CORE", pdf(TYPED, [picture()])))
    assert (reply["status"]["code"], reply["quality"]["coverage"]) == ("PARTIAL", 0.5)
    assert reply["result"]["data"]["text"] == "This page was typed"
    assert any("not read: 2." in warning["message"] for warning in reply["warnings"])
    user.execute(request("OCR_CORE", pdf([picture()])), 502)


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
