"""Bad and oversized files are refused before any call."""

import pytest
from PIL import Image

from tests.deck.modules.documents.pages import TYPED
from tests.deck.modules.documents.samples import (
    INVOICE,
    encrypted_pdf,
    pdf,
    picture,
    request,
    saved,
)


@pytest.mark.parametrize(
    ("file", "status", "cause"),
    [
        (encrypted_pdf, 400, "encrypted"),
        (lambda: pdf(INVOICE)[:400], 400, "damaged"),
        (lambda: pdf(*[[]] * 1001), 413, "limits.document_pages"),
        (lambda: saved(picture(), "jpeg")[:3000], 400, "damaged"),
        (lambda: saved(Image.new("1", (10_001, 10_000))), 413, "limits.image_megapixels"),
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


def test_the_modules_for_pages_refuse_other_files(deck, user):
    (error,) = user.execute(request("OCR_CORE", b"PK\x03\x04 a Word file"), 400)["errors"]
    assert "not an image" in error["message"]


def test_the_owner_sets_the_limits(deck, user):
    deck.configure({"limits": {"document_pages": 1, "image_megapixels": 1}})
    dot = Image.new("L", (1, 1))
    for file in (saved(dot, "tiff", dot), saved(dot.resize((1001, 1000)))):
        user.execute(request("IMG_PREPROCESS", file), 413)
    user.execute(request("OCR_CORE", pdf(TYPED, TYPED)), 413)
