"""Whole invoices, after each country's forms. All are made up."""

import json
from pathlib import Path

import pytest

from media.documents.document import Document
from tests.deck.modules.field_extractor.invoices import drawn, read_text, result_of, values_of

CASES = Path(__file__).with_name("cases")

ARCA = """\
                                   ORIGINAL
LA CASONA                          A        FACTURA
                                COD. 01     Punto de Venta: 00006 Comp. Nro: 00000277
Razón Social: QUIROGA ROSA ELENA            Fecha de Emisión: 03/09/2024
Domicilio Comercial: Belgrano 220           CUIT: 27200000019
Condición frente al IVA: Responsable        Fecha de Inicio de Actividades: 01/06/2011

Período Facturado Desde: 01/08/2024   Hasta: 31/08/2024   Fecha de Vto. para el pago: 03/10/2024
CUIT: 30700000016            Apellido y Nombre / Razón Social: CONSULTORA NORTE

Producto / Servicio   Cantidad   Precio Unit.   Subtotal   Alicuota IVA   Subtotal c/IVA
Pintura látex 20 L        2,00        4000,00    8000,00            21%          9680,00
Rodillo                   4,00         500,00    2000,00          10,5%          2210,00

                                                  Importe Neto Gravado: $    10000,00
                                                               IVA 27%: $        0,00
                                                               IVA 21%: $     1680,00
                                                             IVA 10.5%: $      210,00
                                                Importe Otros Tributos: $      300,00
                                                         Importe Total: $    12190,00
                                                  CAE N°: 74123456789012
                                                  Fecha de Vto. de CAE: 13/09/2024"""
SPAIN = """\
OLMO
Pol. Ind. Las Eras, nave 4                     Hostal del Puerto S.L.
50016 Zaragoza                                 Calle del Pez 21
                                               N.I.F. A-00000018

FACTURA     FECHA       CLIENTE
A/00231     02/03/25    4300399

Ref.      Descripción               Uds.     Precio    Importe
475775    Aceite de oliva 5 L         10      20,00     200,00
823391    Vajilla de loza con          2      50,00     100,00
          doce servicios

Base Imponible    % IVA    Cuota IVA    % R.E.    Cuota R.E.    Total Factura
        100,00    21,00        21,00      5,20          5,20
        200,00    10,00        20,00      1,40          2,80         349,00 €

Vencimiento: 02/04/25


Ferretería Olmo S.L. Inscrita en el Registro Mercantil, Tomo 12, Folio 88. CIF B00000018"""
CHILE = """\
COMERCIAL LOS ANDES SPA                        R.U.T.: 76.123.456-0
Giro: VENTA DE MATERIALES                      NOTA DE CREDITO
AV. PROVIDENCIA 1208                           ELECTRONICA
                                               Nº 221
                                               Fecha Emision: 05 de Marzo del 2025
SEÑOR(ES):  CONSTRUCTORA MAIPO LTDA
R.U.T.:     12.345.678-5

Descripcion                Cantidad      Precio        Valor
Cemento 25 kg                    10       4.500       45.000

Referencias:
Anula documento: Factura Electronica N° 212 del 2025-01-02
                                      MONTO NETO   $   45.000
                                      I.V.A. 19%   $    8.550
                                           TOTAL   $   53.550"""
US = """\
Kestrel Plumbing                                            INVOICE
1420 Oak Street
Austin, TX 78701

BILL TO                 SHIP TO                   INVOICE #   INV-0042
Dana Whitfield          Warehouse B               DATE        03/02/2025
88 Market St            9 Dock Rd                 DUE DATE    04/01/2025

ACTIVITY                            QTY        RATE       AMOUNT
Total Care service plan               2     $500.00    $1,000.00

                                     SUBTOTAL          $1,000.00
                                     DISCOUNT (10%)    ($100.00)
                                     UPS Ground           $25.00
                                     SALES TAX (8%)       $72.00
                                     TOTAL               $997.00
                                     DEPOSIT            -$200.00
                                     BALANCE DUE         $797.00"""
FORMS = {
    ARCA: (
        "invoice", "00006-00000277", "2024-09-03", "2024-10-03", "QUIROGA ROSA ELENA",
        "27200000019", "CONSULTORA NORTE", "30700000016", 10000, 1890, None, 12190, "ARS",
        [("Pintura látex 20 L", 2, 4000, 8000), ("Rodillo", 4, 500, 2000)],
    ),
    SPAIN: (
        "invoice", "A/00231", "2025-03-02", "2025-04-02", "Ferretería Olmo S.L.", "B00000018",
        "Hostal del Puerto S.L.", "A00000018", 300, 49, None, 349, "EUR",
        [("Aceite de oliva 5 L", 10, 20, 200), ("Vajilla de loza con doce servicios", 2, 50, 100)],
    ),
    CHILE: (
        "credit_note", "221", "2025-03-05", None, "COMERCIAL LOS ANDES SPA", "761234560",
        "CONSTRUCTORA MAIPO LTDA", "123456785", 45000, 8550, None, 53550, "CLP",
        [("Cemento 25 kg", 10, 4500, 45000)],
    ),
    US: (
        "invoice", "INV-0042", "2025-03-02", "2025-04-01", "Kestrel Plumbing", None,
        "Dana Whitfield", None, 900, 72, None, 997, "USD",
        [("Total Care service plan", 2, 500, 1000)],
    ),
}  # fmt: skip


@pytest.mark.parametrize("photo", [{}, {"tilt": 0.08, "confidence": 0.99}])
@pytest.mark.parametrize("form", FORMS, ids=["ar", "es", "cl", "us"])
def test_every_field_of_a_form(form, photo):
    result, warnings = result_of(drawn(form, **photo))
    *values, lines = values_of(result.fields).values()
    assert (*values, [tuple(each.values()) for each in lines]) == FORMS[form]
    assert warnings == []
    for name in ("subtotal", "tax", "total", "lines"):
        assert result.fields[name].confirmed_by == ["arithmetic"]


@pytest.mark.parametrize(
    "case",
    [json.loads(each) for each in (CASES / "expected.jsonl").read_text("utf-8").splitlines()],
    ids=lambda case: case["file"],
)
def test_small_files_that_are_easily_misread(case):
    path = CASES / case["file"]
    kind = "xml" if path.suffix == ".xml" else "text"
    result, _ = result_of(Document(kind, path.read_text("utf-8")))
    assert {name: result.fields[name].value for name in case["expected"]} == case["expected"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Base 1.000,00\nIVA 21% 210,00\nIRPF 15% -150,00\nSuplidos 40,00\nTotal 1.100,00",
         (1000, 210, 150, 1100)),
        ("Subtotal 100,00\nDto. 10,00\nBase imponible 90,00\nIVA 18,90\nTotal 108,90",
         (90, 18.9, None, 108.9)),
        ("Subtotal\t$1,000.00\nImpuestos trasladados\tIVA\t16%\t$160.00\n"
         "Impuestos retenidos\tISR\t$100.00\nIVA\t$106.67\nTotal\t$953.33",
         (1000, 160, 206.67, 953.33)),
        ("Total Bruto $ 1.000.000\nIVA 19% $ 190.000\nTotal factura $ 1.190.000\n"
         "Retefuente $ 25.000\nReteICA $ 9.660\nTotal a pagar $ 1.155.340",
         (1_000_000, 190_000, 34660, 1_155_340)),
        ("Subtotal 100.00\nVAT 20.00\nDeposit paid 50.00\nBalance due 70.00", (100, 20, None, 120)),
        ("Subtotal: 121,00\nTotal: 121,00\nIVA Contenido: 21,00", (121, 21, None, 121)),
        ("Subtotal 100.00\nDiscount 10.00\nFreight 30.00\nVAT 20% 24.00\nTotal 144.00",
         (120, 24, None, 144)),
        ("Base 100,00\nIVA 21% 21,00\nPortes 9,00\nTotal 130,00", (100, 21, None, 130)),
        ("Subtotal 1.000,00\nIVA 21% 210,00\nIVA RG 2408 3% 30,00\nTotal 1.240,00",
         (1000, 210, None, 1240)),
        ("Total\t11,90\nTarifa\tBase\tImporte\n19%\t10,00\t1,90", (10, 1.9, None, 11.9)),
        ("Base -100,00\nIVA 21% -21,00\nTotal -121,00", (-100, -21, None, -121)),
    ],
)  # fmt: skip
def test_the_amounts_that_add_up(text, expected):
    values, warnings = read_text(f"Factura 7\n{text}", currency="MXN")
    assert tuple(values[name] for name in ("subtotal", "tax", "withholding", "total")) == expected
    assert warnings == []


@pytest.mark.parametrize(
    ("right", "wrong", "doubted"),
    [
        ("12190,00", "12790,00", ["TAX", "TOTAL"]),
        ("27200000019", "27200000618", ["TAX_ID"]),
        ("500,00    2000,00", "500,00    2600,00", ["LINES"]),
        ("03/10/2024", "03/10/2023", ["DATE", "DUE_DATE"]),
        ("03/09/2024", "03/09/2094", ["DATE"]),
    ],
)
def test_a_value_that_fails_a_check_has_its_own_warning(right, wrong, doubted):
    result, warnings = result_of(drawn(ARCA.replace(right, wrong).replace("2210,00", "")))
    assert warnings == [f"AMBIGUOUS_{name}" for name in doubted]
    assert [name.upper() for name, each in result.fields.items() if each.warning] == doubted


def test_copies_make_one_invoice_and_other_invoices_their_own():
    second = ARCA.replace("00000277", "00000278")
    document = drawn(ARCA, ARCA.replace("ORIGINAL", "DUPLICADO"), second, SPAIN)
    result, warnings = result_of(document)
    found = [(each.pages, each.fields["invoice_number"].value) for each in result.invoices]
    assert found == [([1], "00006-00000277"), ([3], "00006-00000278"), ([4], "A/00231")]
    assert (result.fields, warnings) == (result.invoices[0].fields, ["SEVERAL_INVOICES"])


def test_a_table_goes_on_over_pages():
    rows = SPAIN.splitlines()
    first = "\n".join([*rows[:10], f"{'Suma y sigue':>40}{'200,00':>22}"])
    result, warnings = result_of(drawn(first, "\n".join([*rows[5:9], *rows[10:]])))
    assert values_of(result.fields) == values_of(result_of(drawn(SPAIN))[0].fields)
    assert (result.invoices[0].pages, warnings) == ([1, 2], [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CUYO S.A.\tFACTURA\nCUIT: 30-70000001-6\nMendoza 12\nRazón Social: PEREZ JUAN\n"
         "CUIT: 27-20000001-9", {"issuer": "CUYO S.A.", "customer_tax_id": "27200000019"}),
        ("Factura Nº 12\nAbono mensual\t50,00\nTotal\t50,00", {"document_type": "invoice"}),
        ("Credit memo\nDate: 20 Feb 2025\nInvoice Date: 28 Jan 2025", {"date": "2025-02-20"}),
        ("F A C T U R A\nNIT 908.812.398-4\nC.C. 79.456.123\nTotal 582,500", {"total": 582500}),
        ("Total charges 135.00\nPrevious balance 500.00\nTotal due 635.00", {"total": 135}),
        ("Invoice 9\nTotal\t£45.00 CR", {"total": -45}),
        ("Invoice 9\nTotal\t45.00CR", {"total": -45}),
        ("Invoice 9\nTotal\t45.00 CRC", {"total": 45}),
        ("Invoice 9\nGas\t80.00\nTotal\t80.00\nPayment received\t30.00 CR", {"total": 80}),
        ("Ticket 9\nTotal\t,50 €", {"total": 0.5}),
        ("Receipt\nGrand Total\tRs 1985", {"total": 1985, "currency": "INR"}),
        ("Receipt\nTotal\tRM\t50.00", {"total": 50, "currency": "MYR"}),
        ("Invoice\nSeller:\n(Not to be used for payments)\nPine Inc.", {"issuer": "Pine Inc."}),
        ("Invoice 9\nTotal $19⁹⁹", {"total": 19.99}),
        ("Receipt\nTotal qty\t2\nTotal\t10.81\nRounding\t-0.01\nRH\t10.80",
         {"total": 10.8}),
        ("Cuenta de cobro 4\nLa suma de: Dos millones quinientos mil pesos ($2.500.000)",
         {"total": 2_500_000, "document_type": "invoice"}),
        ("Factura\nAbono\nTotal 50,00", {"document_type": "invoice"}),
        ("Abono\nFactura Nº 3\nTotal 50,00", {"document_type": "credit_note"}),
        ("Olmo S.L.\nALBARÁN\nTotal 50,00", {"document_type": "other"}),
        ("Boleta de honorarios Nº 5", {"document_type": "invoice"}),
        ("Factura simplificada 5\nTotal 2,00", {"document_type": "receipt"}),
        ("Factura simplificada 5\nNIF cliente: B00000018", {"document_type": "invoice"}),
        ("Nota crédito\nNúmero de factura: NC-8\nTipo de documento: NIT\n"
         "Número documento: 900.646.806-7", {"invoice_number": "NC-8"}),
        ("Factura\nNº 1044\nTipo documento\tFolio\nOrden de compra\t4500123",
         {"invoice_number": "1044"}),
        ("Invoice\tPine\nPine Software LLC\nTotal 5.00", {"issuer": "Pine Software LLC"}),
        ("Invoice\nFrom: Pine\nTotal 5.00\nMake checks out to Pine Tools, Inc.",
         {"issuer": "Pine Tools, Inc."}),
        ("Suministros Olmo,\tFactura\nS.L.\nCIF B00000018", {"issuer": "Suministros Olmo, S.L."}),
        ("Pine Inc.\nReno, NV 89501\nFed ID 36-1234567\nInvoice 3\nTotal 5.00",
         {"tax_id": "361234567", "currency": "USD"}),
        ("Invoice number\tBA1 2AB\nINV-231", {"invoice_number": "INV-231"}),
        ("Invoice 7\nNext booster due 08/03/2026", {"due_date": None}),
        ("Hotel Playa Azul\tFactura 7\nOPERADORA PLAYA AZUL\nRFC XAXX010101000",
         {"issuer": "OPERADORA PLAYA AZUL"}),
        ("Invoice 9\nTotal 100.00\nUPS Ground 100.05", {"total": 100}),
    ],
)  # fmt: skip
def test_what_looks_like_another_field(text, expected):
    values, _ = read_text(text)
    assert {name: values[name] for name in expected} == expected


TILL = """\
ALMACENES DEL RIO LTDA.
NIT: 900.646.806-7
Tiquete No. POS9-80229
Fecha: 11/11/2025
CHOCOLATE 70%
1 x 8.580          8.580
VASOS DESECHABLES
2 x 4.610          9.220
TOTAL            $17.800"""


def test_a_tills_items_may_take_two_lines_and_are_no_customer():
    result, warnings = result_of(drawn(TILL))
    values = values_of(result.fields)
    assert (values["customer"], warnings) == (None, [])
    assert tuple(values["lines"][1].values()) == ("VASOS DESECHABLES", 2, 4610, 9220)


def test_a_number_in_which_ocr_may_have_read_a_digit_for_a_letter_is_in_doubt():
    _, warnings = result_of(drawn(TILL.replace("POS", "P0S"), confidence=0.99))
    assert warnings == ["AMBIGUOUS_INVOICE_NUMBER"]


def test_the_only_tax_number_is_not_the_issuers_if_it_is_under_the_customer():
    page = """\
Olmo                                   Factura 7

FACTURADO A             EMITIDO POR
Hostal Sol S.A.         Olmo Muebles S.L.
A00000018"""
    values = values_of(result_of(drawn(page))[0].fields)
    assert (values["tax_id"], values["customer_tax_id"]) == (None, "A00000018")


def test_a_positive_rectificativa_may_be_no_refund():
    for sign, expected in ("-", []), ("", ["AMBIGUOUS_DOCUMENT_TYPE"]):
        assert read_text(f"Factura rectificativa Nº R-1\nTotal {sign}121,00 €")[1] == expected


RENT = "Inmuebles Sur S.L.\nRECIBO\nFecha: 15/01/2025\nTotal  650,00 €"
STATEMENT = "Olmo S.L.\nEXTRACTO DE CUENTA\nFecha: 30/04/25\nTotal pendiente  591,00 €"


@pytest.mark.parametrize(
    ("pages", "totals"),
    [
        ((RENT, RENT, RENT.replace("/01/", "/02/")), [650, 650]),
        ((ARCA, ARCA.replace("FACTURA", "NOTA DE CRÉDITO")), [12190, 12190]),
        ((SPAIN, STATEMENT), [349]),
        ((STATEMENT, SPAIN), [349]),
    ],
)
def test_which_pages_are_invoices_of_their_own(pages, totals):
    assert [x.fields["total"].value for x in result_of(drawn(*pages))[0].invoices] == totals


@pytest.mark.parametrize(
    ("block", "customer"),
    [
        ("Apellido y Nombre / Razón Social: CAMPOS DEL OESTE\nS.A.", "CAMPOS DEL OESTE S.A."),
        ("BILL TO\nAnn Lee\nMaple Dental LLC\n12 Oak St", "Maple Dental LLC"),
    ],
    ids=["wrapped under its label", "under a contact"],
)
def test_the_customer_is_the_firms_whole_name(block, customer):
    page = f"Olmo Muebles S.L.\nCIF B00000018\nFactura 7\n\n{block}\n\nTotal  121,00"
    assert result_of(drawn(page))[0].fields["customer"].value == customer


def test_a_total_less_withholdings_is_no_withholding():
    amounts = "SUBTOTAL  1.000,00\nRETEFUENTE  25,00\nTOTAL MENOS RETENCIONES  975,00"
    values, _ = read_text(f"Fletes Andes S.A.S.\nFactura 7\n{amounts}")
    assert (values["withholding"], values["total"]) == (25, 975)
