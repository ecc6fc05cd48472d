"""The pages of a PDF or of an image, in a form that is safe to work on."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from PIL import Image

from contract.request import PayloadType
from media import sandbox
from media.documents import pdf_pages
from media.documents.images import JOB_BYTES, WORKING_PIXELS, encoded, fitted, image_pages
from media.documents.pdf import is_pdf, page_count

Size = tuple[float, float]


@dataclass(frozen=True)
class PageFile:
    """One page, to send to a worker."""

    index: int
    type: PayloadType
    data: bytes
    size: Size | None = None
    """The page's own, if it goes as a picture, which may be smaller."""


def pictures(
    data: bytes, stop: threading.Event | None = None
) -> Iterator[tuple[Image.Image, Size]]:
    """Each with the page's own size: points for a PDF, pixels for an image.

    A small PDF can take any amount of memory and time to draw, so a child process does that.
    """
    if is_pdf(data):
        for index in range(sandbox.run(partial(page_count, data), sandbox.Caps(), stop)):
            yield sandbox.run(partial(pdf_pages.render, data, index), sandbox.Caps(), stop)
    else:
        yield from ((fitted(image), image.size) for image in image_pages(data))


def pdf_files(data: bytes, indexes: Sequence[int], dense: set[int]) -> list[PageFile]:
    """The first few of these pages. Drawing one is slow, so that ends the list."""
    files: list[PageFile] = []
    for index in indexes:
        if index in dense or len(piece := pdf_pages.cut(data, index)) > JOB_BYTES:
            return [*files, _as_picture(index, *pdf_pages.render(data, index))]
        files.append(PageFile(index, "document", piece))
        if sum(len(each.data) for each in files) > JOB_BYTES:
            break
    return files


def image_files(data: bytes, indexes: Sequence[int]) -> list[PageFile]:
    """The first few of these pages, which follow one another."""
    files: list[PageFile] = []
    pages = image_pages(data, math.inf, indexes[-1] + 2, first=indexes[0])
    for index, image in zip(indexes, pages, strict=False):
        files.append(_as_picture(index, image, image.size))
        if (
            sum(len(each.data) for each in files) > JOB_BYTES
            or math.prod(image.size) > WORKING_PIXELS
        ):
            break
    return files


def _as_picture(index: int, image: Image.Image, size: Size) -> PageFile:
    return PageFile(index, "image", encoded(fitted(image))[0], size)
