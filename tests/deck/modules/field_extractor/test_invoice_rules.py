"""Every invoice here is made up."""

import unicodedata

import pytest

from tests.deck.modules.field_extractor.invoices import read_text

INVOICES = {
    """Suministros Ebro, S.L.   CIF B00000000
FACTURA Nº: F-2025/0087
Fecha de vencimiento: 05/05/2025
Fecha de emisión: 05/04/2025
Cliente: Panadería Sol S.A.
Concepto\tCantidad\tPrecio\tTotal
Harina\t20\t51,015\t1.020,30
Base imponible\t1.020,30 €
Total IVA 21%\t214,26 €
TOTAL FACTURA\t1.234,56 €""": (
        "F-2025/0087", "Suministros Ebro, S.L.", "2025-04-05", 1234.56, "EUR",
    ),
    "Factura A-77 emitida por Viveros Alba S.L., con fecha 3/4/2025; total a pagar antes del "
    "30/04/2025: 121,00 €": ("A-77", "Viveros Alba S.L.", "2025-04-03", 121, "EUR"),
    """Taller Roble\tCliente
www.taller-roble.example\tTransportes Sur S.A.
FACTURA
Nº 311
Fecha
9 de mayo de 2025
Base\tIVA 21%\tTotal factura\tForma de pago
1.000,00\t210,00\t1.210,00 €\tTransferencia""": ("311", "Taller Roble", "2025-05-09", 1210, "EUR"),
    """Facturar a:
Hostal del Puerto S.L.
Calle Mayor 3
Nº Factura\tFecha\tVencimiento
A 00231\t02-03-25\t02-04-25
Base imponible\t% IVA\tCuota IVA\tTotal
200,00\t21\t42,00\t242,00
Importes en euros
Limpiezas Norte S.L.U. - Inscrita en el Registro Mercantil""": (
        "A 00231", "Limpiezas Norte S.L.U.", "2025-03-02", 242, "EUR",
    ),
    """Emisor: Estudio Cierzo
Número de factura: 17
Zaragoza, a 1 de septiembre de 2024
Honorarios 1.000,00
IVA (21%) 210,00
Total 1.210,00
Retención IRPF (15%) -150,00
Total a pagar: 1.060,00 EUR""": ("17", "Estudio Cierzo", "2024-09-01", 1060, "EUR"),
    """Ferretería del Bajío S.A. de C.V.
RFC: XAXX010101000
Folio fiscal: 5f0c1d2e-0000-4000-8000-000000000000
Folio: B-5521
Fecha y hora de emisión: 2025-01-09T12:30:00
Subtotal $10,000.00
IVA 16% $1,600.00
Total $11,600.00""": ("B-5521", "Ferretería del Bajío S.A. de C.V.", "2025-01-09", 11600, "MXN"),
    """BAR LA ESQUINA C.B.
Factura simplificada T001-4471
14/02/25 13:05
2 CAÑA 5,00
TOTAL (IVA incluido) 17,40€
ENTREGADO 20,00
CAMBIO 2,60""": ("T001-4471", "BAR LA ESQUINA C.B.", "2025-02-14", 17.4, "EUR"),
    """Óptica Luna SA
Factura rectificativa n.º R-12
Fecha factura: 7 ene. 2025
Importe total: -60,50 €""": ("R-12", "Óptica Luna SA", "2025-01-07", -60.5, "EUR"),
    """INVOICE
Bill to:\tFrom:
Harbor Cafe LLC\tPine Tools Inc.
Portland, OR 97201
Invoice # INV-0042
Due date: 04/02/2025
Date: 03/02/2025
Subtotal $1,100.00
Sales tax $88.00
Total $1,188.00
Amount paid $1,188.00
Balance due $0.00""": ("INV-0042", "Pine Tools Inc.", "2025-03-02", 1188, "USD"),
    """Thistle Print Ltd
Invoice No.
88120
Invoice date 21st March 2024
Total excl. VAT £50.00
VAT total £10.00
Amount due
£60.00""": ("88120", "Thistle Print Ltd", "2024-03-21", 60, "GBP"),
    """Atelier Brume SARL
Facture n° 2024-118 du 3 août 2024
Total HT 1 000,00 €
Total TVA 200,00 €
Total TTC 1\u202f200,00 €""": ("2024-118", "Atelier Brume SARL", "2024-08-03", 1200, "EUR"),
    """KEDAI CONTOH SDN BHD
Receipt No: 5512
25/12/201809:41
Total Qty 3
Total RM 10.02
Rounding -0.02
RM 10.00
Cash 50.00
Change 40.00
GST Summary
Total 9.45 0.57""": ("5512", "KEDAI CONTOH SDN BHD", "2018-12-25", 10, "MYR"),
}  # fmt: skip
SAVED_AS = [
    lambda text: text,
    lambda text: text.replace("\n", " \r\n\r\n"),
    lambda text: text.replace("\t", "    "),
    lambda text: text.replace(" ", "\xa0"),
    lambda text: unicodedata.normalize("NFD", text),
]


def read(text, **context):
    values, warnings = read_text(text, **context)
    names = ("invoice_number", "issuer", "date", "total", "currency")
    codes = [f"AMBIGUOUS_{name.upper()}" for name in names]
    return {name: values[name] for name in names}, [each for each in warnings if each in codes]


@pytest.mark.parametrize(("text", "expected"), INVOICES.items(), ids=range(len(INVOICES)))
def test_an_invoice_is_read_however_it_was_saved(text, expected):
    for saved in SAVED_AS:
        values, warnings = read(saved(text))
        assert (tuple(values.values()), warnings) == (expected, [])


@pytest.mark.parametrize(
    ("text", "context", "date", "is_doubtful"),
    [
        ("Date: 03/04/2025", {"locale": "en-US"}, "2025-03-04", False),
        ("Date: 03/04/2025", {"locale": "en_GB.UTF-8"}, "2025-04-03", False),
        ("Date: 03/04/2025", {"lang": "es"}, "2025-04-03", False),
        ("Date: 03/04/2025", {"lang": "en"}, "2025-04-03", True),
        ("Date: 03/04/2025\nFee $5.00", {}, "2025-03-04", True),
        ("Date: 03/04/2025\nDue: 03/18/2025", {"locale": "es-ES"}, "2025-03-04", False),
        ("Fecha: 03/04/2025", {}, "2025-04-03", False),
        ("Fecha: 03/04/2025", {"locale": "en-US"}, "2025-03-04", True),
        ("Fecha: 31/02/2025", {}, None, False),
        ("Factura\nVencimiento: 03/04/2025", {}, None, False),
    ],
)
def test_the_order_of_day_and_month(text, context, date, is_doubtful):
    values, warnings = read(text, **context)
    assert (values["date"], "AMBIGUOUS_DATE" in warnings) == (date, is_doubtful)


@pytest.mark.parametrize(
    ("text", "context", "total", "is_doubtful"),
    [
        ("Total 1.234,56", {"locale": "en-US"}, 1234.56, False),
        ("Total 1,234.56", {"locale": "es-ES"}, 1234.56, False),
        ("Total 1.234.567", {}, 1234567, False),
        ("Total CHF 1'234.50", {}, 1234.5, False),
        ("Total 12'50 €", {}, 12.5, False),
        ("Total 1.234 €", {"locale": "es-ES"}, 1234, False),
        ("Total $1,234", {"locale": "es-MX"}, 1234, False),
        ("Total 1.234", {"locale": "en-US"}, 1.234, False),
        ("Total 1.234", {}, 1234, True),
        ("IVA 21,50\nTotal 1.234", {}, 1234, False),
        ("Total: 300 euros", {}, 300, False),
        ("Total 10.00\nOther things\nTotal 25.00", {}, 25, True),
        ("Total 100.00\nDiscount 10.00\nTotal 90.00", {}, 90, False),
        ("Subtotal 8.00\nCash 10.00\nChange 2.00", {}, 8, False),
        ("Total 8.00\nTotal paid 10.00", {}, 8, False),
        ("Many words. " * 100 + "Total 8.00", {}, 8, False),
        ("Subtotal 10.00\nTotal items 3", {}, None, False),
    ],
)
def test_the_total(text, context, total, is_doubtful):
    values, warnings = read(text, **context)
    assert (values["total"], "AMBIGUOUS_TOTAL" in warnings) == (total, is_doubtful)


def test_a_bare_dollar_sign_needs_a_country():
    assert read("Factura\nTotal $500.00", currency="MXN")[0]["currency"] == "MXN"
    assert read("Factura\nTotal $500.00", locale="es-AR")[0]["currency"] == "ARS"
    values, warnings = read("Factura\nTotal $500.00")
    assert (values["currency"], warnings) == (None, ["AMBIGUOUS_CURRENCY"])
    assert read("Total 500.00", currency="EUR")[0]["currency"] is None


def test_nothing_is_made_of_a_text_that_is_no_invoice():
    values, warnings = read(
        "Querida vecina\nNos vemos el 3/4/2025 en el portal 12, con 2,50 kg de pan."
    )
    assert (set(values.values()), warnings) == ({None}, [])


@pytest.mark.parametrize(
    ("written", "total"),
    [("$.99", 0.99), (".50", 0.5), ("-.50", -0.5), ("Rs.50", 50), ("......$50", 50)],
)
def test_cents_with_no_zero_before_them(written, total):
    assert read_text(f"Pine Tools Inc.\nReceipt No: 17\nTotal {written}")[0]["total"] == total


@pytest.mark.parametrize(
    "written",
    [
        "14 de marzo de 2.026",
        "marzo 14 de 2.026",
        "14 días del mes de marzo de 2026",
        "Mar14'26",
        "14 Mar '26",
    ],
)
def test_dates_as_tills_and_formal_letters_write_them(written):
    assert read_text(f"Vivero Alba S.A.S.\nFactura 17\nFecha: {written}")[0]["date"] == "2026-03-14"
