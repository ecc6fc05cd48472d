import unicodedata
from email.message import EmailMessage

import pytest

from contract.errors import BadInput
from media.documents.document import PICTURE
from media.documents.formats import format_of
from media.documents.reader import parse
from media.text.clean import unwrapped
from media.text.folding import fold_aligned
from tests.media.documents.samples import docx, file, zipped

NOTE = "Señora Núñez:\n\nSon 5 € si a < b, como en <b>."


def parsed(data, encoding=None):
    return parse(data, format_of(data), encoding)


def read(data, encoding=None):
    return parsed(data, encoding).document


@pytest.mark.parametrize(
    "data",
    [
        NOTE.encode("utf-8-sig"),
        NOTE.encode("utf-16"),
        NOTE.encode("utf-32"),
        f"\ufeff{NOTE}".encode("utf-32-be"),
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


@pytest.mark.parametrize("text", ["Año", "Total £12.50", "Factura nº 12", "¼ of 10³ m²", "¿Qué?"])
def test_even_a_short_text_in_windows_1252(text):
    assert read(text.encode("cp1252")).text == text


@pytest.mark.parametrize(
    ("declared", "saved_as", "text"),
    [
        ("ISO-8859-1", "utf-8", "Señora Núñez, 5 €"),
        ("utf-8", "cp1252", "Señora Núñez, 5 €"),
        ("windows-1250", "cp1250", "Zażółć gęślą"),
    ],
)
def test_a_pages_bytes_outweigh_its_templates_charset(declared, saved_as, text):
    page = parsed(f'<meta charset="{declared}"><p>{text}'.encode(saved_as))
    assert (page.document.text, bool(page.warnings)) == (text, saved_as != "utf-8")


def test_folding_keeps_powers_and_fractions():
    assert fold_aligned("Área: 10³ y ¼") == "area: 10³ y ¼"


def test_other_encodings_are_told_or_named():
    assert read(file("cp1251.txt")).text.startswith("Встреча с поставщиком")  # noqa: RUF001
    assert read("Señor".encode("cp850"), encoding="cp850").text == "Señor"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("From: Acme Ltd\nTo: Ann Reed\nSubject: Rent\n\nIt is due.", "text"),
        ("From: sales@example.com\nInvoice: 17\nTotal: 5.00", "text"),
        ('<?xml version="1.0"?><Facturae><b>1</b><b>2</b></Facturae>', "xml"),
        ('<cfdi:Comprobante xmlns:cfdi="urn:x" Total="5"/>', "xml"),
    ],
)
def test_what_only_looks_like_mail_or_html_stays_as_it_is(text, kind):
    assert (read(text.encode()).format, read(text.encode()).text) == (kind, text)


def test_wrapped_lines_are_joined_but_not_a_list():
    long = "The committee agreed that the roof of the old barn"
    assert unwrapped(f"{long}\nleaks.\nmilk\neggs\n{long}\nAnn") == (
        f"{long} leaks.\nmilk\neggs\n{long}\nAnn"
    )


def test_a_turn_that_breaks_off_is_not_joined_to_the_next():
    turns = "Ana: I looked at the whole plan and I think we need to\nTom: I'll call."
    assert unwrapped(turns) == turns


def test_html_gives_what_a_reader_sees():
    page = """<html><head><meta charset=iso-8859-15><title>Aviso</title><style>p {}</style></head>
        <h1>Año <i>nue</i>vo</h1><p hidden>no<p>5 €&nbsp;&amp;
        más<br>fin<script>no</script><!-- no --><div style="display: none"><b>no</b></div>
        <ul><li><p>uno<li>dos</ul><table><tr><th>A<th>B<tr><td><td>2</table><pre>a\n  b</pre>"""
    result = read(page.encode("iso-8859-15"))
    assert result.text == ("Año nuevo\n\n5 € & más\nfin\n\n- uno\n- dos\n\nA | B\n | 2\n\na\n  b")
    assert (result.format, result.metadata) == ("html", {"title": "Aviso"})


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>3</sup> H<sub>2</sub>O 2<sup>1.5</sup> 1<sup>st</sup>", "10³ H₂O 2^(1.5) 1st"),
        ('5 m<span style="vertical-align:super">2</span>', "5 m²"),
        ("2<math><mfrac><mn>1</mn><mn>4</mn></mfrac></math>", "2 1/4"),
        ("<del>90</del>75 €", "~~90~~75 €"),
        ("<ol start=3><li>x<li value=7>y</ol>", "3. x\n7. y"),
        (
            "<ol type=a start=2><li>x<li><p>y</ol><ol type=I start=4><li>z</ol>",
            "b. x\n\nc. y\n\nIV. z",
        ),
        ("<table><tr><td><p>Hi<table><tr><td>Total<td>5</table></table>", "Hi\n\nTotal | 5"),
    ],
)
def test_html_keeps_numbers(html, text):
    assert read(f"<div>{html}".encode()).text == text


def test_untidy_html_loses_nothing():
    page = b"<div>" * 900 + b"deep" + b"</div>" * 900 + b"</body></html><p>after the end"
    assert read(page).text == "deep\n\nafter the end"


def test_mail():
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "Tienda <ventas@example.com>", "Tu envío"
    mail.set_content("Open this in a browser")
    mail.add_alternative("<p>Llega <b>mañana</b></p>", "html", charset="latin-1", cte="base64")
    mail.add_attachment("not the body", filename="guía.txt")
    result, (attached,) = read(mail.as_bytes()), parsed(mail.as_bytes()).attachments
    assert result.text == "Tu envío\n\nLlega mañana"
    assert (attached.name, attached.data) == ("guía.txt", b"not the body\n")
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
    assert read(docx(f"{edited}<tbl><tr>{cells}</tr></tbl>")).text == "Total\n\nCafé solo | 2 €"


@pytest.mark.parametrize("name", ["contract.docx", "contract.odt"])
def test_a_contract_keeps_its_letterhead_powers_and_clause_numbers(name):
    found = parsed(file(name))
    lines = [line for line in found.document.text.splitlines() if line]
    assert (lines[:2], len(found.pictures)) == ([PICTURE, "CIF B12345674"], 1)
    assert lines[3].startswith("El tanque tiene 10³ litros de H₂O, 25 m² y 10⁻¹², ¼")
    assert lines[4:11] == [
        *("Cláusula 1. Objeto", "1.1 Uno", "1.2 Dos", "(a) letra", "(b) otra"),
        *("Cláusula 2. Precio", "2.1 Tres"),
    ]
    assert "Vigas de acero | 1.234,50 €" in lines
    assert lines[-1].startswith("IBAN ES91")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("fraction.docx", "receives 1/4 of the orchard.\n\nThe tank holds 10³ litres."),
        ("numbered_clauses.docx", "month.\n2. The landlord"),
        ("sheet.xlsx", "Item | Cost\nHinges | 42.5"),
        ("numbers.xls", "21% | 2026-03-04 | 1,234.57 € | 3 | 0.3 | 12345678901234 | TRUE | 00042"),
        ("power.pptx", "- 10³\n\nnote"),
    ],
)
def test_office_files_keep_numbers(name, text):
    assert text in read(file(name)).text


def test_an_old_format_says_what_it_loses():
    found = parsed(rb"{\rtf1\ansi Se\'f1or\par}")
    assert (found.document.text, found.warnings[0].code) == ("Señor", "OLD_FORMAT")


def test_no_entity_brings_in_a_file(tmp_path):
    (secret := tmp_path / "secret").write_text("private")
    prologue = f'<!DOCTYPE document [<!ENTITY a SYSTEM "{secret.as_uri()}">]>'
    run = '<r><rPr><vertAlign val="superscript"/></rPr><t>2</t></r><r><t>&a;</t></r>'
    assert "private" not in read(docx(f"<p>{run}</p>", prologue)).text


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: zipped({"word/document.xml": b" " * 70 * 2**20}), "LIMIT_EXCEEDED"),
        (lambda: docx("<p/>")[:-30], "INVALID_ZIP"),
        (lambda: zipped({"[Content_Types].xml": "<Types/>"}), "UNSUPPORTED_FORMAT"),
        (lambda: b"\xd0\xcf\x11\xe0", "UNSUPPORTED_FORMAT"),
        (lambda: b"\x7fELF\x02\x01\x01\0\0\0", "UNSUPPORTED_FORMAT"),
        (lambda: b"Message-ID: 1\n" + b"Content-Type: message/rfc822\n\n" * 2000, "LIMIT_EXCEEDED"),
    ],
)
def test_refusals(make, code):
    with pytest.raises(BadInput) as refusal:
        read(make())
    assert refusal.value.code == code
