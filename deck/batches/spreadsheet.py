"""A batch of FIELD_EXTRACTOR results as one table, with a row for each invoice."""

import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any

import xlsxwriter

from contract.errors import BadInput
from contract.modules.field_extractor import ESSENTIAL_FIELDS, INVOICE_FIELDS
from deck.formats import about_values
from deck.modules.field_extractor.invoice.tax_ids import are_same
from deck.modules.field_extractor.invoice.twins import is_same_number, number_parts
from deck.modules.output_adapter.formats import as_csv
from media.text.folding import fold

Json = Mapping[str, Any]
Row = dict[str, Any]

_MONEY = ("subtotal", "tax", "withholding", "total", "signed_total", "unit_price", "amount")
_WIDEST = 320  # Pixels.


def rows_of(items: Iterable[Json]) -> list[Row]:
    """An item with no result has a row too, so that no file goes missing unnoticed."""
    rows = [row for item in items for row in _rows(item)]
    _mark_repeats(rows)
    names = dict.fromkeys(name for row in rows for name in row if name != "check")
    return [{name: row.get(name) for name in [*names, "check"]} for row in rows]


def to_csv(rows: list[Row]) -> bytes:
    """Excel reads UTF-8 only after a byte order mark."""
    return as_csv(_without_lines(rows), ",").encode("utf-8-sig")


def to_xlsx(rows: list[Row]) -> bytes:
    lines = [
        {"file": row["file"], "invoice_number": row.get("invoice_number")} | line
        for row in rows
        if "signed_total" in row
        for line in row["lines"] or []
    ]
    written = io.BytesIO()
    with xlsxwriter.Workbook(written, {"in_memory": True}) as book:
        _write_sheet(book, "Invoices", _without_lines(rows))
        if lines:
            _write_sheet(book, "Lines", lines)
    return written.getvalue()


def _without_lines(rows: list[Row]) -> list[Row]:
    return [
        {name: value for name, value in row.items() if name != "lines" or "signed_total" not in row}
        for row in rows
    ]


def _rows(item: Json) -> Iterator[Row]:
    file, data = item["name"] or str(item["item_index"]), item["data"]
    if data is None:
        yield {"file": file, "check": f"Not read: {item['error_message'] or item['status']}"}
        return
    if "fields" not in data:
        raise BadInput("Only FIELD_EXTRACTOR's results can be written as csv or xlsx")
    warnings = about_values(item["warnings"])
    if "invoices" not in data:
        values = {
            f"field_{name}" if name in ("file", "check", "signed_total") else name: each["value"]
            for name, each in data["fields"].items()
        }
        yield {"file": file, **values, "check": "; ".join(each["message"] for each in warnings)}
        return
    general = [
        each["message"]
        for each in warnings
        if not each["code"].startswith(("AMBIGUOUS_", "SEVERAL_INVOICES"))
    ]
    for invoice in data["invoices"]:
        yield {"file": file, **_invoice_row(invoice, general)}


def _invoice_row(invoice: Json, general: list[str]) -> Row:
    fields = invoice["fields"]
    values = {name: fields[name]["value"] for name in INVOICE_FIELDS}
    total = values["total"]
    kind = fields["document_type"]
    is_credit = total and kind["value"] == "credit_note"
    doubts = [f"{name}: {each['warning']}" for name, each in fields.items() if "warning" in each]
    missing = [f"{name}: not found" for name in ESSENTIAL_FIELDS if values[name] is None]
    signed = -abs(total) if is_credit else total
    if kind["value"] in ("estimate", "other") or (is_credit and total > 0 and "warning" in kind):
        signed = None
        doubts.append("signed_total: left empty, because of its document_type")
    return {
        "attachment": invoice.get("attachment"),
        "page": next(iter(invoice["pages"]), None),
        **values,
        "signed_total": signed,
        "confirmed": ", ".join(name for name, each in fields.items() if each["confirmed_by"]),
        "check": "; ".join(doubts + missing + general),
    }


def _mark_repeats(rows: list[Row]) -> None:
    """A folder often holds one invoice twice, as PDF and as XML. It must be summed once."""
    firsts: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in (row for row in rows if row.get("signed_total") and row["invoice_number"]):
        key = number_parts(row["invoice_number"])[-1:], row["signed_total"]
        first = next((each for each in firsts[key] if _is_repeat(row, each)), None)
        if first:
            note = f"The same as an invoice in {first['file']}, so signed_total is left empty"
            row.update(
                signed_total=None, lines=None, check="; ".join(filter(None, [note, row["check"]]))
            )
        else:
            firsts[key].append(row)


def _is_repeat(row: Row, first: Row) -> bool:
    """Numbers may start again each year."""
    years = {each["date"][:4] for each in (row, first) if each["date"]}
    ids, names = (row["tax_id"], first["tax_id"]), (row["issuer"], first["issuer"])
    is_same_issuer = are_same(*ids) if all(ids) else all(names) and len({*map(fold, names)}) == 1
    return (
        len(years) < 2
        and is_same_issuer
        and is_same_number(row["invoice_number"], first["invoice_number"])
    )


def _write_sheet(book: xlsxwriter.Workbook, title: str, rows: list[Row]) -> None:
    """Each cell is written by its type, since `write` would take a text for a formula or a link."""
    sheet, names = book.add_worksheet(title), list(rows[0])
    bold, money = book.add_format({"bold": True}), book.add_format({"num_format": "#,##0.00"})
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    for column, name in enumerate(names):
        sheet.write_string(0, column, name, bold)
        for at, value in enumerate((row[name] for row in rows), 1):
            if isinstance(value, bool):
                sheet.write_boolean(at, column, value)
            elif isinstance(value, int | float):
                sheet.write_number(at, column, value, money if name in _MONEY else None)
            elif name.endswith("date") and (when := _date(value)):
                sheet.write_datetime(at, column, when, day)
            elif value:
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                sheet.write_string(at, column, text)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(rows), len(names) - 1)
    sheet.autofit(_WIDEST)


def _date(value: object) -> date | None:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        return None
