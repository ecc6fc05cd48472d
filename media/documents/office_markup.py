"""Rewriting an Office file's XML, so that what anydoc leaves out is in the text that it reads.

It has no superscripts, so 10³ would be 103, and it skips headers and footers, where a letter names
its sender.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from lxml import etree

from contract.errors import BadInput
from media.documents.archives import zipped
from media.documents.notation import shifted

_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
_WORD_BODY = "word/document.xml"
_WORD_LINKS = "word/_rels/{}.rels"
_TO_REWRITE = re.compile(rb"vertAlign|baseline=|text-position|vanish|<w:rStyle")


def packages(members: Mapping[str, bytes]) -> Iterator[bytes]:
    """The file's headers, the file itself and its footers, each as a file to read."""
    members = _with_shifts_written(members)
    yield from _margins(members, "header")
    yield zipped(members)
    yield from _margins(members, "footer")


def _with_shifts_written(members: Mapping[str, bytes]) -> dict[str, bytes]:
    styles = _tree(members["word/styles.xml"]) if "word/styles.xml" in members else None
    named = {
        _attribute(style, "styleId"): _attribute(shift, "val")
        for style in (styles.iterfind("{*}style") if styles is not None else ())
        for shift in style.iterfind("{*}rPr/{*}vertAlign")
    }
    rewritten = dict(members)
    for name, xml in members.items():
        if name.endswith(".xml") and _TO_REWRITE.search(xml):
            tree = _tree(xml)
            _shift_runs(tree, named)
            _shift_spans(tree)
            rewritten[name] = etree.tostring(tree, encoding="utf-8")
    return rewritten


def _shift_runs(tree: Any, named: Mapping[str, str]) -> None:
    """Word, Excel and PowerPoint all have runs `r` of text `t`, with properties `rPr`."""
    for properties in list(tree.iterfind(".//{*}r/{*}rPr")):
        run = properties.getparent()
        own = {etree.QName(each).localname: _attribute(each, "val") for each in properties}
        shift = own.get("vertAlign") or named.get(own.get("rStyle", "-"), "")
        if own.get("vanish") in ("", "1", "true", "on"):
            run.getparent().remove(run)
        elif (is_raised := _is_raised(shift or properties.get("baseline", ""))) is not None:
            for text in run.iterfind("{*}t"):
                text.text = shifted(text.text or "", is_raised)


def _shift_spans(tree: Any) -> None:
    """In OpenDocument, a span names a style that has the position."""
    named = {
        _attribute(properties.getparent(), "name"): _attribute(properties, "text-position")
        for properties in tree.iterfind(".//{*}text-properties")
    }
    for span in tree.iterfind(".//{*}span"):
        is_raised = _is_raised(named.get(_attribute(span, "style-name"), ""))
        if is_raised is not None and span.text:
            span.text = shifted(span.text, is_raised)


def _is_raised(position: str) -> bool | None:
    """The position is a word or a signed number. None if it is on the line."""
    if re.match(r"super|[1-9]", position):
        return True
    return False if re.match(r"sub|-[1-9]", position) else None


def _margins(members: Mapping[str, bytes], which: str) -> Iterator[bytes]:
    """Each header or footer, in the place of the body."""
    for name in sorted(members):
        if _WORD_BODY in members and re.fullmatch(rf"word/{which}\d*\.xml", name):
            body = _tree(members[name])
            namespace = etree.QName(body).namespace
            body.tag = etree.QName(namespace, "body")
            document = etree.Element(etree.QName(namespace, "document"), nsmap=body.nsmap)
            document.append(body)
            left_out = ("word/footnotes.xml", "word/endnotes.xml", "word/comments.xml")
            kept = {path: part for path, part in members.items() if path not in left_out}
            if links := members.get(_WORD_LINKS.format(name.removeprefix("word/"))):
                kept[_WORD_LINKS.format("document.xml")] = links
            yield zipped(kept | {_WORD_BODY: etree.tostring(document)})
    if {"content.xml", "styles.xml"} <= members.keys() and b".text" in members.get("mimetype", b""):
        margins = _tree(members["styles.xml"]).findall(".//{*}master-page/*")
        parts = [part for each in margins if f"}}{which}" in each.tag for part in each]
        if parts and (text := _tree(members["content.xml"]).find("{*}body/{*}text")) is not None:
            text[:] = parts
            yield zipped({**members, "content.xml": etree.tostring(text.getroottree())})


def _tree(xml: bytes) -> Any:
    try:
        return etree.fromstring(xml, _PARSER)
    except etree.XMLSyntaxError:
        raise BadInput("The Office file is damaged", code="INVALID_ZIP") from None


def _attribute(element: Any, name: str) -> str:
    """In any namespace."""
    return next((v for key, v in element.items() if key.rpartition("}")[2] == name), "")
