"""Parsing any file but a PDF or an image, whose pages may need OCR."""

import re
from pathlib import PurePosixPath
from typing import cast, get_args

import anydoc

from contract.errors import BadInput, LimitExceeded
from contract.modules.input_normalizer import InputFormat, OfficeFormat
from media.documents.archives import MAX_INFLATION_MB, unzipped
from media.documents.document import Attachment, Document, Parsed
from media.documents.mail import read_mail
from media.documents.office import read_office
from media.documents.plain_text import read_plain_text
from media.documents.web_pages import read_html
from media.text.clean import cleaned

# What macOS and Windows add to a folder.
_LITTER = re.compile(r"(^|/)(__MACOSX/|\.|Thumbs\.db$|desktop\.ini$)")


def parse(data: bytes, kind: InputFormat, encoding: str | None = None) -> Parsed:
    if kind in ("text", "xml"):
        return read_plain_text(data, kind, encoding)
    if kind == "html":
        parsed = read_plain_text(data, kind, encoding)
        parsed.document.text, title = read_html(parsed.document.text)
        parsed.document.metadata = {"title": title} if title else {}
    else:
        parsed = read_mail(data) if kind == "email" else _read_container(data)
    if len(parsed.document.text) > len(data) + MAX_INFLATION_MB * 2**20:
        raise LimitExceeded(f"The file's text is over {MAX_INFLATION_MB} MB longer than the file")
    parsed.document.text = cleaned(parsed.document.text)
    return parsed


def _read_container(data: bytes) -> Parsed:
    members = unzipped(data) if data.startswith(b"PK") else None
    kind = anydoc.format_from_bytes(data)
    if kind in get_args(OfficeFormat):
        return read_office(data, cast(OfficeFormat, kind), members)
    if members is None:
        raise BadInput(
            "The file is damaged, needs a password, or is an Outlook message. Save a copy without "
            "its password, or save the message as .eml",
            code="UNSUPPORTED_FORMAT",
        )
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise BadInput(
            "The file is damaged, or is of a kind that DECK does not read",
            code="UNSUPPORTED_FORMAT",
        )
    files = [
        Attachment(cleaned(PurePosixPath(path).name), content)
        for path, content in members.items()
        if content and not _LITTER.search(path.removeprefix("./"))
    ]
    return Parsed(Document("zip"), files)
