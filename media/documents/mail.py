"""An e-mail's headers, the body that a mail program would show, and its attachments."""

import codecs
import email.policy
from email.headerregistry import BaseHeader, HeaderRegistry
from email.message import Message

from contract.errors import BadInput, LimitExceeded
from media.documents.document import Attachment, Document, Parsed
from media.documents.web_pages import read_html
from media.text.clean import cleaned, encoding_of

_HEADERS = ("from", "to", "cc", "date", "subject")
_LONGEST_HEADER = 8000
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


class _PlainHeaders(HeaderRegistry):
    """The parsers of addresses and dates raise on real mail, and all are slow on a long header."""

    def __call__(self, name: str, value: object) -> BaseHeader:
        written = str(value)[:_LONGEST_HEADER].encode(errors="surrogateescape")
        return super().__call__(name, written.decode(encoding_of(written), "replace"))


def read_mail(data: bytes) -> Parsed:
    policy = email.policy.default.clone(header_factory=_PlainHeaders(use_default_map=False))
    # An editor has saved it again, and the mail parser knows no byte-order mark.
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode(encoding_of(data), "replace").lstrip("\ufeff").encode()
    attachments: list[Attachment] = []
    try:
        message = email.message_from_bytes(data.lstrip(), policy=policy)
        body = _body(message, attachments)
    except RecursionError:
        raise LimitExceeded("The e-mail is nested too deeply") from None
    headers = {name: cleaned(str(message[name])) for name in _HEADERS if message[name]}
    text = f"{headers.get('subject', '')}\n\n{body}"
    return Parsed(Document("email", text, metadata=headers), attachments)


def _body(part: Message, attachments: list[Attachment]) -> str:
    """Whatever is not the body is added to `attachments`."""
    kind, inner = part.get_content_type(), part.get_payload()
    if kind in _ENCRYPTED:
        raise BadInput("The e-mail is encrypted", code="ENCRYPTED_EMAIL")
    if isinstance(inner, list):
        texts = [_body(each, attachments) for each in inner if isinstance(each, Message)]
        if kind == "message/rfc822" and isinstance(inner[0], Message):
            texts.insert(0, str(inner[0]["subject"] or ""))
        written = list(filter(str.strip, texts))
        # The last is the one that mail programs show; the first may only point to it.
        return "\n\n".join(written[-1:] if kind == "multipart/alternative" else written)
    data, name = part.get_payload(decode=True), part.get_filename()
    if not isinstance(data, bytes) or not data or kind.endswith("-signature"):
        return ""
    # With its boundary lost, a multipart body is still the sender's words.
    is_words = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    if name or not is_words or part.get_content_disposition() == "attachment":
        attachments.append(Attachment(cleaned(name or ""), data, _declared_encoding(part)))
        return ""
    text = data.decode(_declared_encoding(part) or encoding_of(data), "replace")
    return read_html(text)[0] if kind == "text/html" else text


def _declared_encoding(part: Message) -> str | None:
    """Mail programs write ASCII and Latin-1 without looking, so those say nothing."""
    try:
        name = codecs.lookup(part.get_content_charset("ascii")).name
        b"a".decode(name, "replace")  # Python also has codecs that are not for text.
    except (LookupError, ValueError):
        return None
    return None if name in ("ascii", "iso8859-1") else name
