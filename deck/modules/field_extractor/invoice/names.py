"""Telling the name of a firm or a person from the other words on an invoice."""

import re
from dataclasses import dataclass
from functools import cached_property

from deck.modules.field_extractor.invoice.dates import readings_in
from deck.modules.field_extractor.invoice.record import Found
from deck.modules.field_extractor.invoice.sheet import Cell, Label, Sheet
from media.text.folding import fold_aligned

_FORMS = (
    r"s\.? ?a\.? ?(?:p\.? ?i\.?|b\.?|s\.?)?,? ?de ?c\.? ?v|s\.? ?de ?r\.? ?l\.?(?: ?de ?c\.? ?v)?|"
    r"s\.? ?l(?:\.? ?[ulp])?|s\.? ?a(?:\.? ?[usc]|\.?i\.?c(?:\.?[aif])*|\.?c\.?i(?:\.?[af])*)?|"
    r"s\.? ?r\.? ?l|s\.?a\.?r\.?l|s\.? ?coop|c\.b|s\.?c(?:\.?p)?|a\.c|s\.h|s\.?p\.?a|e\.?i\.?r\.?l|"
    r"(?:(?:pty|pte|pvt)\.? )?(?:ltda?|limited|limitada)|inc|incorporated|p?l\.?l\.?[cp]|plc|"
    r"corp(?:oration)?|co|gmbh|ag|b\.?v|n\.v|sdn[. ]*bhd|s/b|bhd|berhad|"
    r"sociedad (?:anonima|limitada)"
)
_LEGAL_FORM = re.compile(
    rf"(?<=[a-z0-9).][ ,])(?: ?(?:{_FORMS})\b\.?,?)+"
    r"(?= *(?:$|[,.(:·•|-]|[cn]\.?i\.?[ft]|r\.?f\.?c|cuit|inscrit|regist|con |is |invoice))"
)
_END = re.compile(r" [-·•|] | ?[·•|] ?| \(|, (?=.*\d)")
_LEADING_CODE = re.compile(r"[(\[]?\d{3,}[)\]]? ?-? ?(?=[a-z])")
_CONNECTOR = re.compile(r"\b(?:de|del|y|e|el|la|las|los|and|of|the|s|sa)\.?$|[&,]$")
_NEVER_FIRST = {
    *("tax", "subtotal", "balance", "own_number"),
    *("address", "contact", "remark", "invoice", "credit_note", "debit_note", "receipt", "date"),
    *(
        "tax_id",
        "copy",
        "estimate",
        "third_party",
        "registry",
        "due",
        "uuid",
        "ship_to",
        "customer",
    ),
}
_DIGIT_IN_WORD = re.compile(r"(?<!\d)[01][a-z]{3}|[A-Za-z][01][A-Za-z]")
_MOST_WORDS = 12


@dataclass(frozen=True, eq=False)
class Name:
    cell: Cell
    text: str
    has_legal_form: bool
    label: Label | None = None

    @cached_property
    def key(self) -> str:
        """The same for two ways of writing one name."""
        return re.sub(r"[^a-z0-9]", "", _LEGAL_FORM.sub("", fold_aligned(self.text)))

    def is_akin(self, other: "Name") -> bool:
        """One is the other, or its short form in a logo."""
        return self.key in other.key or other.key in self.key

    def found(self, doubt: str | None = None) -> Found:
        if self.cell.legibility < 1 and _DIGIT_IN_WORD.search(self.text):
            doubt = doubt or "A letter may have been read as a digit"
        return Found(self.text, self.text, doubt=doubt, legibility=self.cell.legibility)


def has_legal_form(text: str) -> bool:
    return bool(_LEGAL_FORM.search(fold_aligned(text)))


def legal_name(sheet: Sheet, name: Name, other: Name | None) -> Name:
    """A logo may give only some words of the name, which small print has in full."""
    if name.has_legal_form:
        return name
    words = re.escape(fold_aligned(name.text))
    for cell in sheet.cells:
        start = re.search(rf"(?<![\w@.]){words}\b", cell.folded)
        full = start and _first_line(cell.part(start.start()), is_labelled=False)
        if full and full.has_legal_form and not (other and other.is_akin(full)):
            return full
    return name if name.label else under_trade_name(sheet, name)


def under_trade_name(sheet: Sheet, name: Name) -> Name:
    """A shop's name may head that of its owner, a firm or a person with a tax number under it."""
    below = [*sheet.column(name.cell, 2)]
    owner = name_in(sheet, below[0]) if below and below[0].text not in name.text else None
    if not owner or name.has_legal_form or owner.cell.labels:
        return name
    has_tax_id = any("tax_id" in each.roles for each in below)
    shares_words = set(name.cell.unknown_words) & set(owner.cell.unknown_words)
    return owner if has_tax_id + owner.has_legal_form + bool(shares_words) > 1 else name


def name_in(sheet: Sheet, cell: Cell, is_labelled: bool = False) -> Name | None:
    """The name that starts a cell, with the lines that it wraps over."""
    if is_labelled and (code := _LEADING_CODE.match(cell.folded)):
        cell = cell.part(code.end())
    # A label may be level with the middle of its value.
    for above in sheet.above(cell, 0.6)[:1] if is_labelled else ():
        first = _first_line(above, is_labelled=False)
        if first and abs(above.left - cell.left) < cell.height and _continues(sheet, first, cell):
            cell = above
    name, text = _first_line(cell, is_labelled), cell.text.strip()
    for below in _next_lines(sheet, cell) if name and name.text == text.rstrip(",") else ():
        if not (name and _continues(sheet, name, below)):
            break
        text = f"{text} {below.text}"
        name = Name(name.cell, text, has_legal_form(text))
    return name


def firm_of(sheet: Sheet, name: Name) -> Name:
    """An address may start with a contact, over the firm that they work for."""
    for below in () if name.has_legal_form else sheet.column(name.cell, 1):
        firm = _first_line(below, is_labelled=False)
        if firm and firm.has_legal_form and abs(below.left - name.cell.left) < below.height:
            return firm
    return name


def _next_lines(sheet: Sheet, cell: Cell) -> list[Cell]:
    """A name that shares its line with its label may have its legal form under the label."""
    whole = max(sheet.rows[cell.row], key=cell.overlap)
    for below in sheet.below(whole, 1):
        if below.overlap(cell) <= 0 and has_legal_form(f"name {below.text}"):
            return [below]
    return list(sheet.column(cell, 2))


def _first_line(cell: Cell, is_labelled: bool) -> Name | None:
    end = next((x.start for x in cell.phrases if x.roles & {"tax_id", "registry"}), len(cell.text))
    if cut := _END.search(cell.folded):
        end = min(end, cut.start())
    form = _LEGAL_FORM.search(cell.folded.partition(":")[0])
    if form and form.start() <= end + 2 + 20 * cell.folded.startswith(" (", end):
        part = cell.part(0, form.end())
    else:
        form, part = None, cell.part(0, min([end, *(x.start for x in cell.labels if x.has_colon)]))
    text, words = part.text.strip(" *-=#,©"), part.text.split()
    is_junk = re.search(r"[:@]|www\.|\S{30}|^[Cc]/|^\(", text) or len(words) > _MOST_WORDS
    if is_junk or sum(map(str.isalpha, text)) < 3:
        return None
    is_prose = 3 * sum(x.islower() and not _CONNECTOR.fullmatch(x) for x in words) >= len(words)
    first = next((x.roles for x in part.phrases if x.start == 0), frozenset[str]())
    if form:
        is_name = not (is_prose and len(words) > 4) and not first & {"invoice", "remark"}
    elif first & _NEVER_FIRST:
        is_name = False
    elif is_labelled:
        is_address = re.search(r"^\d+ |\d{4}", text) or (
            "address" in part.roles and re.search(r"\d", text)
        )
        is_label = any(x.start == 0 and x.end >= len(text) - 2 for x in part.labels)
        is_name = not (is_address or is_label or (is_prose and len(words) > 4))
    else:
        most_digits = 2 if cell.row < 2 and "address" not in part.roles else 0
        is_name = (
            bool(part.unknown_words)
            and not (
                sum(map(str.isdigit, text)) > most_digits
                or is_prose
                # A letter starts with its town and its date.
                or (cell.text[len(part.text) :].startswith(",") and readings_in(cell.text))
                or part.roles & {"remark", "invoice"}
            )
        )
    return Name(part, text, bool(form)) if is_name else None


def _continues(sheet: Sheet, name: Name, below: Cell) -> bool:
    cell, folded = name.cell, fold_aligned(name.text)
    if re.search(r"[\d:@]", below.text) or not 0.8 < below.height / cell.height < 1.25:
        return False
    both = f"{folded} {below.folded}"
    form = _LEGAL_FORM.search(both)
    if form and form.end() > len(folded) + 1 and form.start() <= len(folded) + 1:
        return True
    if name.has_legal_form:
        return False
    if _CONNECTOR.search(folded):
        return True
    # Under a logo, the legal name says the same again.
    is_repeat = bool(set(cell.unknown_words) & set(below.unknown_words))
    is_same_case = name.text.isupper() == below.text.isupper()
    if (
        form
        and not is_repeat
        and is_same_case
        and len(both[len(folded) : form.start()].split()) == 1
    ):
        return True
    # A value that wraps beside its label has nothing to the left of its second line.
    own = [each for each in sheet.rows[cell.row] if each.left < cell.left - cell.height]
    is_beside = own and own[-1].labels and own[-1].labels[0].has_colon
    is_alone = own and all(x.overlap(own[-1]) <= 0 for x in sheet.rows[below.row])
    least = 15 if own and "name" in own[-1].roles else 22
    is_long = len(name.text) > least and abs(below.left - cell.left) < cell.height
    return bool(
        is_beside and is_alone and is_long and is_same_case and "address" not in below.roles
    )
