"""A value with no warning has evidence, also where its label is not known."""

import pytest

from tests.deck.modules.field_extractor.invoices import drawn, read_text, result_of

HEAD = "Fenwick Print Ltd\nInvoice No: 77\nDate: 14 May 2026\n"
HEADINGS = "Description         Qty     Price     Amount\n"
ITEMS = """\
Posters             2       £30.00    £60.00
Leaflets            4       £10.00    £40.00
"""


def fields_of(*rows):
    return result_of(drawn(HEAD + "".join(rows)))[0].fields


def closing(*pairs):
    return "".join(f"{label:38}{amount}\n" for label, amount in pairs)


@pytest.mark.parametrize("headings", [HEADINGS, ""])
@pytest.mark.parametrize(
    ("rows", "total"),
    [
        ([("Total fees", "£100.00"), ("Please pay this amount", "£100.00")], 100),
        ([("Altogether", "£100.00")], 100),
        ([("Work done", "£100.00"), ("VAT 20%", "£20.00"), ("Total", "£120.00")], 120),
        ([("Subtotal", "£100.00"), ("VAT", "£15.00"), ("Kindly send", "£115.00")], 115),
        ([("Agreed discount", "-£10.00"), ("Net", "£90.00"), ("VAT", "£18.00"),
          ("Total", "£108.00")], 108),
    ],
)  # fmt: skip
def test_sums_tell_the_lines_from_the_totals(headings, rows, total):
    fields = fields_of(headings, ITEMS, closing(*rows))
    assert [each["amount"] for each in fields["lines"].value] == [60, 40]
    assert fields["total"].value == total
    assert not any(each.warning for each in fields.values())


@pytest.mark.parametrize(
    ("rows", "doubted"),
    [
        ([], {"lines"}),
        ([("Total", "£170.00")], {"lines", "total"}),
        ([("VAT", "£7.00"), ("Total", "£100.00")], {"tax"}),
        ([("Subtotal", "£90.00")], {"lines", "subtotal"}),
    ],
)
def test_what_no_sum_confirms_has_a_warning(rows, doubted):
    fields = fields_of(HEADINGS, ITEMS, closing(*rows))
    assert {name for name, each in fields.items() if each.warning} == doubted


@pytest.mark.parametrize("number", ["M094 1603", "A-0001-00388382"])
def test_a_number_is_read_whole(number):
    assert read_text(f"Invoice No: {number}\nTotal £5.00")[0]["invoice_number"] == number


def test_a_number_that_may_go_on_has_a_warning():
    assert "AMBIGUOUS_INVOICE_NUMBER" in read_text("Invoice No: M094 B16\nTotal £5.00")[1]


@pytest.mark.parametrize(
    "sentence",
    [
        "Please make sure your payment reaches\nus by 11 Jun 26.",
        "We will take this by Direct Debit on 11 June 2026.",
        "Favor de pagar a más tardar el 11 de junio de 2026.",
    ],
)
def test_a_due_date_in_a_sentence(sentence):
    assert fields_of("Total £5.00\n", sentence)["due_date"].value == "2026-06-11"


def test_who_is_greeted_is_the_customer():
    bill = "Factura N° 12\nFecha: 14/05/2026\nTotal $ 5,00"
    values, _ = read_text(f"Hola, Obras Paz S.R.L.\n{bill}\nRedes Sur S.A.")
    assert (values["issuer"], values["customer"]) == ("Redes Sur S.A.", "Obras Paz S.R.L.")


def test_the_firm_under_a_shops_name_is_the_issuer_and_not_its_customer():
    values, warnings = read_text(
        "BAR EL PUENTE\nHostelería Ribera S.L.\nNIF: B00000018\nCalle Sol 4, 50014 Zaragoza\n"
        "FACTURA SIMPLIFICADA\nNº: T1-204\n29/04/2026\nTOTAL 12,10 €"
    )
    assert (values["issuer"], values["tax_id"]) == ("Hostelería Ribera S.L.", "B00000018")
    assert (values["customer"], values["document_type"], warnings) == (None, "receipt", [])


def test_a_firm_that_is_given_no_part_puts_the_issuer_in_doubt():
    text = (
        "Kite Data Ltd\nATTN: Sam Dale\n8 Mill Lane\nInvoice No: 77\nDate: 14 May 2026\n"
        "Total £120.00\nNimbus Hosting LLC\n38 Bay Avenue"
    )
    values, warnings = read_text(text)
    assert values["issuer"] == "Nimbus Hosting LLC" or "AMBIGUOUS_ISSUER" in warnings


def test_the_folio_of_an_order_is_not_the_invoices():
    page = """\
Nevados S.A.                        FACTURA ELECTRÓNICA
R.U.T.: 76.773.571-5                Nº 953254
Documento ref.       Folio          Fecha
Orden de Compra      5825           12-04-2026
Total                $ 4.299.232
"""
    assert result_of(drawn(page))[0].fields["invoice_number"].value == "953254"


def test_a_customer_number_that_passes_a_check_digit_is_no_tax_number():
    page = """\
R.U.T.: 77.147.852-2
FACTURA ELECTRÓNICA Nº 23076948
Luzaustral S.A.                     N° de cliente: 3341986-4
Sr.(a) COMERCIAL PUELCHE LIMITADA
RUT: 77.758.311-5
Total                               $ 503.533
"""
    fields = result_of(drawn(page))[0].fields
    assert [fields[name].value for name in ("tax_id", "customer", "customer_tax_id")] == [
        "771478522",
        "COMERCIAL PUELCHE LIMITADA",
        "777583115",
    ]


def test_the_sums_of_sections_are_not_lines():
    sums = closing(("Paper goods:", "£60.00"), ("Folded goods:", "£40.00"), ("Total", "£100.00"))
    lines = fields_of(HEADINGS, ITEMS, sums)["lines"]
    assert ([each["amount"] for each in lines.value], lines.warning) == ([60, 40], None)


def test_a_digit_inside_a_photographed_name_is_in_doubt():
    page = drawn("Gastro 0livar S.L.\nFactura Nº 12\nTotal 5,00 €", confidence=0.99)
    assert result_of(page)[0].fields["issuer"].warning


def test_the_heading_beside_a_column_of_customer_codes_is_no_name():
    page = """\
Carballo S.L.                          FACTURA
NÚMERO      FECHA          CLIENTE     N.I.F.        AGENTE
A-7254      18-04-2026     7611        00000023T     03
TOTAL       12,10 €
"""
    assert result_of(drawn(page))[0].fields["customer"].value is None


def test_the_firm_behind_a_trading_name_is_the_issuer():
    text = (
        "DeskDepot\nInvoice No: 77\nTotal £120.00\n"
        "DeskDepot is a trading name of Larkfield Retail Ltd. Registered in England no. 1211"
    )
    assert read_text(text)[0]["issuer"].startswith("Larkfield Retail Ltd")
