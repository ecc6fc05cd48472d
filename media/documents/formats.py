"""Telling a file's format from its first bytes. It parses nothing, so the daemon may do it."""

import re

from contract.modules.input_normalizer import InputFormat

_SIGNATURES: dict[InputFormat, bytes] = {
    "pdf": rb"(?:\xef\xbb\xbf)?\s*%PDF-",
    "zip": rb"PK\x03\x04",
    "doc": rb"\xd0\xcf\x11\xe0",
    "rtf": rb"\{\\rtf",
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|BM.{4}\0{4}|RIFF.{4}WEBP"
    rb"|.{4}ftyp(?:hei[cxms]|hev[cx]|mif1|msf1|avi[fs])|\0\0\0\x0cjP  |\xff\x4f\xff\x51",
}
_HEADER_BLOCK = re.compile(r"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*+)++")
_HEADER_NAME = re.compile(r"^(?!x-|content-)([\w-]+):", re.MULTILINE)
_MAIL_ONLY = {"received", "return-path", "message-id", "mime-version", "delivered-to"}
_TYPED_HEADERS = {"from", "to", "cc", "bcc", "reply-to", "date", "subject"}
# A text that merely mentions a tag neither starts with one nor closes several.
_OPENS_AS_HTML = re.compile(
    r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*+<(?:!doctype html|html|head|body|meta|title|style"
    r"|script|div|p|table|h[1-6]|ul|ol|span|section|article|main|b|a|br)[\s>/]",
    re.DOTALL,
)
_OPENS_AS_XML = re.compile(r"\s*(?:<!--.*?-->\s*)*+<(?:\?xml|[\w:.-]+\s[^>]*xmlns)", re.DOTALL)
_CLOSING_TAG = re.compile(r"</(?:p|div|span|a|b|i|em|strong|li|td|h[1-6])>|<br ?/?>")


def format_of(data: bytes) -> InputFormat:
    """Office files are all `zip` or `doc` here. Which kind they are shows once they are opened."""
    for name, signature in _SIGNATURES.items():
        if re.match(signature, data[:1024], re.DOTALL):
            return name
    # Whatever the encoding, the signs of mail and markup are ASCII.
    head = re.sub(rb"[\0\x80-\xff]", b"", data[:32_000]).decode().lower()
    if _is_mail(head):
        return "email"
    # Some web servers put a notice in front of a PDF.
    if b"%PDF-" in data[:1024] and b"%%EOF" in data[-1024:]:
        return "pdf"
    if _OPENS_AS_HTML.match(head):
        return "html"
    if _OPENS_AS_XML.match(head):
        return "xml"
    return "html" if len(_CLOSING_TAG.findall(head)) > 1 else "text"


def _is_mail(head: str) -> bool:
    """A memo or an invoice may also start with "From:", and must keep those lines."""
    if not (block := _HEADER_BLOCK.match(re.sub(r"\r\n?", "\n", head).lstrip())):
        return False
    names = set(_HEADER_NAME.findall(block[0]))
    return bool(names & _MAIL_ONLY) or ({"from"} < names <= _TYPED_HEADERS and "@" in block[0])
