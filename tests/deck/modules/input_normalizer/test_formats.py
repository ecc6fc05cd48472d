import unicodedata
from email.message import EmailMessage

import pytest

from contract.errors import BadInput
from contract.modules.input_normalizer import NormalizerOptions
from media.documents.reader import normalized
from media.text.clean import unwrapped
from tests.deck.modules.input_normalizer.files import docx, pdf, zipped

NOTE = "Señora Núñez:\n\nSon 5 € si a < b, como en <b>."


def read(data, **options):
    return normalized(data, NormalizerOptions(**options), max_pages=10)[0]


@pytest.mark.parametrize(
    "data",
    [
        NOTE.encode("utf-8-sig"),
        NOTE.encode("utf-16"),
        NOTE.encode("cp1252"),
        NOTE.replace("\n", " \r\n\r\n").encode(),
        NOTE.replace("\n", "\r").encode(),
        f"\x1b[1;32m{NOTE}\x1b[0m".encode(),
        unicodedata.normalize("NFD", NOTE).encode(),
        NOTE.replace(" ", "\xa0 \u200b").replace("Son", "S\xado\0n").encode(),
    ],
)
def test_text_as_it_is_saved(data):
    assert (read(data).text, read(data).format) == (NOTE, "text")


def test_a_named_encoding():
    assert read("Привет".encode("cp1251"), encoding="cp1251").text == "Привет"


def test_wrapped_lines_are_joined_but_not_a_list():
    long = "The committee agreed that the roof of the old barn"
    assert unwrapped(f"{long}\nleaks.\nmilk\neggs\n{long}\nAnn") == (
        f"{long} leaks.\nmilk\neggs\n{long}\nAnn"
    )


def test_html_gives_what_a_reader_sees():
    page = """<html><head><meta charset=iso-8859-15><title>Aviso</title><style>p {}</style></head>
        <h1>Año <i>nue</i>vo</h1><p hidden>no<p>5 €&nbsp;&amp;
        más<br>fin<script>no</script><!-- no --><div style="display: none"><b>no</b></div>
        <ul><li><p>uno<li>dos</ul><table><tr><th>A<th>B<tr><td><td>2</table><pre>a\n  b</pre>"""
    result = read(page.encode("iso-8859-15"))
    assert result.text == ("Año nuevo\n\n5 € & más\nfin\n\n- uno\n\n- dos\n\nA | B\n | 2\n\na\n  b")
    assert (result.format, result.metadata) == ("html", {"title": "Aviso"})


def test_untidy_html_loses_nothing():
    page = b"<div>" * 900 + b"deep" + b"</div>" * 900 + b"</body></html><p>after the end"
    assert read(page).text == "deep\n\nafter the end"


def test_mail():
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "Tienda <ventas@example.com>", "Tu envío"
    mail.set_content("Open this in a browser")
    mail.add_alternative("<p>Llega <b>mañana</b></p>", "html", charset="latin-1", cte="base64")
    mail.add_attachment("not the body", filename="guía.txt")
    result = read(mail.as_bytes())
    assert (result.text, result.attachments) == ("Tu envío\n\nLlega mañana", ["guía.txt"])
    assert result.metadata == {"from": "Tienda <ventas@example.com>", "subject": "Tu envío"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_mail_with_raw_accents_and_a_broken_address(encoding):
    result = read('From: "a <@\r\nSubject: Año\r\n\r\nSeñor'.encode(encoding))
    assert (result.format, result.text) == ("email", "Año\n\nSeñor")


def test_docx_with_a_table_and_tracked_changes():
    def paragraph(text):
        return f"<p><r><t>{text}</t></r></p>"

    cells = f"<tc>{paragraph('Café')}{paragraph('solo')}</tc><tc>{paragraph('2 €')}</tc>"
    edited = (
        "<p><r><t>To</t></r><del><r><delText>no</delText></r></del><ins><r><t>tal</t></r></ins></p>"
    )
    assert read(docx(f"{edited}<tbl><tr>{cells}</tr></tbl>")).text == "Total\nCafé solo | 2 €"


def test_pdf_counts_its_pages_without_text():
    result, blank = normalized(pdf("Año uno", "", "Dos"), NormalizerOptions(), 10)
    assert (result.text, result.format, blank) == ("Año uno\n\nDos", "pdf", 1)


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: zipped({"word/document.xml": b" " * 70 * 2**20}), "LIMIT_EXCEEDED"),
        (lambda: docx("&a;", '<!DOCTYPE document [<!ENTITY a "text">]>'), "INVALID_DOCX"),
        (lambda: docx("<p>")[:-30], "INVALID_DOCX"),
        (lambda: docx("<p>"), "INVALID_DOCX"),
        (lambda: zipped({"xl/workbook.xml": ""}), "UNSUPPORTED_FORMAT"),
        (lambda: b"\xd0\xcf\x11\xe0", "UNSUPPORTED_FORMAT"),
        (lambda: b"\x7fELF\x02\x01\x01\0\0\0", "UNSUPPORTED_FORMAT"),
        (lambda: pdf(""), "NO_TEXT"),
        (lambda: pdf("cut")[:-150], "INVALID_PDF"),
        (lambda: pdf(*"12345678901"), "LIMIT_EXCEEDED"),
        (lambda: b"<div>" * 5000 + b"deep", "LIMIT_EXCEEDED"),
        (lambda: b"<html><script>x</script>", "NO_TEXT"),
    ],
)
def test_refusals(make, code):
    with pytest.raises(BadInput) as refusal:
        read(make())
    assert refusal.value.code == code
