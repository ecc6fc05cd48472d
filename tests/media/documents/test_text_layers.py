"""What is trusted of a PDF's own text, and what is cut out for OCR."""

import io

import pytest
import zxingcpp
from PIL import Image

from contract.modules.ocr_core import Line
from media.documents import layout
from media.documents.cuttings import cuttings
from media.documents.document import QrCode
from media.documents.merging import agreement
from media.documents.qr_codes import image_codes, pdf_codes
from media.documents.survey import survey
from tests.deck.modules.documents.samples import INVOICE, pdf, picture, saved
from tests.media.documents.samples import file


def page_of(data):
    return survey(data, [0], 100)[0]


def texts(lines):
    return [line.text for line in lines]


def page_text(page):
    return layout.page_of(1, page.size, page.lines).text


def claiming(shown, claimed):
    """The invoice, with a font that draws each of `shown` for one of `claimed`."""
    pairs = " ".join(f"<{ord(a):02x}> <{ord(b):04x}>" for a, b in zip(shown, claimed, strict=True))
    table = f"begincmap {len(shown)} beginbfchar {pairs} endbfchar endcmap".encode()
    stream = b"99 0 obj\n<</Length %d>>stream\n%s\nendstream\nendobj\nxref\n" % (len(table), table)
    return pdf(INVOICE).replace(b"/Type/Font", b"/ToUnicode 99 0 R").replace(b"xref\n", stream, 1)


def test_honest_fonts_are_trusted_and_powers_kept():
    page = page_of(file("contract.pdf"))
    assert not page.doubts
    assert any("10³ litros de H₂O, 25 m² y 10⁻¹²," in text for text in texts(page.lines))


@pytest.mark.parametrize(
    "make",
    [
        lambda: file("shifted_text_layer.pdf"),
        lambda: file("private_use_text_layer.pdf"),
        lambda: claiming("aeinorst", "etsaroin"),
        lambda: claiming("14", "41"),
    ],
)
def test_a_font_that_draws_other_characters_is_not_trusted(make):
    page = page_of(make())
    assert (page.lines, bool(page.doubted_lines)) == ([], True)


@pytest.mark.parametrize("hiding", [b"3 Tr", b"1 g "])
def test_text_that_nobody_sees_is_left_out(hiding):
    data = pdf([(30, 30, "Total 5"), (30, 900, "Off the page"), (1000, 60, "Total 9")])
    page = page_of(data.replace(b"1000 100 Td", b"%s 9 9 Td" % hiding))
    assert texts(page.all_lines) == ["Total 5"]


def corrected(paint, old, new):
    """A page on which `paint` comes between the old text and the new."""
    filler = "#" * 60
    data = pdf([(30, 30, "Invoice 7"), old, (0, 0, filler), new])
    drawn = b"BT /F 12 Tf 0 160 Td (%s) Tj ET" % filler.encode()
    return page_of(data.replace(drawn, (b"q %s f Q" % paint).ljust(len(drawn))))


def test_text_that_was_painted_over_gives_way_to_what_replaced_it():
    page = corrected(b"1 g 25 95 90 18 re", (30, 60, "Total 100"), (30, 60, "Total 150"))
    assert texts(page.all_lines) == ["Invoice 7", "Total 150"]


def test_a_line_that_was_partly_painted_over_is_left_to_ocr():
    page = corrected(b"1 g 59 95 40 18 re", (30, 60, "Total 100"), (60, 60, "150"))
    assert (texts(page.lines), page.doubts) == (["Invoice 7"], {"unreadable"})


def test_a_box_that_is_clipped_away_hides_nothing():
    page = corrected(b"0 0 9 9 re W n 25 95 90 18 re", (30, 60, "Total 100"), (30, 90, "Paid"))
    assert texts(page.lines) == ["Invoice 7", "Total 100", "Paid"]


def test_close_cells_are_parted_where_another_row_shows_the_column():
    page = page_of(
        pdf([(30, 30, "Pay"), (111, 30, "Ana"), (30, 48, "File the papers"), (115, 48, "Luis")])
    )
    assert texts(page.lines)[-1] == "File the papers Luis"
    page = page_of(
        pdf([(30, 30, "Pay"), (115, 30, "Ana"), (30, 48, "File the papers"), (115, 48, "Luis")])
    )
    assert page_text(page) == "Pay\tAna\nFile the papers\tLuis"


def test_text_under_a_scan_is_doubted():
    assert page_of(pdf([(30, 30, "Total 9"), picture()])).doubts == {"hidden"}


def test_one_wrong_number_is_a_disagreement():
    def lines(text, confidence=None):
        return [Line(text=text, box=((0, 0),) * 4, confidence=confidence)]

    assert agreement(lines("Total a pagar 1.488,00"), lines("Total apagar 1.488, 00", 1)) == 1
    assert agreement(lines("Total a pagar 1.988,00"), lines("Total a pagar 1.488,00", 1)) < 0.8
    assert agreement(lines("Счёт оплачен"), lines("CyeT onnayeH", 0.8)) == 1


def test_only_the_letterhead_is_cut_out_and_its_lines_go_back_to_their_place():
    data = pdf([picture([(30, 140, "Letterhead")]), *INVOICE[:4]])
    (cutting,) = cuttings(data, {0: page_of(data)}, with_doubted=False).values()
    width, height = Image.open(io.BytesIO(cutting.image)).size
    assert (width < 220, height < 70) == (True, True)
    whole = Line(text="Letterhead", box=((0, 0), (width, 0), (width, height), (0, height)))
    (line,) = cutting.on_page([whole])
    assert [*line.box[0], *line.box[2]] == pytest.approx([25, 126, 94, 146], abs=3)


def test_a_qr_code_is_decoded_and_not_sent_to_ocr():
    code = zxingcpp.create_barcode("https://example.com/?p=1", zxingcpp.BarcodeFormat.QRCode)
    image = Image.new("L", (750, 400), "white")
    image.paste(Image.fromarray(code.to_image(scale=4)), (600, 20))
    data = pdf([image, *INVOICE[:4]])
    expected = [QrCode(1, "https://example.com/?p=1")]
    assert pdf_codes(data, [0]) == image_codes(saved(image), [0]) == expected
    assert cuttings(data, {0: page_of(data)}, with_doubted=False)[0].image == b""
