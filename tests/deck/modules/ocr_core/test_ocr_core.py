"""OCR_CORE, through a daemon."""

import numpy as np
import pytest
from PIL import Image

from tests.deck.modules.documents.pages import STAMP, TYPED, one_page
from tests.deck.modules.documents.samples import (
    INVOICE,
    SIZE,
    pdf,
    picture,
    request,
    saved,
    tilted,
    transforms,
)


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
