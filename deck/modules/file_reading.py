"""Reading one request's file, with the files and pictures inside it."""

import asyncio
from functools import partial

from contract.base import Notice
from contract.errors import (
    BadInput,
    DeckError,
    LimitExceeded,
    PolicyRefusal,
    TargetFailure,
)
from contract.modules.input_normalizer import InputFormat
from contract.modules.ocr_core import OCR
from contract.payload import sha256_of
from contract.request import PayloadType
from deck.alfred.outcome import Outcome
from deck.alfred.parsing import Parser
from deck.alfred.steps import Steps
from deck.config.schema import MEGABYTE
from deck.modules.page_reading import PageReader
from deck.modules.page_work import PagedFile, off_loop
from media.documents import layout, pdf
from media.documents.document import PICTURE, Attachment, Document, Parsed, QrCode
from media.documents.formats import format_of
from media.documents.qr_codes import image_codes, pdf_codes
from media.documents.reader import parse
from media.text.clean import cleaned

MAX_ATTACHMENTS = 200
MAX_DEPTH = 8
_PAGES_WITH_CODES = 20
# A smaller picture is an icon, or the dot that tells a sender that a mail was opened.
_LEAST_PICTURE = 48, 16
_OCR_FAILURES = (TargetFailure, PolicyRefusal)


class FileReader:
    def __init__(self, steps: Steps, parser: Parser, qr_codes: bool) -> None:
        self._steps, self._parser, self._wants_codes = steps, parser, qr_codes
        self._picture_texts: dict[bytes, str] = {}
        self._attachments = self._unread = self._bytes = self._pages = 0

    async def read(
        self, data: bytes, kind: InputFormat, encoding: str | None = None, place: str = ""
    ) -> Document:
        """`place` says which attachment it is: "2.1" is the first inside the second."""
        if kind in ("pdf", "image"):
            parsed = await self._read_pages(data, kind, place)
        else:
            work = partial(self._parser.run, parse, data, kind, encoding)
            parsed = await self._steps.perform(work, model=kind)
            self._steps.warn(_placed(parsed.warnings, place))
            await self._read_pictures(parsed, place)
        self._count(parsed.attachments, place)
        for number, attachment in enumerate(parsed.attachments, 1):
            inner = await self._read_attachment(attachment, f"{place}.{number}".lstrip("."))
            inner.name = attachment.name
            parsed.document.attachments.append(inner)
        return parsed.document

    async def _read_attachment(self, attachment: Attachment, place: str) -> Document:
        """One that cannot be read does not spoil the rest."""
        kind = await asyncio.to_thread(format_of, attachment.data)
        try:
            return await self.read(attachment.data, kind, attachment.encoding, place)
        except LimitExceeded:
            raise
        except (BadInput, *_OCR_FAILURES) as error:
            message = f"Attachment {place} was not read: {error.message}"
            # Most pictures in mail are logos, which leave a result whole, as they do a PDF's.
            self._unread += kind != "image"
            coverage = round(1 - self._unread / (self._attachments + 1), 4)
            self._steps.note_gaps([Notice(code="ATTACHMENT_NOT_READ", message=message)], coverage)
            return Document(kind)

    async def _read_pages(self, data: bytes, kind: InputFormat, place: str) -> Parsed:
        parser, is_pdf = self._parser, kind == "pdf"
        file = await self._opened(data, is_pdf)
        if place and not is_pdf and _is_icon(file):
            return Parsed(Document(kind))
        codes = asyncio.create_task(self._codes(file))
        try:
            read = await self._page_reader(file, place).read()
            attachments = await parser.run(pdf.attachments, data) if file.attachment_count else []
            document = Document(kind, pages=read.pages, qr_codes=await codes)
        finally:
            codes.cancel()
        self._steps.note_gaps(_placed(read.warnings, place), read.coverage)
        document.text = await off_loop(lambda: cleaned(layout.text_of(read.pages)))
        return Parsed(document, attachments)

    async def _read_pictures(self, parsed: Parsed, place: str) -> None:
        """Puts the text of each picture in its place."""
        if not parsed.pictures:
            return
        failure: DeckError | None = None
        for picture in dict.fromkeys(parsed.pictures):
            try:
                if picture not in self._picture_texts and not isinstance(failure, _OCR_FAILURES):
                    self._picture_texts[picture] = await self._picture_text(picture, place)
            except (BadInput, *_OCR_FAILURES) as error:
                failure = error
        first, *rest = parsed.document.text.split(PICTURE)
        texts = (self._picture_texts.get(picture, "") for picture in parsed.pictures)
        parts = (
            f"\n{text}\n" * bool(text) + after for text, after in zip(texts, rest, strict=False)
        )
        parsed.document.text = await off_loop(cleaned, first + "".join(parts))
        if failure:
            if not parsed.document.text:
                raise failure
            message = f"Text in the document's pictures was not read: {failure.message}"
            warning = Notice(code="PICTURES_NOT_READ", message=message)
            self._steps.note_gaps(_placed([warning], place))

    async def _picture_text(self, picture: bytes, place: str) -> str:
        file = await self._opened(picture, is_pdf=False)
        pages = [] if _is_icon(file) else (await self._page_reader(file, place).read()).pages
        return layout.text_of(pages)

    async def _opened(self, data: bytes, is_pdf: bool) -> PagedFile:
        work = partial(PagedFile.opened, data, self._parser, is_pdf)
        file = await self._steps.perform(work, model="pdfium" if is_pdf else "pillow")
        self._pages += file.count
        if self._pages > (most := self._parser.limits.document_pages):
            raise LimitExceeded(
                f"The file and those in it have over {most:,} pages (limits.document_pages)"
            )
        return file

    def _page_reader(self, file: PagedFile, place: str) -> PageReader:
        plan = self._steps.run.child(OCR).latest_plan
        return PageReader(file, plan, partial(self._ocr, place))

    async def _ocr(
        self, place: str, kind: PayloadType, content: bytes, piece: dict[str, float], weight: float
    ) -> Outcome:
        """Sends a page, unless an earlier request about this file has had it read."""
        send = partial(self._steps.send_to, OCR, kind, content, piece, weight)
        if (done := self._steps.run.done_pieces) is None:
            return await send()
        # A page that is cut from a PDF gets a new date and id each time, so its hash would differ.
        key = f"{place}:{piece['page']}" if kind == "document" else sha256_of(content)
        if key not in done:
            done[key] = await send()
        return done[key]

    async def _codes(self, file: PagedFile) -> list[QrCode]:
        if not self._wants_codes:
            return []
        indexes = sorted({*range(min(file.count, _PAGES_WITH_CODES)), file.count - 1})
        return await self._parser.run(pdf_codes if file.is_pdf else image_codes, file.data, indexes)

    def _count(self, attachments: list[Attachment], place: str) -> None:
        self._attachments += len(attachments)
        self._bytes += sum(len(each.data) for each in attachments)
        if attachments and place.count(".") + 1 >= MAX_DEPTH:
            raise LimitExceeded(f"Files may be nested {MAX_DEPTH} deep at most")
        if self._attachments > MAX_ATTACHMENTS:
            raise LimitExceeded(f"A file may hold {MAX_ATTACHMENTS} others at most")
        if self._bytes > (most := self._parser.limits.document_mb) * MEGABYTE:
            raise LimitExceeded(f"The files in it are over {most} MB in all (limits.document_mb)")


def _is_icon(file: PagedFile) -> bool:
    return all(max(s) < _LEAST_PICTURE[0] or min(s) < _LEAST_PICTURE[1] for s in file.image_sizes)


def _placed(warnings: list[Notice], place: str) -> list[Notice]:
    """An attachment goes by its number, since its name is content."""
    prefix = f"Attachment {place}: " if place else ""
    return [Notice(code=each.code, message=prefix + each.message) for each in warnings]
