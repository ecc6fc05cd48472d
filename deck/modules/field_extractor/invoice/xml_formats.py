"""Invoices that a machine wrote: CFDI, Facturae, UBL and CII (Factur-X and ZUGFeRD 2).

It parses a user's file, so it runs in a parser process.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal

from lxml import etree

from contract.errors import BadInput
from deck.modules.field_extractor.invoice.record import Found, Item, Record

# UNTDID 1001, which UBL and CII share.
_DOCUMENT_CODES = {"383": "debit_note", "84": "debit_note", "325": "estimate"} | dict.fromkeys(
    ("81", "83", "261", "262", "296", "308", "381", "396", "532"), "credit_note"
)
_UBL_TYPES = {"Invoice": "invoice", "CreditNote": "credit_note", "DebitNote": "debit_note"}
_CFDI_TYPES = {"I": "invoice", "E": "credit_note"}
_BY_DIFFERENCE = "02"
_DECIMAL = re.compile(r"[+-]?(?:\d{1,15}(?:\.\d{0,12})?|\.\d{1,12})")


class _Node:
    """An element, read by paths of local names. `a|b` is the first of the two that is there."""

    def __init__(self, element: etree._Element) -> None:
        self._element = element
        self.name: str = etree.QName(element).localname

    def all(self, path: str) -> list["_Node"]:
        steps = "/".join(f"{{*}}{step}" for step in path.split("/"))
        return [_Node(each) for each in self._element.iterfind(steps)]

    def texts(self, path: str) -> list[str]:
        path, _, attribute = path.partition("@")
        nodes = self.all(path.rstrip("/")) if path else [self]
        texts = (x._element.get(attribute) if attribute else x._element.text for x in nodes)
        return [" ".join(each.split()) for each in texts if each and each.strip()]

    def text(self, paths: str) -> str | None:
        return next((each for path in paths.split("|") for each in self.texts(path)), None)

    def number(self, paths: str) -> Decimal | None:
        text = self.text(paths)
        return Decimal(text) if text and _DECIMAL.fullmatch(text) else None

    def added(self, path: str, currency: str | None = None) -> Decimal | None:
        """A tax may be given again in a second currency, which is left out."""
        nodes = [x for x in self.all(path) if x.text("@currencyID") in (None, currency)]
        numbers = [number for each in nodes if (number := each.number("")) is not None]
        return sum(numbers, Decimal(0)) if numbers else None

    def day(self, paths: str) -> date | None:
        match = re.match(r"\d{4}-?\d\d-?\d\d", self.text(paths) or "")
        try:
            return date.fromisoformat(match[0]) if match else None
        except ValueError:
            return None

    def items(self, path: str, name: str, quantity: str, price: str, amount: str) -> list[Item]:
        return [
            Item(each.text(name), each.number(quantity), each.number(price), value)
            for each in self.all(path)
            if (value := each.number(amount)) is not None
        ]


def read_xml(text: str, attachment: str = "") -> list[Record]:
    """None at all if it is XML of another kind."""
    parser = etree.XMLParser(resolve_entities=False, encoding="utf-8")
    try:
        root = _Node(etree.fromstring(text.lstrip("\ufeff \t\r\n").encode(), parser))
    except etree.XMLSyntaxError as error:
        raise BadInput(f"The XML is damaged at line {error.lineno}", code="INVALID_XML") from None
    if root.name == "AttachedDocument":  # Colombia's envelope holds the invoice as text.
        inner = root.text("Attachment/ExternalReference/Description")
        return read_xml(inner, attachment) if inner else []
    records = _READERS[root.name](root) if root.name in _READERS else ()
    return [replace(each, attachment=attachment) for each in records]


def _record(country: str | None, adjustments: Decimal, **values: object) -> Record:
    fields = {
        name: Found(value, None if isinstance(value, list) else str(value), ["xml"])
        for name, value in values.items()
        if value not in (None, "", []) and not (name == "withholding" and not value)
    }
    return Record(fields, adjustments, country=country)


def _net(node: _Node, plus: str, minus: str) -> Decimal:
    return (node.number(plus) or Decimal(0)) - (node.number(minus) or 0)


def _plus(amount: Decimal | None, more: Decimal) -> Decimal | None:
    return None if amount is None else amount + more


def _joined(mark: str, *parts: str | None) -> str:
    return mark.join(filter(None, parts))


def _cfdi(root: _Node) -> Iterator[Record]:
    local = "Complemento/ImpuestosLocales/@Totalde"
    folio = root.text("@Folio")
    currency = root.text("@Moneda")
    record = _record(
        "MX",
        root.number(f"{local}Traslados") or Decimal(0),
        document_type=_CFDI_TYPES.get(root.text("@TipoDeComprobante") or "", "other"),
        invoice_number=_joined("-", root.text("@Serie"), folio)
        if folio
        else root.text("Complemento/TimbreFiscalDigital/@UUID"),
        date=root.day("@Fecha"),
        issuer=root.text("Emisor/@Nombre"),
        tax_id=root.text("Emisor/@Rfc"),
        customer=root.text("Receptor/@Nombre"),
        customer_tax_id=root.text("Receptor/@Rfc"),
        subtotal=_plus(root.number("@SubTotal"), -(root.number("@Descuento") or Decimal(0))),
        tax=root.number("Impuestos/@TotalImpuestosTrasladados"),
        withholding=(root.number("Impuestos/@TotalImpuestosRetenidos") or 0)
        + (root.number(f"{local}Retenciones") or 0),
        total=root.number("@Total"),
        currency=None if currency == "XXX" else currency,
        lines=root.items(
            "Conceptos/Concepto", "@Descripcion", "@Cantidad", "@ValorUnitario", "@Importe"
        ),
    )
    # A payment's own amounts are all 0, and its complement has what was paid.
    if payments := root.all("Complemento/Pagos/Pago"):
        currencies = {each.text("@MonedaP") for each in payments}
        paid = sum((each.number("@Monto") or 0 for each in payments), Decimal(0))
        for name in ("subtotal", "total", "lines"):
            record.fields.pop(name, None)
        if len(currencies) == 1:
            record.fields |= _record(None, Decimal(0), total=paid, currency=currencies.pop()).fields
    yield record


def _facturae(root: _Node) -> Iterator[Record]:
    def name(party: str) -> str:
        parts = ("Name", "FirstSurname", "SecondSurname")
        person = (root.text(f"Parties/{party}/Individual/{each}") for each in parts)
        return root.text(f"Parties/{party}/LegalEntity/CorporateName") or _joined(" ", *person)

    tax_id = "Parties/{}/TaxIdentification/TaxIdentificationNumber"
    for each in root.all("Invoices/Invoice"):
        header, totals = "InvoiceHeader/Invoice", "InvoiceTotals/"
        is_corrective = each.text(f"{header}Class") in ("OR", "CR")
        series, number = each.text(f"{header}SeriesCode"), each.text(f"{header}Number")
        is_difference = each.text("InvoiceHeader/Corrective/CorrectionMethod") == _BY_DIFFERENCE
        adds = is_difference and (each.number(f"{totals}InvoiceTotal") or 0) > 0
        record = _record(
            "ES",
            Decimal(0),
            document_type="debit_note" if adds else "credit_note" if is_corrective else "invoice",
            invoice_number=_joined("-" if (series or "")[-1:].isalnum() else "", series, number),
            date=each.day("InvoiceIssueData/IssueDate"),
            due_date=each.day("PaymentDetails/Installment/InstallmentDueDate"),
            issuer=name("SellerParty"),
            tax_id=root.text(tax_id.format("SellerParty")),
            customer=name("BuyerParty"),
            customer_tax_id=root.text(tax_id.format("BuyerParty")),
            subtotal=each.number(f"{totals}TotalGrossAmountBeforeTaxes"),
            tax=each.number(f"{totals}TotalTaxOutputs"),
            withholding=each.number(f"{totals}TotalTaxesWithheld"),
            total=each.number(f"{totals}InvoiceTotal"),
            currency=each.text("InvoiceIssueData/InvoiceCurrencyCode"),
            lines=each.items(
                "Items/InvoiceLine",
                "ItemDescription",
                "Quantity",
                "UnitPriceWithoutTax",
                "GrossAmount",
            ),
        )
        yield replace(record, is_corrective=is_corrective)


def _ubl(root: _Node) -> Iterator[Record]:
    def party(side: str, *paths: str) -> str | None:
        return root.text("|".join(f"Accounting{side}Party/Party/{each}" for each in paths))

    names = (
        "PartyLegalEntity/RegistrationName",
        "PartyTaxScheme/RegistrationName",
        "PartyName/Name",
    )
    ids = ("PartyTaxScheme/CompanyID", "PartyLegalEntity/CompanyID")
    currency = root.text("DocumentCurrencyCode")
    for totals in root.all("LegalMonetaryTotal") or root.all("RequestedMonetaryTotal"):
        # Not TaxExclusiveAmount, which in Colombia leaves out the lines that bear no tax.
        extras = _net(totals, "ChargeTotalAmount", "AllowanceTotalAmount")
        subtotal = _plus(totals.number("LineExtensionAmount"), extras)
        payable = totals.number("PayableAmount")
        yield _record(
            None,
            totals.number("PayableRoundingAmount") or Decimal(0),
            document_type=_DOCUMENT_CODES.get(
                root.text("InvoiceTypeCode") or "", _UBL_TYPES[root.name]
            ),
            invoice_number=root.text("ID"),
            date=root.day("IssueDate"),
            due_date=root.day("DueDate|PaymentMeans/PaymentDueDate"),
            issuer=party("Supplier", *names),
            tax_id=party("Supplier", *ids),
            customer=party("Customer", *names),
            customer_tax_id=party("Customer", *ids),
            subtotal=totals.number("TaxExclusiveAmount") if subtotal is None else subtotal,
            tax=root.added("TaxTotal/TaxAmount", currency),
            withholding=root.added("WithholdingTaxTotal/TaxAmount", currency),
            total=_plus(payable, totals.number("PrepaidAmount") or Decimal(0)),
            currency=currency,
            lines=root.items(
                f"{root.name}Line",
                "Item/Name|Item/Description",
                "InvoicedQuantity|CreditedQuantity|DebitedQuantity",
                "Price/PriceAmount",
                "LineExtensionAmount",
            ),
        )


def _cii(root: _Node) -> Iterator[Record]:
    seller, buyer = (f"ApplicableHeaderTradeAgreement/{x}TradeParty/" for x in ("Seller", "Buyer"))
    settlement = "ApplicableHeaderTradeSettlement/"
    totals = f"{settlement}SpecifiedTradeSettlementHeaderMonetarySummation/"
    for trade in root.all("SupplyChainTradeTransaction"):
        currency = trade.text(f"{settlement}InvoiceCurrencyCode")
        yield _record(
            None,
            Decimal(0),
            document_type=_DOCUMENT_CODES.get(
                root.text("ExchangedDocument/TypeCode") or "", "invoice"
            ),
            invoice_number=root.text("ExchangedDocument/ID"),
            date=root.day("ExchangedDocument/IssueDateTime/DateTimeString"),
            due_date=trade.day(
                f"{settlement}SpecifiedTradePaymentTerms/DueDateDateTime/DateTimeString"
            ),
            issuer=trade.text(f"{seller}Name"),
            tax_id=_vat_number(trade.all(f"{seller}SpecifiedTaxRegistration/ID")),
            customer=trade.text(f"{buyer}Name"),
            customer_tax_id=_vat_number(trade.all(f"{buyer}SpecifiedTaxRegistration/ID")),
            subtotal=trade.number(f"{totals}TaxBasisTotalAmount"),
            tax=trade.added(f"{totals}TaxTotalAmount", currency),
            total=trade.number(f"{totals}GrandTotalAmount"),
            currency=currency,
            lines=trade.items(
                "IncludedSupplyChainTradeLineItem",
                "SpecifiedTradeProduct/Name",
                "SpecifiedLineTradeDelivery/BilledQuantity",
                "SpecifiedLineTradeAgreement/NetPriceProductTradePrice/ChargeAmount",
                "SpecifiedLineTradeSettlement/SpecifiedTradeSettlementLineMonetarySummation"
                "/LineTotalAmount",
            ),
        )


def _vat_number(registrations: list[_Node]) -> str | None:
    """A party may also have a local tax number, which serves if it has no other."""
    best = max(registrations, key=lambda each: each.text("@schemeID") == "VA", default=None)
    return best.text("") if best else None


_READERS: dict[str, Callable[[_Node], Iterator[Record]]] = {
    "Comprobante": _cfdi,
    "Facturae": _facturae,
    "CrossIndustryInvoice": _cii,
} | dict.fromkeys(_UBL_TYPES, _ubl)
