"""What a machine wrote: XML invoices and fiscal QR codes. All are made up."""

import base64
import json

import pytest

from contract.errors import BadInput
from deck.batches.spreadsheet import rows_of
from deck.modules.field_extractor.invoice.qr_codes import read_code
from deck.modules.field_extractor.invoice.xml_formats import read_xml
from media.documents.document import Document, QrCode
from tests.deck.modules.field_extractor.invoices import drawn, result_of, values_of
from tests.deck.modules.field_extractor.test_invoice_layouts import ARCA

UBL = """<CreditNote xmlns="urn:oasis:names:specification:ubl:schema:xsd:CreditNote-2">
<ID>CN-7</ID><IssueDate>2025-03-02</IssueDate><DocumentCurrencyCode>GBP</DocumentCurrencyCode>
<BillingReference><InvoiceDocumentReference><ID>INV-1</ID></InvoiceDocumentReference></BillingReference>
<AccountingSupplierParty><Party><PartyName><Name>Thistle</Name></PartyName>
<PartyLegalEntity><RegistrationName>Thistle Ltd</RegistrationName></PartyLegalEntity>
</Party></AccountingSupplierParty>
<TaxTotal><TaxAmount currencyID="GBP">18.00</TaxAmount></TaxTotal>
<TaxTotal><TaxAmount currencyID="EUR">21.50</TaxAmount></TaxTotal>
<LegalMonetaryTotal><LineExtensionAmount>100.00</LineExtensionAmount>
<AllowanceTotalAmount>10.00</AllowanceTotalAmount><PrepaidAmount>8.00</PrepaidAmount>
<PayableAmount>100.00</PayableAmount></LegalMonetaryTotal>
<CreditNoteLine><CreditedQuantity>4</CreditedQuantity><LineExtensionAmount>100</LineExtensionAmount>
<Item><Name>Posters</Name></Item><Price><PriceAmount>25</PriceAmount></Price></CreditNoteLine>
</CreditNote>"""
CII = """<r:CrossIndustryInvoice xmlns:r="urn:un:unece:uncefact:data:standard:CrossIndustryInvoice:100">
<r:ExchangedDocument><ID>FA-9</ID><TypeCode>380</TypeCode>
<IssueDateTime><DateTimeString format="102">20250302</DateTimeString></IssueDateTime></r:ExchangedDocument>
<r:SupplyChainTradeTransaction><ApplicableHeaderTradeAgreement>
<SellerTradeParty><Name>Brume SARL</Name></SellerTradeParty></ApplicableHeaderTradeAgreement>
<ApplicableHeaderTradeSettlement><InvoiceCurrencyCode>EUR</InvoiceCurrencyCode>
<SpecifiedTradeSettlementHeaderMonetarySummation><TaxBasisTotalAmount>50.00</TaxBasisTotalAmount>
<TaxTotalAmount currencyID="EUR">10.00</TaxTotalAmount><GrandTotalAmount>60.00</GrandTotalAmount>
</SpecifiedTradeSettlementHeaderMonetarySummation></ApplicableHeaderTradeSettlement>
</r:SupplyChainTradeTransaction></r:CrossIndustryInvoice>"""  # noqa: E501
CFDI = """<c:Comprobante xmlns:c="http://www.sat.gob.mx/cfd/3" Version="3.3" Folio="88" Moneda="MXN"
Fecha="2025-03-02T09:00:00" SubTotal="1000.00" Descuento="100.00" Total="954.00" TipoDeComprobante="E">
<c:Emisor Nombre="VIVEROS EL SAUCE" Rfc="VSA090212KL4"/><c:Conceptos>
<c:Concepto Descripcion="Poda" Cantidad="1" ValorUnitario="1000" Importe="1000.00"/></c:Conceptos>
<c:Impuestos TotalImpuestosRetenidos="90.00" TotalImpuestosTrasladados="144.00"/></c:Comprobante>"""  # noqa: E501
DIAN = f"""<AttachedDocument><Attachment><ExternalReference><Description><![CDATA[{UBL}]]>
</Description></ExternalReference></Attachment></AttachedDocument>"""


def xml(text):
    return Document("xml", text)


def arca_code(**changes):
    data = {"ver": 1, "fecha": "2024-09-03", "cuit": 27200000019, "ptoVta": 6, "tipoCmp": 1}
    data |= {"nroCmp": 277, "importe": 12190, "moneda": "PES", "ctz": 1, "tipoDocRec": 80}
    data |= {"nroDocRec": 30700000016} | changes
    return (
        f"https://www.afip.gob.ar/fe/qr/?p={base64.b64encode(json.dumps(data).encode()).decode()}"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (UBL, ("credit_note", "CN-7", "Thistle Ltd", 90, 18, None, 108, "GBP")),
        (DIAN, ("credit_note", "CN-7", "Thistle Ltd", 90, 18, None, 108, "GBP")),
        (CII, ("invoice", "FA-9", "Brume SARL", 50, 10, None, 60, "EUR")),
        (CFDI, ("credit_note", "88", "VIVEROS EL SAUCE", 900, 144, 90, 954, "MXN")),
    ],
    ids=["ubl", "dian", "cii", "cfdi"],
)
def test_xml(text, expected):
    result, warnings = result_of(xml(text))
    values = values_of(result.fields)
    names = "document_type invoice_number issuer subtotal tax withholding total currency"
    assert tuple(map(values.get, names.split())) == expected
    assert (values["date"], warnings) == ("2025-03-02", [])
    assert result.fields["total"].confirmed_by == ["xml", "arithmetic"]


def test_attached_xml_goes_first_but_is_compared_with_the_print():
    for printed, expected in ("60,00", []), ("90,00", ["AMBIGUOUS_TOTAL"]):
        result, warnings = result_of(drawn(f"Facture\nTotal  {printed}", attachments=[xml(CII)]))
        assert (result.fields["total"].value, warnings) == (60, expected)


def test_a_mail_with_an_invoice_as_pdf_and_as_xml_gives_it_once():
    printed = drawn("Facture n° FA-9\nTotal  60,00")
    mail = Document(
        "email", "Total 5,00 € of postage", attachments=[printed, xml(CII), drawn(ARCA)]
    )
    assert [x.fields["total"].value for x in result_of(mail)[0].invoices] == [60, 12190]


def test_xml_reads_no_other_file_and_says_when_it_is_damaged(tmp_path):
    (secret := tmp_path / "secret").write_text("private")
    doctype = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    (record,) = read_xml(doctype + UBL.replace("CN-7", "&e;"))
    assert record.value("invoice_number") is None
    with pytest.raises(BadInput, match="damaged"):
        read_xml(UBL[:200])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (arca_code(tipoCmp=3, moneda="DOL"),
         "credit_note 00006-00000277 2024-09-03 27200000019 30700000016 12190.00 USD"),
        ("https://verificacfdi.facturaelectronica.sat.gob.mx/default.aspx?id=0&re=A&B090212KL4"
         "&rr=XAXX010101000&tt=000000000000000954.500000&fe=abc",
         "A&B090212KL4 XAXX010101000 954.50"),
        ("https://www2.agenciatributaria.gob.es/wlpl/TIKE-CONT/ValidarQR?nif=B00000018"
         "&numserie=A%2F7&fecha=02-03-2025&importe=241.4", "A/7 2025-03-02 B00000018 241.40"),
        ("https://batuz.eus/QRTBAI/?id=TBAI-B00000018-020325-aaaaaaaaaaaaa-000"
         "&s=T&nf=27&i=4.70&cr=0",
         "T-27 2025-03-02 B00000018 4.70"),
        ("NumFac: FE12\nFecFac: 2025-03-02\nNitFac: 900000001\nDocAdq: 800000002"
         "\nValTolFac: 119.00",
         "FE12 2025-03-02 900000001 800000002 119.00"),
        ("https://shop.example/?nif=1", ""),
        (arca_code()[:60], ""),
        (arca_code(importe="NaN"), ""),
    ],
)  # fmt: skip
def test_fiscal_codes(code, expected):
    assert " ".join(map(str, read_code(code).values())) == expected


def test_a_code_confirms_the_page_and_mends_what_was_misread():
    misread = ARCA.replace("00000277", "00000271").replace("27200000019", "27200000618")
    result, warnings = result_of(drawn(misread, confidence=0.99, qr_codes=[QrCode(1, arca_code())]))
    assert (values_of(result.fields), warnings) == (values_of(result_of(drawn(ARCA))[0].fields), [])
    assert result.fields["total"].confirmed_by == ["qr", "arithmetic"]


def test_the_codes_on_copies_add_no_invoice():
    codes = [QrCode(page, arca_code()) for page in (1, 2)]
    result, _ = result_of(drawn(ARCA, ARCA.replace("ORIGINAL", "DUPLICADO"), qr_codes=codes))
    assert len(result.invoices) == 1


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"importe": 1219000}, "total"),
        ({"fecha": "2024-03-19"}, "date"),
        ({"nroCmp": 9}, "invoice_number"),
    ],
)
def test_a_code_does_not_replace_what_is_plainly_typed(change, name):
    result, warnings = result_of(drawn(ARCA, qr_codes=[QrCode(1, arca_code(**change))]))
    assert values_of(result.fields) == values_of(result_of(drawn(ARCA))[0].fields)
    assert warnings == [f"AMBIGUOUS_{name.upper()}"]


def test_a_codes_total_may_leave_out_charges():
    code = QrCode(1, arca_code(importe=11890))
    result, warnings = result_of(drawn(ARCA, qr_codes=[code]))
    assert (result.fields["total"].value, warnings) == (12190, [])


def test_one_invoice_counts_once_however_its_number_is_padded():
    printed = drawn("Nota de crédito Nº 00088\nTotal  954.00")
    mail = Document("email", attachments=[xml(CFDI), xml(CFDI), printed])
    assert len(result_of(mail)[0].invoices) == 1


def test_a_pdf_with_xml_keeps_its_other_invoices():
    result, _ = result_of(drawn("Facture n° FA-9\nTotal  60,00", ARCA, attachments=[xml(CII)]))
    assert [x.fields["total"].value for x in result.invoices] == [60, 12190]


def test_a_cfdi_of_payment_has_what_was_paid_and_is_no_invoice():
    text = """<Comprobante Folio="9" SubTotal="0" Total="0" Moneda="XXX" TipoDeComprobante="P">
    <Complemento><Pagos><Pago MonedaP="MXN" Monto="954.00"/></Pagos></Complemento></Comprobante>"""
    values, names = (
        values_of(result_of(xml(text))[0].fields),
        ("document_type", "subtotal", "total"),
    )
    assert [values[name] for name in names] == ["other", None, 954]


@pytest.mark.parametrize(
    ("method", "total", "kind", "is_doubted"),
    [
        ("02", -5, "credit_note", False),
        ("02", 5, "debit_note", False),
        ("01", 5, "credit_note", True),
    ],
)
def test_a_corrective_facturae(method, total, kind, is_doubted):
    text = f"""<Facturae><Invoices><Invoice><InvoiceHeader><InvoiceClass>OR</InvoiceClass>
    <Corrective><CorrectionMethod>{method}</CorrectionMethod></Corrective></InvoiceHeader>
    <InvoiceTotals><InvoiceTotal>{total}</InvoiceTotal></InvoiceTotals></Invoice></Invoices></Facturae>"""
    found = result_of(xml(text))[0].fields["document_type"]
    assert (found.value, bool(found.warning)) == (kind, is_doubted)


def test_a_spreadsheet_sums_each_invoice_once_and_nothing_else():
    documents = {
        "88.xml": xml(CFDI),
        "88.pdf": drawn("VIVEROS EL SAUCE\nNota de crédito Nº 0088\nTotal  954.00"),
        "other.pdf": drawn("Olmo S.L.\nNota de crédito Nº 88\nTotal  954.00"),
        "estimate.pdf": drawn("Presupuesto Nº 3\nTotal  10,00"),
        "corrective.pdf": drawn("Factura rectificativa Nº 4\nTotal  10,00"),
        "mail.eml": Document("email", attachments=[drawn(ARCA, name="a.pdf")]),
    }
    rows = rows_of(
        {"name": name, "data": result_of(each)[0].model_dump(), "warnings": []}
        for name, each in documents.items()
    )
    assert [row["signed_total"] for row in rows] == [-954, None, -954, None, None, 12190]
    assert ("88.xml" in rows[1]["check"], rows[-1]["attachment"]) == (True, "a.pdf")
