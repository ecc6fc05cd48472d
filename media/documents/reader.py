"""Text, HTML, e-mail, Word and PDF files as clean text."""

import email.policy
import re
from collections.abc import Iterator
from email.headerregistry import HeaderRegistry
from email.message import Message

from contract.errors import BadInput, LimitExceeded
from contract.modules.input_normalizer import CleanText, InputFormat, NormalizerOptions
from media.documents.markup import MAX_INFLATION_MB, read_docx, read_html
from media.text.clean import cleaned, decoded, is_unicode

_HEADERS = ("from", "to", "cc", "date", "subject")
_LONGEST_HEADER = 8000
_HEADER_BLOCK = re.compile(r"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*+)++")
_HEADER_NAME = re.compile(r"^([\w-]+):", re.MULTILINE)
_MAIL_ONLY = {"received", "return-path", "message-id", "mime-version", "delivered-to"}
# A text that merely mentions a tag neither starts with one nor closes several.
_OPENS_AS_HTML = re.compile(
    r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|!--|html|head|body|meta|title|style|script|div|p"
    r"|table|h[1-6]|ul|ol|span|section|article|main|b|a|br)[\s>/]",
    re.IGNORECASE,
)
_CLOSING_TAG = re.compile(r"</(?:p|div|span|a|b|i|em|strong|li|td|h[1-6])>|<br ?/?>", re.IGNORECASE)
_CHARSET = re.compile(rb"""<meta[^<>]*charset=["']?([\w-]+)""", re.IGNORECASE)
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .docx or PDF",
    rb"\{\\rtf": "RTF. Save it as .docx or PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP": "an image. Use OCR_CORE",
}


def normalized(data: bytes, options: NormalizerOptions, max_pages: int) -> tuple[CleanText, int]:
    """The text, and how many pages of a PDF have none."""
    kind = options.format or _format_of(data)
    result, blank_pages = CleanText(text="", format=kind), 0
    if kind == "pdf":
        from media.documents.pdf import page_texts

        pages = page_texts(data, max_pages)
        if not any(pages):
            raise BadInput("The PDF holds no text. Read a scan with OCR_CORE", code="NO_TEXT")
        result.text, blank_pages = "\n\n".join(pages), pages.count("")
    elif kind == "docx":
        result.text = read_docx(data)
    elif kind == "email":
        result = _mail(data)
    elif kind == "html":
        declared = _CHARSET.search(data[:4096])
        result.text, title = read_html(_text(data, options, declared and declared[1].decode()))
        result.metadata = {"title": cleaned(title)} if title else {}
    else:
        result.text = _text(data, options, None)
    if len(result.text) > len(data) + MAX_INFLATION_MB * 2**20:
        raise LimitExceeded(f"The file's text is over {MAX_INFLATION_MB} MB longer than the file")
    result.text = cleaned(result.text)
    if not (result.text or result.attachments):
        raise BadInput("The content holds no text", code="NO_TEXT")
    return result, blank_pages


def is_plain_text(data: bytes, options: NormalizerOptions) -> bool:
    return (options.format or _format_of(data)) == "text"


def encoding_was_guessed(data: bytes, kind: InputFormat, options: NormalizerOptions) -> bool:
    is_undeclared = kind == "text" or (kind == "html" and not _CHARSET.search(data[:4096]))
    return is_undeclared and not options.encoding and not is_unicode(data)


def _format_of(data: bytes) -> InputFormat:
    if re.match(rb"(?:\xef\xbb\xbf)?\s*%PDF-", data):
        return "pdf"
    if data.startswith(b"PK\x03\x04"):
        return "docx"
    for start, what in _REFUSED.items():
        if re.match(start, data, re.DOTALL):
            raise BadInput(f"The file is {what}", code="UNSUPPORTED_FORMAT")
    # Whatever the encoding, the signs of mail and HTML are ASCII.
    head = re.sub(rb"[\0\x80-\xff]", b"", data[:32_000]).decode()
    block = _HEADER_BLOCK.match(re.sub(r"\r\n?", "\n", head).lstrip())
    names = set(map(str.lower, _HEADER_NAME.findall(block[0]))) if block else set()
    if names & _MAIL_ONLY or ("from" in names and names & {"subject", "to"}):
        return "email"
    return "html" if _OPENS_AS_HTML.match(head) or len(_CLOSING_TAG.findall(head)) > 1 else "text"


def _text(data: bytes, options: NormalizerOptions, declared: str | None) -> str:
    try:
        text = data.decode(options.encoding) if options.encoding else decoded(data, declared)
    except (LookupError, ValueError):
        raise BadInput("The text is not in that encoding", code="INVALID_TEXT") from None
    # A stray NUL is harmless. Many mean a binary file, or UTF-16 without its mark.
    if len(re.findall("[\0-\x08]", text[:4096])) > max(3, len(text[:4096]) // 100):
        raise BadInput(
            "The file is not text, HTML, e-mail, docx or PDF; or it needs the option `encoding`",
            code="UNSUPPORTED_FORMAT",
        )
    return text


class _PlainHeaders(HeaderRegistry):
    """The parsers of addresses and dates raise on real mail, and all are slow on a long header."""

    def __call__(self, name: str, value: object) -> email.headerregistry.BaseHeader:
        written = str(value)[:_LONGEST_HEADER].encode(errors="surrogateescape")
        return super().__call__(name, decoded(written))


def _mail(data: bytes) -> CleanText:
    policy = email.policy.default.clone(header_factory=_PlainHeaders(use_default_map=False))
    if data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        data = decoded(data).encode()
    try:
        message = email.message_from_bytes(data.lstrip(), policy=policy)
        body = "\n\n".join(_bodies(message))
        names = [cleaned(name) for part in message.walk() if (name := part.get_filename())]
    except RecursionError:
        raise LimitExceeded("The e-mail is nested too deeply") from None
    headers = {name: cleaned(str(message[name])) for name in _HEADERS if message[name]}
    text = f"{headers.get('subject', '')}\n\n{body}"
    return CleanText(text=text, format="email", metadata=headers, attachments=names)


def _bodies(part: Message) -> Iterator[str]:
    kind, inner = part.get_content_type(), part.get_payload()
    if part.get_content_disposition() == "attachment":
        return
    if kind in ("multipart/encrypted", "application/pkcs7-mime"):
        raise BadInput("The e-mail is encrypted", code="ENCRYPTED_EMAIL")
    if isinstance(inner, list):
        texts = ("\n\n".join(_bodies(each)) for each in inner if isinstance(each, Message))
        written = list(filter(str.strip, texts))
        # The last is the one that mail programs show; the first may only point to it.
        yield from written[-1:] if kind == "multipart/alternative" else written
    elif isinstance(data := part.get_payload(decode=True), bytes):
        if kind == "text/html":
            yield read_html(decoded(data, part.get_content_charset()))[0]
        # With its boundary lost, a multipart body is still the sender's words.
        elif kind == "text/plain" or kind.startswith("multipart/"):
            yield decoded(data, part.get_content_charset())


def is_image(data: bytes) -> bool:
    return bool(re.match(rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*|RIFF....WEBP", data, re.DOTALL))
