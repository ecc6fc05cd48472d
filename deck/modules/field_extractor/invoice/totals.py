"""The subtotal, tax, withholding and total: the labelled amounts that add up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate, combinations, pairwise, product

from deck.modules.field_extractor.invoice.amounts import Amounts, agree
from deck.modules.field_extractor.invoice.entries import Entry
from deck.modules.field_extractor.invoice.record import Found, Record

# The search doubles with each term, so it takes only those nearest the end.
_MOST_TERMS = 11
_MOST_BASES = 6
_MOST_TOTALS = 12
_MOST_UNLABELLED = 40
_SIGNS = {"tax": 1, "charge": 1, "withholding": -1, "discount": -1}

Terms = tuple[Entry, ...]


@dataclass(frozen=True)
class _Sum:
    """Amounts that add up to a total."""

    bases: Terms
    terms: Terms
    is_exact: bool = True

    def of(self, kind: str) -> Terms:
        return tuple(each for each in self.terms if each.kind == kind)


def with_sum_of_lines(entries: list[Entry], added: Decimal) -> list[Entry]:
    """The sum of the lines is the subtotal, whatever its label, and the total if it comes last."""
    kinds = {each.kind for each in entries}
    if not (added or kinds & {"subtotal", "base", "total"}):
        added = _first_sum(entries)
    same = [each for each in entries if added and each.amount.value == added and each.label]
    unnamed = [each for each in same if each.kind in (None, "charge")]
    named: dict[Entry, str] = {}
    if unnamed and not any(each.kind in ("subtotal", "base") for each in same):
        named[unnamed[0]] = "total" if unnamed[0].has("total") else "subtotal"
    if unnamed and unnamed[-1] is entries[-1] and not kinds & {"total", "tax"}:
        named[unnamed[-1]] = "total"
    return [replace(each, kind=named[each]) if each in named else each for each in entries]


def _first_sum(entries: list[Entry]) -> Decimal:
    """With no table: an amount that is the sum of those that end the rows just above it."""
    values = [*{each.row: each.amount.value for each in entries}.values()][-_MOST_UNLABELLED:]
    sums = (x for at, x in enumerate(values) if x in [*accumulate(values[:at][::-1])][1:])
    return next(filter(None, sums), Decimal(0))


def totals(entries: list[Entry], amounts: Amounts) -> Record:
    entries = _with_rounded_total(entries)
    sums = _sums(_terms(entries))
    bases = list(_bases(entries))
    candidates = [each for each in entries if each.kind == "total"]
    candidates = candidates[:2] + candidates[2:][-_MOST_TOTALS:]
    candidates = _before_payments(candidates, entries, bases, sums) or [
        each for each in entries if each.kind == "subtotal" and _is_paid(each, entries)
    ]
    if not any(way.terms for each in candidates for way in _ways(each, bases, sums)):
        candidates += _unnamed_totals(entries, bases, sums)
    ways = {each: list(_ways(each, bases, sums)) for each in candidates}

    def score(total: Entry) -> float:
        rank = _rank(total) + 4 * _is_paid(total, entries)
        if _adds_up_sections(total, candidates):
            return 20
        best = max(map(_strength, ways[total]), default=None)
        return rank if best is None else 10 + best + rank / 20 if best else rank + 1

    total = max(candidates, key=lambda each: (score(each), each.size), default=None)
    way = max(ways[total], key=_preference, default=None) if total else None
    if not (way and way.of("tax")) and (repair := _by_rate(entries, total, amounts)):
        total, way = repair
    record = _record(entries, total, way, amounts.rates)
    if total and (found := record.fields["total"]):
        if _is_paid(total, entries) or _adds_up_sections(total, candidates):
            found.confirm("arithmetic")
        explained = {total.size, *(x.size for x in (way.bases if way else ()))}
        rivals = [
            each
            for each in candidates
            if each.size not in explained
            and not ways[each]
            and _rank(each) >= _rank(total)
            and (
                each.size > total.size or not (found.confirmed_by or (way and each.row < total.row))
            )
        ]
        if rivals:
            found.doubt = "Several amounts are called the total. This is the likeliest"
        elif total.amount.is_ambiguous:
            found.doubt = (
                "The total's last three digits were read as thousands, but could be decimals. "
                "context.ambiente.locale settles it"
            )
    return record


def _unnamed_totals(
    entries: list[Entry], bases: list[Terms], sums: dict[Decimal, Terms]
) -> list[Entry]:
    """The last amount that a subtotal and its tax lead to, though it is not called the total."""
    for each in entries[::-1][:_MOST_TOTALS]:
        ways = _ways(each, bases, sums) if each.kind in (None, "subtotal", "base") else ()
        taxed = (x for x in ways if x.of("tax") or x.of("withholding"))
        if any(x.bases[-1].row < each.row and abs(_net(x.terms)) < each.size / 3 for x in taxed):
            return [each]
    return []


def _rank(total: Entry) -> int:
    return (
        2 * total.has("total")
        + 2 * total.has("final", "invoice", "included", "rounding")
        - bool(total.label and total.label.unknown_words)
        - 4 * (not total.amount.is_money)
        - 6 * (not total.size)
    )


def _strength(way: _Sum) -> float:
    """A total that more of the document's amounts lead to is more likely the last one."""
    if not way.terms:
        return 0
    return len(way.terms) + way.is_exact / 2


def _preference(way: _Sum) -> tuple[object, ...]:
    """The subtotal is the taxable base, where one is printed."""
    kind = ("total", "subtotal", "base").index(way.bases[0].kind or "total")
    taxes = sum(each.size for each in way.of("tax"))
    known = all(each.label for each in way.terms)
    return bool(taxes), kind > 0, known, taxes, kind, way.is_exact, -len(way.terms), -len(way.bases)


def _with_rounded_total(entries: list[Entry]) -> list[Entry]:
    """A till that rounds to the smallest coin prints the new total, often with no label."""
    changed = list(entries)
    for at, (rounding, after) in enumerate(pairwise(entries), 1):
        if rounding.kind == "rounding" and after.kind in (None, "rounding") and after.size > 1:
            changed[at] = replace(after, kind="total", label=rounding.label)
            before = changed[max(0, at - 2)]
            if before.kind == "total" and abs(before.size - after.size) == rounding.size > 0:
                changed[at - 2] = replace(before, kind="other")
    return changed


def _terms(entries: list[Entry]) -> list[list[Entry]]:
    """For each amount that may lie between the subtotal and the total, what it may be."""
    bases = [each.row for each in entries if each.kind in ("base", "subtotal")]
    last = max((each.row for each in entries if each.kind == "total"), default=0)
    terms: list[list[Entry]] = []
    for before, each in zip([None, *entries], entries, strict=False):
        if not each.size:
            continue
        if (
            each.kind == "tax"
            and before
            and (before.kind == "withholding" or each.amount.value < 0)
        ):
            terms.append([each, replace(each, kind="withholding")])
        elif each.kind == "rounding":
            terms.append([replace(each, kind="charge"), replace(each, kind="discount")])
        elif each.kind in _SIGNS:
            terms.append([each])
        elif each.kind is None and bases and bases[0] <= each.row <= last and each.amount.value > 0:
            terms.append([replace(each, kind="charge", label=None)])
    terms.sort(key=lambda kinds: kinds[0].label is not None)
    return terms[-_MOST_TERMS:]


def _sums(terms: list[list[Entry]]) -> dict[Decimal, Terms]:
    """Every sum that some of the terms make, with the terms that make it best."""

    def merit(chosen: Terms) -> tuple[Decimal | int, int]:
        taxes = {each.size for each in chosen if each.kind == "tax"}
        cancelled = {each.size for each in chosen if _SIGNS[each.kind or ""] < 0}
        return sum(taxes - cancelled), -len(chosen)

    sums: dict[Decimal, Terms] = {Decimal(0): ()}
    for kinds in terms:
        for so_far, chosen in list(sums.items()):
            for term in kinds:
                key, longer = so_far + _SIGNS[term.kind or ""] * term.size, (*chosen, term)
                if key not in sums or merit(longer) > merit(sums[key]):
                    sums[key] = longer
    return sums


def _bases(entries: list[Entry]) -> Iterator[Terms]:
    """Each amount that may be the subtotal, and the sums of the bases of several rates."""
    for kind in ("base", "subtotal", "total"):
        own = [each for each in entries if each.kind == kind and each.size][-_MOST_BASES:]
        for count in range(1, 2 if kind == "total" else len(own) + 1):
            yield from combinations(own, count)
    # An invoice for one thing may print its amount with no word for a subtotal.
    last_tax = max((each.row for each in entries if each.kind == "tax"), default=0)
    for each in [x for x in entries if x.kind is None and x.row < last_tax][-2:]:
        yield (replace(each, kind="total"),)


def _ways(total: Entry, bases: list[Terms], sums: dict[Decimal, Terms]) -> Iterator[_Sum]:
    for base in bases:
        start = sum((each.size for each in base), Decimal(0))
        is_total = base[0].kind == "total"
        if is_total and base[0].row >= total.row:
            continue
        for slack in map(Decimal, ("0", "0.01", "-0.01", "0.02", "-0.02", "1", "-1")):
            terms = sums.get(total.size - start + slack)
            if terms is None or (is_total and not terms):
                continue
            if agree(total.size, start + _net(terms)) and (terms or not slack):
                yield _Sum(base, terms, not slack)


def _net(terms: Sequence[Entry]) -> Decimal:
    return sum((_SIGNS[each.kind or ""] * each.size for each in terms), Decimal(0))


def _before_payments(
    candidates: list[Entry], entries: list[Entry], bases: list[Terms], sums: dict[Decimal, Terms]
) -> list[Entry]:
    """What is left to pay, after a deposit or with an earlier debt, is not the total."""
    paid = [each for each in entries if each.kind == "paid" and each.size][-_MOST_TERMS:]
    deposits = [each.size for each in paid] + [sum((each.size for each in paid), Decimal(0))]
    deposits += [-each.size for each in entries if each.kind == "previous"][:1]
    sizes, kept = {each.size for each in candidates}, []
    for each in candidates:
        wholes = [each.size + deposit for deposit in deposits if deposit]
        if sizes.intersection(wholes):
            continue
        options = [replace(each, amount=replace(each.amount, value=x)) for x in wholes]
        adding_up = (x for x in [each, *options] if any(_ways(x, bases, sums)))
        kept.append(next(adding_up, each))
    return kept


def _adds_up_sections(total: Entry, candidates: list[Entry]) -> bool:
    """Whether it is the sum of earlier totals: of goods and of services, say."""
    if total.has("balance"):
        return False
    earlier = {x.amount.value for x in candidates if x.row < total.row and x.has("total")} - {0}
    sums = (sum(parts) for count in (2, 3) for parts in combinations(earlier, count))
    return total.amount.value not in earlier and total.amount.value in sums


def _is_paid(total: Entry, entries: list[Entry]) -> bool:
    """Whether it is what was handed over, less the change."""
    changes = {each.size for each in entries if each.kind == "change"} - {0}
    return any(each.kind == "paid" and each.size - total.size in changes for each in entries)


def _by_rate(
    entries: list[Entry], total: Entry | None, amounts: Amounts
) -> tuple[Entry, _Sum] | None:
    """Where labels fail: a base, that base at a printed rate, and the sum of the two."""
    if not any(each.has("tax") for each in entries):
        return None
    last = [each for each in entries if each.size][-_MOST_UNLABELLED:]
    by_size = {each.size: each for each in last}
    taxes = [each for each in last if each.kind not in ("charge", "discount", "withholding")]
    wholes = [total] if total else sorted(last, key=lambda each: -each.size)
    for whole, tax in product(wholes, taxes):
        base = by_size.get(whole.size - tax.size)
        if base and any(agree(tax.size, round(base.size * x / 100, 2)) for x in amounts.rates):
            return whole, _Sum((replace(base, kind="base"),), (replace(tax, kind="tax"),))
    return None


def _record(
    entries: list[Entry], total: Entry | None, way: _Sum | None, rates: set[Decimal]
) -> Record:
    record = Record()
    sign = -1 if total and total.amount.value < 0 else 1
    chosen = {kind: way.of(kind) if way else () for kind in ("tax", "withholding")}
    for kind, terms in chosen.items():
        record.add(**{kind: _added(terms or _likeliest(entries, kind), sign)})
    if record.value("withholding") == 0:
        del record.fields["withholding"]
    bases = way.bases if way and (way.bases[0].kind != "total" or chosen["tax"]) else ()
    bases = bases or _likeliest(entries, "base") or _likeliest(entries, "subtotal")[-1:]
    record.add(subtotal=_added(bases, sign), total=total.found() if total else None)
    if way:
        inside = _inside_base(way, rates) if bases == way.bases else ()
        record.adjustments = sign * (_net(way.of("charge") + way.of("discount")) - _net(inside))
        if inside:
            record.add(subtotal=_added(bases + inside, sign))
    if total and not chosen["tax"] and (tax := record.fields.get("tax")):
        shares = (round(total.size * rate / (100 + rate), 2) for rate in rates)
        if any(
            abs(abs(tax.value) - share) <= max(Decimal("0.02"), share / 1000) for share in shares
        ):
            tax.confirm("arithmetic")
        record.prices_include_tax = bool(tax.confirmed_by) or any(
            x.has("included") for x in entries
        )
    return record


def _inside_base(way: _Sum, rates: set[Decimal]) -> Terms:
    """The discounts and shipping that turn the printed subtotal into the amount before tax."""
    base, tax = (sum(x.size for x in terms) for terms in (way.bases, way.of("tax")))
    is_taxed = any(agree(Decimal(tax), round(base * rate / 100, 2)) for rate in rates)
    if way.bases[0].kind == "base" and is_taxed:
        return ()
    return tuple(x for x in way.of("discount") + way.of("charge") if x.has("discount", "shipping"))


def _likeliest(entries: list[Entry], kind: str) -> Terms:
    """With no sum to go by: the amount called their total, or else one for each label."""
    own = [each for each in entries if each.kind == kind and each.amount.is_money]
    if totalled := [each for each in own if each.has("total") and each.size]:
        return (totalled[-1],)
    by_label = {(each.row, each.label and each.label.text): each for each in own}
    by_size = {each.size: each for each in by_label.values()}
    return tuple(each for each in by_size.values() if each.size) or tuple(own[:1])


def _added(terms: Terms, sign: int) -> Found | None:
    if not terms:
        return None
    parts = [each.found() for each in terms]
    return Found(
        sign * sum(-each.size if each.kind == "discount" else each.size for each in terms),
        "\n".join(each.source or "" for each in parts),
        legibility=min(each.legibility for each in parts),
    )
