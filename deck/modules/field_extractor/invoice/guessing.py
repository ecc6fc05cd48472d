"""Which name is the issuer's and which the customer's, where no heading says."""

import re
from collections.abc import Collection
from itertools import chain

from deck.modules.field_extractor.invoice.names import Name, legal_name
from deck.modules.field_extractor.invoice.owners import TaxId, distance
from deck.modules.field_extractor.invoice.sheet import HEAD_ROWS, Cell, Sheet

UNNAMED = "Nothing says plainly who the {} is. This is the likeliest name"
MARGIN = 2
"""A name is in doubt unless its score is this far ahead."""
_BLOCK_LINES = 6
_HONORIFIC = re.compile(r"(?:mrs?|ms|miss|dr|dna|dona?)\.? ")
_NOT_AN_ADDRESS = {"date", "due", "invoice", "total", "other", "contact", "tax_id"}
_AMOUNTS = {"total", "subtotal", "quantity"}


def issuer_score(sheet: Sheet, name: Name, names: list[Name], ids: list[TaxId]) -> float:
    """How much speaks for its being the issuer's."""
    cell = name.cell
    block, row = [*sheet.column(cell, _BLOCK_LINES)], sheet.rows[cell.row]
    own_line = [x for x in row if x.overlap(cell) > 0]
    is_in_head = cell.row < HEAD_ROWS and cell.page == sheet.cells[0].page
    highest = [x for x in names if x.cell.y - names[0].cell.y < cell.height]
    highest = [x for x in highest if x.cell.row < HEAD_ROWS]
    is_leftmost = name is min(highest, key=lambda x: x.cell.left, default=None)
    has_tax_id = any(x.cell in own_line + block[:4] for x in ids)
    first_labelled = next((x for x in names if x.label and x.label.has("name")), None)
    akin = [x for x in names if x.cell.row != cell.row and x.is_akin(name)]
    is_in_logo_or_foot = any(x is names[0] or x.cell.row > HEAD_ROWS for x in akin)

    # Only the issuer prints its entry in the register of companies.
    registered = [x.cell for x in sheet.labels("registry")]
    headed = [x for x in sheet.below(cell) if x.labels and x.labels[0].start == 0]
    is_by_register = any(x in registered for x in row + headed)
    is_in_register = name.has_legal_form and any(x in registered for x in own_line)
    address = [x.folded for x in block[:2] if len(x.text) > 8]
    has_registered_address = any(line in x.folded for line in address for x in registered)
    domains = re.findall(r"(?:@|www\.)([a-z0-9-]{4,40})\.", sheet.folded)
    has_domain = any(x.replace("-", "") in name.key or name.key in x for x in domains)
    is_payee = any(x.label and x.label.has("payee") for x in [name, *akin])
    return (
        9 * (name is first_labelled and is_in_head)
        + 5 * is_by_register
        + 4 * is_in_register
        + 4 * is_payee
        # A letterhead may show only a brand, but these two agree on the firm behind it.
        + 4 * (is_payee and (is_by_register or is_in_register))
        + 3 * (name.has_legal_form or has_tax_id)
        + 3 * (name in highest and is_in_head)
        + 3 * has_registered_address
        + 3 * has_domain
        + 2 * (is_in_head and cell.height > 1.25 * sheet.line_height)
        + 2 * (name.has_legal_form and is_in_logo_or_foot)
        + is_leftmost
        + any("contact" in x.roles or "@" in x.text for x in block)
        + any(distance(cell, x.cell) < 6 for x in ids)
        + any(re.search(r"\d", x.text) for x in block[:2])
        - 2 * (not is_in_head)
        - 6 * any("attention" in x.roles for x in block[:1])
        - 3 * _is_inside_block(sheet, name, names)
    )


def is_backed(sheet: Sheet, name: Name, names: list[Name], ids: list[TaxId]) -> bool:
    """Whether more than its place says that it is a party's whole name."""
    if name.label or legal_name(sheet, name, None).has_legal_form:
        return True
    if any(name.key in x.key and name.key != x.key and not x.cell.roles for x in names):
        return False
    has_address = any(re.search(r"[\d@]", x.text) for x in sheet.column(name.cell, 3))
    return has_address or any(distance(name.cell, x.cell) < 6 for x in ids)


def likeliest_issuer(
    scores: dict[Name, float], is_only_party: bool
) -> tuple[Name | None, str | None]:
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or scores[best] < 1:
        return None, None
    # A logo may give a short form of the legal name.
    formal = (x for x in scores if x.has_legal_form and x.is_akin(best))
    fuller = (x for x in scores if best.key in x.key and 0 < x.cell.row - best.cell.row <= 2)
    chosen = best if best.has_legal_form or best.label else next(chain(formal, fuller), best)
    rivals = [x for x in scores if not x.is_akin(best)]
    margin = scores[best] - max((scores[x] for x in rivals), default=0)
    is_outranked = (
        not (chosen.has_legal_form or chosen.label)
        and is_only_party
        and any(x.has_legal_form and scores[x] > 2 for x in rivals)
    )
    is_sure = (
        margin >= MARGIN and not is_outranked and (scores[best] >= 4.5 or chosen.has_legal_form)
    )
    return chosen, None if is_sure else UNNAMED.format("issuer")


def addressee(
    sheet: Sheet, issuer: Name, names: list[Name], ids: list[TaxId], item_rows: Collection[int]
) -> tuple[Name | None, str | None]:
    """With no heading, the customer is the other name that starts an address."""
    end = next((x.row for x in sheet.cells if x.roles & _AMOUNTS and x.row > 5), len(sheet.rows))
    end = min(item_rows, default=end)
    own_block, cell = set[int](), issuer.cell
    while len(own_block) < _BLOCK_LINES and (below := sheet.below(cell, 1)):
        own_block.add((cell := below[0]).row)
        if "tax_id" in cell.roles and len(own_block) > 2:
            break

    def evidence(name: Name) -> float:
        block = [*sheet.column(name.cell, 3)]
        return (
            2 * name.has_legal_form
            + 2 * bool(_HONORIFIC.match(name.cell.folded))
            + 3 * bool(name.label and name.label.has("name"))
            + 1 * any(0 < distance(name.cell, x.cell) < 8 for x in ids)
            + sum(map(_may_be_address, block))
            - 3 * _is_inside_block(sheet, name, names)
        )

    def heads_issuer(name: Name) -> bool:
        block = sheet.column(name.cell, 3)
        is_over = any(x.row == issuer.cell.row and x.overlap(issuer.cell) > 0 for x in block)
        return is_over and not name.has_legal_form

    others = [
        name
        for name in names
        if not name.is_akin(issuer)
        and name.cell.row < end
        and (
            name.label
            or name.has_legal_form
            or name.cell.row not in own_block
            or name.cell.overlap(issuer.cell) <= 0
        )
        and not heads_issuer(name)
        and not (name is names[0] and name.cell.height > 1.25 * sheet.line_height)
    ]
    best = max(others, key=evidence, default=None)
    if best is None or evidence(best) < 2:
        return None, None
    has_rival = any(evidence(x) >= evidence(best) and not x.is_akin(best) for x in others)
    # A slogan or a title has the issuer's address under it, and not one of its own.
    is_heading = not (best.has_legal_form or best.label) and best.cell.row < 2 <= issuer.cell.row
    return best, UNNAMED.format("customer") if has_rival or is_heading else None


def _may_be_address(cell: Cell) -> bool:
    has_price = re.search(r"\d[.,]\d\d\b|\d ?[x@] ?\d|[$€£%]", cell.folded)
    has_both = re.search(r"\d", cell.text) and re.search(r"[a-z]{2}", cell.folded)
    return bool(has_both and not has_price and not cell.roles & _NOT_AN_ADDRESS)


def under_letterhead(names: list[Name], ids: list[TaxId]) -> Name | None:
    """A bare "Name:" is the customer's if it follows the issuer's details, or is the second."""
    labelled = [name for name in names if name.label and name.label.has("name")]
    if not labelled:
        return None
    first = labelled[0]
    if second := next((name for name in labelled if not name.is_akin(first)), None):
        return second
    earlier = [x for x in names if x.cell.row < first.cell.row]
    if any(x.is_akin(first) for x in earlier):
        return None
    above = {x.found.value for x in ids if x.cell.row < first.cell.row - 1}
    return first if earlier and (above or any(x.has_legal_form for x in earlier)) else None


def _is_inside_block(sheet: Sheet, name: Name, names: list[Name]) -> bool:
    """A trade, a street or a town under a name looks like a name too."""
    if name.has_legal_form or name.label:
        return False
    above = sheet.above(name.cell, 1)[:1]
    return any(
        x.height < 1.3 * name.cell.height
        and (
            any(each.cell.row == x.row for each in names)
            or "address" in x.roles
            or bool(re.search(r"\d,? [A-Z][a-zA-Z]{2}", x.text) and not x.labels)
        )
        for x in above
    )
