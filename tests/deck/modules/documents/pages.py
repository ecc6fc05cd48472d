"""Page contents and worker answers for the tests of the document modules."""

from media.documents.pdf import opened_pdf

TYPED = [(30, 30, "This page was typed")]
STAMP = (30, 150, "Copy 7731")
TEXT = "Cerámicas Peñalba, S.L.\nFactura nº 2025/0412\nFecha: 03/04/2025\nTotal a pagar  1.234,56 €"


def page_texts(file):
    with opened_pdf(file) as document:
        return [page.get_textpage().get_text_range() for page in document]


def one_page(text="seen", width=100):
    line = {"text": text, "box": [[0, 0], [50, 0], [50, 10], [0, 10]], "confidence": 0.9}
    page = {"number": 1, "width": width, "height": 100, "source": "ocr", "confidence": 0.9}
    return {"text": text, "pages": [page | {"text": text, "lines": [line]}]}
