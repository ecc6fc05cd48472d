"""Knowing one invoice when it comes twice: as a copy, or both printed and as XML."""

import re
from collections import defaultdict

from deck.modules.field_extractor.invoice import tax_ids
from deck.modules.field_extractor.invoice.record import Record


def number_parts(number: str | None) -> tuple[str, ...]:
    """Its runs of letters and of digits, without leading zeros."""
    return tuple(re.findall(r"[^\W\d_]+|[1-9]\d*", (number or "").upper()))


def is_same_number(first: str, second: str) -> bool:
    """One may lack the series."""
    short, long = sorted(map(number_parts, (first, second)), key=len)
    is_end = bool(short) and long[-len(short) :] == short
    return is_end or tax_ids.compact(first) == tax_ids.compact(second)


class Seen:
    """Records by the last part of their number, so that few are compared."""

    def __init__(self) -> None:
        self._by_end: dict[str, list[Record]] = defaultdict(list)

    def add(self, record: Record) -> None:
        self._by_end[_end(record)].append(record)

    def twin_of(self, record: Record) -> Record | None:
        ends = (end, "") if (end := _end(record)) else tuple(self._by_end)
        return next((x for end in ends for x in self._by_end[end] if _are_same(x, record)), None)


def _end(record: Record) -> str:
    return "".join(number_parts(record.value("invoice_number"))[-1:])


def _are_same(first: Record, second: Record) -> bool:
    """Two invoices may well share a total and nothing else."""

    def shared(name: str) -> bool | None:
        values = first.value(name), second.value(name)
        if None in values:
            return None
        if name == "invoice_number":
            return is_same_number(*values)
        if name == "tax_id":
            return tax_ids.are_same(*map(tax_ids.compact, values))
        return bool(values[0] == values[1])

    # A credit note may have the number, the date and the total of the invoice that it cancels.
    is_credit = {x.value("document_type") == "credit_note" for x in (first, second)}
    number, total, issuer, day = map(shared, ("invoice_number", "total", "tax_id", "date"))
    if len(is_credit) > 1 or False in (number, total, issuer):
        return False
    # A print may show the day of its stamp, and not that of issue.
    if day is False:
        return bool(number and total and issuer and _is_coded(first, second))
    return bool(number or (total and _is_coded(first, second)))


def _is_coded(*records: Record) -> bool:
    return any({"xml", "qr"} & {*each.fields["total"].confirmed_by} for each in records)
