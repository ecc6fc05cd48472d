"""The one reader: any file as a `Document`, with OCR where a page needs it."""

import asyncio
from importlib import import_module

from contract.errors import BadInput
from contract.modules.input_normalizer import InputFormat
from contract.request import PayloadType
from deck.alfred.intake import Content
from deck.alfred.parsing import Parser
from deck.alfred.steps import Steps
from deck.config.schema import Limits
from media.documents.document import Document
from media.documents.formats import format_of
from media.documents.plain_text import read_plain_text


async def needs_reader(kind: PayloadType, content: Content, limits: Limits) -> bool:
    """For a module that takes JSON and UTF-8 text exactly as they are. It checks the size too."""
    if kind in ("document", "image"):
        content.check_size(limits, "document_mb")
        return True
    content.check_size(limits, "json_mb")
    if kind == "text":
        try:
            (await content.read()).decode()
        except UnicodeDecodeError:
            return True
    return False


async def read_document(
    steps: Steps,
    content: Content,
    limits: Limits,
    qr_codes: bool = False,
    kind: InputFormat | None = None,
    encoding: str | None = None,
) -> Document:
    """The bytes say what the file is, unless `kind` does. Its warnings go into `steps`."""
    data, parser = await content.read(), Parser(content.user_id, limits, content.is_batch)
    payload = steps.run.request.payload
    if payload.content and payload.encoding == "utf-8":
        encoding = encoding or "utf-8"  # It came as text, whatever a tag inside it declares.
    kind = kind or await asyncio.to_thread(format_of, data)
    if kind in ("text", "xml"):
        content.check_size(limits, "json_mb")
        parsed = await parser.read(read_plain_text, data, kind, encoding)
        steps.warn(parsed.warnings)
        return parsed.document
    # The parsers' libraries take a while to import, and plain text needs none of them.
    await asyncio.to_thread(import_module, "deck.modules.file_reading")
    from deck.modules.file_reading import FileReader

    return await FileReader(steps, parser, qr_codes).read(data, kind, encoding)


async def read_text(steps: Steps, content: Content, limits: Limits) -> str:
    """With that of its attachments, and with its sentences whole. It is never blank."""
    return await text_of(await read_document(steps, content, limits))


async def text_of(document: Document) -> str:
    if text := await asyncio.to_thread(document.prose):
        return text
    raise BadInput("The text is empty", code="EMPTY_INPUT")
