"""The one reader: any file as a `Document`, with OCR where a page needs it."""

from contract.modules.input_normalizer import NormalizerOptions
from contract.modules.ocr_core import OCR, Reading
from deck.alfred.intake import Content, too_large
from deck.alfred.parsing import Parser
from deck.alfred.steps import Steps
from deck.config.schema import MEGABYTE, Limits
from media.documents.document import Document
from media.documents.pdf import is_pdf
from media.documents.reader import is_image, normalized


def check_document_size(content: Content, limits: Limits) -> None:
    if content.size_bytes > limits.document_mb * MEGABYTE:
        raise too_large(limits.document_mb, "document_mb")


async def read_document(
    steps: Steps, content: Content, limits: Limits, qr_codes: bool = False
) -> Document:
    data = await content.read()
    if is_pdf(data) or is_image(data):
        reading = (await steps.child(OCR, "document", content)).as_(Reading)
        return Document("pdf" if is_pdf(data) else "image", reading.text, pages=reading.pages)
    parser = Parser(content.user_id, limits, content.is_batch)
    found, _ = await parser.run(normalized, data, NormalizerOptions(), limits.document_pages)
    if found.text.startswith("<?xml"):
        return Document("xml", found.text, xml=data)
    return Document(found.format, found.text, metadata=found.metadata)
