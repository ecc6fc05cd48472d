"""Which amount is the total."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from deck.modules.field_extractor.invoice.amounts import Amount, amounts_in, decimal_mark
from deck.modules.field_extractor.invoice.currencies import CURRENCY
from deck.modules.field_extractor.invoice.dates import without_dates
from deck.modules.field_extractor.invoice.sheet import Found, Sheet

_ASIDE = re.compile(r"\([^()]*[a-z]{3}[^()]*\)")

_TOTAL = re.compile(
    r"t[o0]ta[l1i]\b|total|\bttl\b|amount (due|payable|paid)|balance due|a (pagar|abonar|payer)|"
    r"\bimporte\b|(invoice|net+) (amount|amt)|\b(due|payable|nett)\b|gesamt|\bsumme|betrag|"
    r"liquido|montant ttc"
)
_WITH_TAX = re.compile(r"\binc|\bcon (iva|imp)|\bwith\b|after|\bttc\b|\+ ?(iva|gst|vat|tax)")
_PART = re.compile(
    r"sub.?tot|sous.?tot|zwischen|\bexcl?|\bex\b|\bsin\b|\bht\b|\bbase\b|brut|"
    r"before (tax|gst|vat|round)|antes de (imp|iva)|\bneto\b(?! a )|netto|(?<!after )disc|"
    r"\bqty|quantit|cantidad(?! total)|\bunid|\bunit|\bpcs|\b(item|articulo)(?!s\))|linea|\bpage|"
    r"pagina|(?<!con )descuento|\bdto|saving|ahorr|point|punto|weight|peso\b|hours|horas|kwh|"
    r"consumo|retenc|irpf|suppl|previous|anterior|change|cambio|tender|entrega|\bincludes|"
    r"in total|\bdate\b|fecha|past due|deposit|anticipo|shipping|\bportes|\btip\b|propina"
)
_CLAUSE_END = re.compile(r".*(?:[,;] |\w{4}\. |\d |  )")
_ITEMS = re.compile(
    r"descrip|concepto|detalle|product|item|articulo|price|precio|qty|cant(\b|idad)"
)
_TAX = re.compile(r"\b(iva|i\.v\.a|igic|igv|gst|sst|vat|tva|mwst|tax|impuesto|cuota)")
_FINAL = re.compile(
    r"grand|\bround|payable|a (pagar|abonar|payer)|factura|invoice|\bttc\b|\bnett?\b|final|"
    r"general|liquido|total (amount |amt )?due|importe total|gesamtbetrag|rechnungsbetrag"
)
_ADJUSTMENT = re.compile(
    r"round|\brnd|redond|\badj|disc|descuento|\bdto|retenc|irpf|coupon|voucher"
)
_PAYMENT = re.compile(
    r"cash|tender|paid|payment|visa|master|card|credit|debit|efectivo|entrega|tarjeta|contado"
)
_CHANGE = re.compile(r"change|cambio|vuelt|devol|rendu")
_TAX_SUMMARY = re.compile(r"(gst|tax|vat) ?(summary|analysis)|desglose")


@dataclass(frozen=True)
class _Candidate:
    row: int
    amount: Amount
    label: str
    source: str


def total(sheet: Sheet) -> Found | None:
    mark = decimal_mark(sheet)
    rows = [without_dates(row.folded) for row in sheet.rows]
    amounts = [list(amounts_in(row, mark, sheet)) for row in rows]

    def values(pattern: re.Pattern[str]) -> set[float]:
        matching = (found for row, found in zip(rows, amounts, strict=True) if pattern.search(row))
        return {abs(each.value) for found in matching for each in found if each.is_money}

    payments, changes = values(_PAYMENT), values(_CHANGE) - {0}
    summary = next((index for index, row in enumerate(rows) if _TAX_SUMMARY.search(row)), len(rows))

    def equals_payment_minus_change(value: float) -> bool:
        return any(round(value + change, 2) in payments for change in changes)

    # Some tills print only a subtotal, which the payment and the change then confirm.
    labelled = list(_candidates(sheet, rows, amounts))
    candidates = [each for each in labelled if _is_total(each.label)] or [
        each for each in labelled if equals_payment_minus_change(each.amount.value)
    ]
    if not candidates:
        return None

    def score(candidate: _Candidate) -> float:
        value, label = candidate.amount.value, candidate.label
        return (
            2 * ("tal" in label)
            + 3 * bool(_FINAL.search(label))
            + 1 * bool(_WITH_TAX.search(label))
            + 4 * equals_payment_minus_change(value)
            + 1 * (value in payments and not changes)
            - 2 * (candidate.row > summary)
            - 5 * (not candidate.amount.is_money)
            - 2 * bool(_PAYMENT.search(label))
            - 6 * (abs(value) <= 0.05)
        )

    scores = [score(each) for each in candidates]
    highest = max(scores)
    best, *rivals = (each for each, n in zip(candidates, scores, strict=True) if n == highest)
    doubt = None
    for rival in rivals:
        if any(map(_ADJUSTMENT.search, rows[best.row + 1 : rival.row + 1][-4:])):
            best = rival
        elif rival.amount.value != best.amount.value:
            is_taxed = any(map(_TAX.search, rows[best.row + 1 : rival.row][-4:]))
            if not (is_taxed and rival.amount.value > best.amount.value):
                doubt = "Several amounts are called the total. This is the largest"
            best = max(best, rival, key=lambda each: abs(each.amount.value))
    best = _rounded(sheet, rows, amounts, best)
    if best.amount.is_ambiguous:
        doubt = (
            "The total's last three digits were read as thousands, but could be decimals. "
            "context.ambiente.locale settles it"
        )
    return Found(best.amount.value, best.source, doubt)


def _candidates(sheet: Sheet, rows: list[str], amounts: list[list[Amount]]) -> Iterator[_Candidate]:
    """Each amount that stands after a word for total, or under one."""
    for index, row in enumerate(rows):
        original, end = sheet.rows[index], 0
        asides = [range(*aside.span()) for aside in _ASIDE.finditer(row)]
        outside = [x for x in amounts[index] if not any(x.start in aside for aside in asides)]
        money = [each for each in outside if each.is_money]
        for run in _runs(row, money or outside):
            start, end = end, run[-1].end
            # Another column's words may share the row.
            words = re.sub(CURRENCY, lambda each: " " * len(each[0]), row[start : run[0].start])
            cells = [x for x in re.finditer(r"[^\t|]+", words) if re.search("[a-z]{2}", x[0])]
            if cells and (word := _TOTAL.search(label := cells[-1][0])):
                earlier = _CLAUSE_END.match(label, 0, word.start())
                label = label[earlier.end() :] if earlier else label
                source = original.text[start + cells[-1].end() - len(label) : end].strip()
                unit = re.match(rf" ?(?:{CURRENCY})", row[end:])
                source += original.text[end : end + unit.end()] if unit else ""
                if money or len(label.split()) <= 3:
                    yield _Candidate(index, max(run, key=lambda x: abs(x.value)), label, source)
        if index and money and not any(each.is_money for each in amounts[index - 1]):
            yield from _under_a_heading(sheet, index, money)


def _under_a_heading(sheet: Sheet, index: int, money: list[Amount]) -> Iterator[_Candidate]:
    row, above = sheet.rows[index], sheet.rows[index - 1]
    if not above.cells or _ITEMS.search(above.folded):
        return
    for amount in money:
        cell = row.cells[row.cell_at(amount.start)]
        if _has_words(cell[0]):
            continue
        label = sheet.heading(index, amount.start) if len(row.cells) >= len(money) else ""
        if amount is money[-1] and not label and not _has_words(row.folded):
            label = above.cells[-1][0]
            label = label if len(money) == 1 else label[max(0, label.rfind("total")) :]
        if _is_total(label) and label != "importe":
            yield _Candidate(index, amount, label, row.quote(cell))


def _has_words(text: str) -> bool:
    return bool(re.search("[a-z]{2}", re.sub(CURRENCY, "", text)))


def _runs(row: str, amounts: list[Amount]) -> list[list[Amount]]:
    """Amounts with no words between them."""
    runs: list[list[Amount]] = []
    for amount in amounts:
        if not runs or _has_words(row[runs[-1][-1].end : amount.start]):
            runs.append([])
        runs[-1].append(amount)
    return runs


def _is_total(label: str) -> bool:
    if not _TOTAL.search(label) or _PART.search(label):
        return False
    if not _TAX.search(label):
        return True
    # "Total with VAT" is the total, but "total VAT" and "VAT included in the total" are not.
    first = re.match(r"\W*(gst|vat|iva|tax)", label)
    return not first and bool(_WITH_TAX.search(label) or "invoice" in label)


def _rounded(
    sheet: Sheet, rows: list[str], amounts: list[list[Amount]], best: _Candidate
) -> _Candidate:
    """A till that rounds to the smallest coin prints the new total, often with no label."""
    near = range(best.row + 1, min(best.row + 5, len(rows)))
    start = next(
        (index for index in near if re.search(r"round|\brnd|redond|adj", rows[index])), None
    )
    for index in range(start, near.stop) if start else ():
        for amount in amounts[index]:
            is_near = 0.001 < abs(amount.value - best.amount.value) < 0.051
            if is_near and amount.value > 0.05 and round(amount.value * 100) % 5 == 0:
                return _Candidate(index, amount, best.label, sheet.rows[index].text)
    return best
