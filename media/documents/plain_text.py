"""Files that are text already. They cannot expand, so the daemon reads small ones itself."""

import re

from contract.base import Notice
from contract.errors import BadInput
from contract.modules.input_normalizer import InputFormat
from media.documents.document import Document, Parsed
from media.text.clean import cleaned, encoding_of, spaced

_SAMPLE = 4096
_SAYS_WESTERN = re.compile(r"encoding=.(?:iso-8859-1|windows-1252)\b", re.IGNORECASE)


def read_plain_text(data: bytes, kind: InputFormat, encoding: str | None = None) -> Parsed:
    codec = encoding or encoding_of(data)
    try:
        text = data.decode(codec)
    except (LookupError, ValueError):
        raise BadInput("The text is not in that encoding", code="INVALID_TEXT") from None
    # A stray NUL is harmless. Many mean a binary file, or UTF-16 without its mark.
    if len(re.findall("[\0-\x08]", text[:_SAMPLE])) > max(3, len(text[:_SAMPLE]) // 100):
        raise BadInput(
            "The file is not a document that DECK reads. If it is text, save it as UTF-8, or give "
            "INPUT_NORMALIZER the option `encoding`",
            code="UNSUPPORTED_FORMAT",
        )
    parsed = Parsed(Document(kind, cleaned(text)))
    if kind == "text":
        parsed.document.spaced_text = spaced(text)
    is_declared = encoding or (kind == "xml" and _SAYS_WESTERN.search(text[:_SAMPLE]))
    if not (is_declared or data.isascii() or "utf" in codec):
        message = (
            f"The text is not Unicode, and was read as {codec.removeprefix('whatwg-')}. If that is "
            "wrong, save it as UTF-8, or give INPUT_NORMALIZER the option `encoding`"
        )
        parsed.warnings.append(Notice(code="ENCODING_GUESSED", message=message))
    return parsed
