"""What the reader makes of a file, whatever its format."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from contract.base import Notice
from contract.modules.input_normalizer import InputFormat
from contract.modules.ocr_core import Page
from media.text.clean import unwrapped

_NARROWEST_COLUMN = 28
"""In characters. In a typed note, lines this short are a list."""
PICTURE = "\ufffc"
"""Unicode's sign for an object in a text."""


@dataclass(frozen=True)
class QrCode:
    page: int
    """Counted from 1."""
    text: str


@dataclass
class Document:
    format: InputFormat
    text: str = ""
    """Its own, without that of its attachments. Of XML, the markup, for a parser process."""
    spaced_text: str = ""
    """Of a plain text: the same, with the runs of spaces that may line up its columns."""
    name: str = ""
    """An attachment's file name. It is content, so no warning may hold it."""
    pages: list[Page] = field(default_factory=list)
    """Of a PDF or an image. A line that OCR read has a confidence, and a typed one has none."""
    qr_codes: list[QrCode] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)
    attachments: list["Document"] = field(default_factory=list)

    def walk(self) -> Iterator["Document"]:
        """Itself, and then its attachments at any depth."""
        yield self
        for attachment in self.attachments:
            yield from attachment.walk()

    @property
    def whole_text(self) -> str:
        """With that of its attachments, except XML, which repeats the document for a machine."""
        return "\n\n".join(each.text for each in self._written())

    def prose(self) -> str:
        """As `whole_text`, with no line ends in mid-sentence."""
        return "\n\n".join(self.prose_parts())

    def prose_parts(self) -> list[str]:
        """Its own, unless it has none, and then each attachment's."""
        return [
            unwrapped(each.text, _NARROWEST_COLUMN) if each.pages else unwrapped(each.text)
            for each in self._written()
        ]

    def _written(self) -> Iterator["Document"]:
        return (
            each for each in self.walk() if each.text and (each is self or each.format != "xml")
        )


@dataclass(frozen=True)
class Attachment:
    name: str
    data: bytes
    encoding: str | None = None


@dataclass
class Parsed:
    """A document as its parser leaves it, with the parts that are still to be read."""

    document: Document
    attachments: list[Attachment] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)
    """One for each `PICTURE` in the document's text."""
    warnings: list[Notice] = field(default_factory=list)
