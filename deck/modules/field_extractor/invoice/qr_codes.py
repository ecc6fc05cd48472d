"""The fiscal QR codes of ARCA, SAT, VeriFactu, TicketBAI and DIAN. No address is ever fetched."""

import base64
import json
import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl, unquote

from deck.modules.field_extractor.invoice import tax_ids
from deck.modules.field_extractor.invoice.amounts import agree, numbers_in
from deck.modules.field_extractor.invoice.checks import terms_of_total
from deck.modules.field_extractor.invoice.dates import readings_in
from deck.modules.field_extractor.invoice.record import Found, Record
from deck.modules.field_extractor.invoice.twins import is_same_number, number_parts

Values = dict[str, Any]

_ARCA_TYPES = (
    dict.fromkeys((3, 8, 13, 21, 53, 110, 112, 113, 114, 119, 203, 208, 213), "credit_note")
    | dict.fromkeys((2, 7, 12, 20, 52, 115, 116, 117, 120, 202, 207, 212), "debit_note")
    | dict.fromkeys((1, 6, 11, 19, 51, 81, 82, 111, 118, 201, 206, 211), "invoice")
    | dict.fromkeys((4, 9, 15, 54, 83), "receipt")
)
_ARCA_CURRENCIES = {"PES": "ARS", "DOL": "USD", "060": "EUR"}
_ARCA_CUIT = 80


def read_code(text: str) -> Values:
    """The fields that a code gives: none, if it is of another kind or malformed."""
    for sign, read in _READERS.items():
        if re.search(sign, text, re.IGNORECASE):
            try:
                return {name: value for name, value in read(text).items() if value}
            except (ArithmeticError, LookupError, TypeError, ValueError, RecursionError):
                return {}
    return {}


def apply(record: Record, values: Values) -> None:
    """The code confirms what was read on the page, and replaces what was misread."""
    if "tax_id" in values and tax_ids.are_same(
        values["tax_id"], record.value("customer_tax_id") or ""
    ):
        for first, second in (("tax_id", "customer_tax_id"), ("issuer", "customer")):
            swapped = {
                first: record.fields.pop(second, None),
                second: record.fields.pop(first, None),
            }
            record.add(**swapped)
        for name in {"issuer", "customer"} & record.fields.keys():
            record.fields[name].doubt = "The page and its QR code disagree on who is the issuer"
    for name, value in values.items():
        found = record.fields.get(name)
        if found and found.value is not None and _is_same(name, found.value, value, record):
            found.confirm("qr")
            found.doubt = None
        elif found and _stands(name, found, value, record):
            found.doubt = "This is what is printed, but the QR code gives another value"
        else:
            record.fields[name] = Found(value, str(value), ["qr"])


def _stands(name: str, printed: Found, coded: Any, record: Record) -> bool:
    """Programs write wrong codes too. One only mends what the rules or OCR may have got wrong."""
    if name == "total" and (printed.confirmed_by or terms_of_total(record) is not None):
        return True
    if isinstance(coded, Decimal):
        if coded == 100 * printed.value:  # It is in cents.
            return True
        is_elsewhere = float(abs(coded)) in numbers_in(record.text)
    elif isinstance(coded, date):
        is_elsewhere = any(coded in readings_in(line) for line in record.text.splitlines())
    else:
        end = "".join(number_parts(coded)[-1:])
        is_elsewhere = len(end) > 2 and end in tax_ids.compact(record.text)
    is_read = name not in ("document_type", "currency")
    return is_read and printed.legibility == 1 and not (printed.doubt or is_elsewhere)


def _is_same(name: str, printed: Any, coded: Any, record: Record) -> bool:
    if isinstance(coded, Decimal):
        # Spain's and Colombia's codes give the total before withholding, and without suplidos.
        withheld, charges = abs(record.value("withholding") or 0), abs(record.adjustments)
        extras = (0, withheld, -charges, withheld - charges)
        return any(agree(abs(printed) + each, abs(coded)) for each in extras)
    if name == "invoice_number":
        is_whole = len(number_parts(printed)) >= len(number_parts(coded))
        is_equal = tax_ids.compact(printed) == tax_ids.compact(coded)
        return is_equal or (is_whole and is_same_number(printed, coded))
    return tax_ids.are_same(printed, coded) if name.endswith("tax_id") else printed == coded


def _query(text: str) -> dict[str, str]:
    # An RFC may hold an ampersand, which not every program escapes.
    query = re.sub(r"&(?:amp;)?(?!\w{1,9}=)", "%26", text.partition("?")[2])
    return {name.lower(): value for name, value in parse_qsl(query.replace("&amp;", "&"))}


def _amount(written: object) -> Decimal:
    if not re.fullmatch(r"-?0*\d{1,15}(?:\.\d{1,12})?", str(written)):
        raise ValueError
    return round(Decimal(str(written)), 2)


def _arca(text: str) -> Values:
    encoded = unquote(text.partition("p=")[2]).replace(" ", "+")
    data = json.loads(base64.urlsafe_b64decode(encoded + "=="))
    is_cuit = int(data["tipoDocRec"] or 0) == _ARCA_CUIT if "tipoDocRec" in data else False
    return {
        "document_type": _ARCA_TYPES.get(int(data["tipoCmp"])),
        "invoice_number": f"{int(data['ptoVta']):05}-{int(data['nroCmp']):08}",
        "date": date.fromisoformat(str(data["fecha"])[:10]),
        "tax_id": tax_ids.compact(str(data["cuit"])),
        "customer_tax_id": is_cuit and tax_ids.compact(str(data["nroDocRec"])),
        "total": _amount(data["importe"]),
        "currency": _ARCA_CURRENCIES.get(data["moneda"]),
    }


def _sat(text: str) -> Values:
    query = _query(text)
    return {"tax_id": query["re"], "customer_tax_id": query["rr"], "total": _amount(query["tt"])}


def _verifactu(text: str) -> Values:
    query = _query(text)
    return {
        "invoice_number": query["numserie"],
        "date": datetime.strptime(query["fecha"], "%d-%m-%Y").date(),
        "tax_id": query["nif"],
        "total": _amount(query["importe"]),
    }


def _ticketbai(text: str) -> Values:
    query = _query(text)
    _, tax_id, day, *_ = query["id"].split("-")
    return {
        "invoice_number": "-".join(filter(None, (query.get("s"), query["nf"]))),
        "date": datetime.strptime(day, "%d%m%y").date(),
        "tax_id": tax_id,
        "total": _amount(query["i"]),
    }


def _dian(text: str) -> Values:
    data = dict(re.findall(r"(\w+) ?[:=] ?(\S+)", text))
    return {
        "invoice_number": data["NumFac"],
        "date": date.fromisoformat(data["FecFac"][:10]),
        "tax_id": data["NitFac"],
        "customer_tax_id": data["DocAdq"],
        "total": _amount(data["ValTolFac"]),
    }


_READERS: dict[str, Callable[[str], Values]] = {
    r"(?:afip|arca)\.gob\.ar/.*[?&]p=": _arca,
    r"sat\.gob\.mx/.*\btt=|^\?re=": _sat,
    r"/ValidarQR\w*\?": _verifactu,
    r"[?&]id=TBAI-": _ticketbai,
    r"\bNumFac\b": _dian,
}
