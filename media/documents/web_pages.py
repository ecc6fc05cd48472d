"""HTML as the text that a reader would see. Nothing is fetched or run."""

import re

import turbohtml
from turbohtml import Element, Text

from media.documents.notation import list_label, row_text, shifted

_PLAIN = turbohtml.PlainText(bullet="- ")
_NOT_SHOWN = "[hidden], iframe, noscript, svg, option:not([selected]), input[type=hidden i]"
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_SHIFTING_STYLE = re.compile(r"vertical-align\s*:\s*(super|sub)", re.IGNORECASE)
_LIST_STYLES = {"a": "lower_alpha", "A": "upper_alpha", "i": "lower_roman", "I": "upper_roman"}
# Each has two parts, with this sign between them.
_FORMULAS = {"mfrac": "/", "msup": "^", "msub": "_"}


def read_html(html: str) -> tuple[str, str]:
    """The text, and the title."""
    page = turbohtml.parse(html, positions=False)
    page.remove(_NOT_SHOWN)
    for element in page.select("[style]"):
        style = element.attr("style") or ""
        if _HIDING_STYLE.search(style):
            element.extract()
        elif (shift := _SHIFTING_STYLE.search(style)) and element.tag == "span":
            element.set_text(shifted(element.text, shift[1].lower() == "super"))
    for element in page.select("sup, sub"):
        element.set_text(shifted(element.text, element.tag == "sup"))
    for element in page.select("del, s, strike"):
        element.insert(0, Text("~~"))
        element.append(Text("~~"))
    for element in page.select("input[value]:not([type]), input[value][type=text i]"):
        element.replace_with(Text(element.attr("value") or ""))
    for element in reversed(page.select(", ".join(_FORMULAS))):
        parts = (each.text.strip() for each in element.select(":scope > *"))
        written = _FORMULAS[element.tag].join(f"({p})" if len(p) > 1 else p for p in parts)
        element.set_text(f" {written}")
    # Or an item's number would stand on a line of its own.
    for element in page.select("li > :is(p, div, h1, h2, h3, h4, h5, h6):first-child"):
        element.unwrap()
    for element in page.select("ol[type]"):
        _write_labels(element)
    for table in reversed(page.select("table")):
        table.replace_with(Element("pre", children=[Text(_table_text(table))]))
    title = page.select_one("title")
    return page.to_text(_PLAIN), " ".join(title.text.split()) if title else ""


def _write_labels(ordered: Element) -> None:
    """The library numbers every list with digits, and "clause (b)" would point at nothing."""
    if style := _LIST_STYLES.get(ordered.attr("type") or ""):
        start = ordered.attr("start") or ""
        first = int(start) if re.fullmatch(r"\d{1,9}", start) else 1
        for number, item in enumerate(ordered.select(":scope > li"), first):
            label = Text(f"{list_label(style, number)} ")
            item.replace_with(Element("div", children=[label, *item.children]))
        ordered.replace_with(Element("div", children=list(ordered.children)))


def _table_text(table: Element) -> str:
    """The tables inside it are text already."""
    rows = [table.select("caption"), *(row.select("td, th") for row in table.select("tr"))]
    lines = (row_text([cell.to_text(_PLAIN).strip() for cell in row]) for row in rows)
    return "\n".join(filter(None, lines))
