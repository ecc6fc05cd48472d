"""A page of a PDF or of an image, as a picture for a screen. Run it in a child process."""

from contextlib import closing

from contract.errors import NotFound
from media.documents.images import encoded, fitted, image_pages
from media.documents.pdf import ANY_LENGTH, is_pdf, opened_pdf
from media.documents.pdf_pages import scale_for

# A4 is then 1,654 pixels wide: sharp in half of a dense screen.
_DPI = 200
_PIXELS = 4_000_000


def page_jpeg(data: bytes, index: int, megapixels: float) -> bytes:
    picture = None
    if is_pdf(data):
        with opened_pdf(data, ANY_LENGTH) as document:
            if index < len(document):
                document.init_forms()  # Without it, a filled form is drawn empty.
                with closing(document[index]) as page:
                    picture = page.render(scale=scale_for(page, _DPI)).to_pil().convert("RGB")
    else:
        picture = next(image_pages(data, megapixels, first=index), None)
    if picture is None:
        raise NotFound("The document has no such page")
    return encoded(fitted(picture, _PIXELS), "jpeg")[0]
