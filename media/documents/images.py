"""Opening images as people save them: upright, in RGB, and within limits."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Literal

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from contract.errors import BadInput, LimitExceeded

MAX_MEGAPIXELS = 100
MAX_PAGES = 1000
WORKING_PIXELS = 12_500_000
"""A phone's photo, or more than A4 at 300 dpi. Even as noise, its JPEG is within JOB_BYTES."""
WORKING_SIDE = 16_000
JOB_BYTES = 14_000_000
"""What fits RunPod's 20 MB, once in base64."""

# Pillow reads more, but some of those run other programs or decode as they open.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP", "JPEG2000", "AVIF", "HEIF")
# What Pillow's and libheif's decoders raise on broken data.
_DECODING_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    RuntimeError,
    TypeError,
    LookupError,
    struct.error,
)

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # `_pages` applies the owner's limit before anything is decoded.


def open_image(data: bytes, megapixels: float = MAX_MEGAPIXELS) -> Image.Image:
    """The picture, or the first page of a TIFF."""
    return next(image_pages(data, megapixels))


def image_pages(
    data: bytes, megapixels: float = MAX_MEGAPIXELS, max_pages: int = MAX_PAGES, first: int = 0
) -> Iterator[Image.Image]:
    """Each page of a TIFF in turn, or the one picture of any other format."""
    with _refusing_damage():
        for page in islice(_pages(data, megapixels, max_pages), first, None):
            # A TIFF's next page takes this one's place. Others need no copy, which may be 400 MB.
            if page.format == "TIFF":
                yield _as_rgb(ImageOps.exif_transpose(page))
            else:
                ImageOps.exif_transpose(page, in_place=True)
                yield _as_rgb(page)


def check_image(data: bytes, megapixels: float = MAX_MEGAPIXELS, max_pages: int = MAX_PAGES) -> int:
    """Refuses a damaged or oversized image. Gives its page count."""
    return len(checked_sizes(data, megapixels, max_pages))


def checked_sizes(data: bytes, megapixels: float, max_pages: int) -> list[tuple[int, int]]:
    """Each page's size as stored. It decodes only as much as it takes to notice damage."""
    sizes = []
    with _refusing_damage():
        for page in _pages(data, megapixels, max_pages):
            sizes.append(page.size)
            if isinstance(page, TiffImagePlugin.TiffImageFile):
                _check_strips(page, len(data))
            elif page.format == "PNG":
                page.verify()
            else:
                page.draft("L", (1, 1))  # A JPEG then decodes at an eighth of its size.
                page.load()
    return sizes


def check_pixels(size: tuple[int, int], megapixels: float, what: str = "The image") -> None:
    if size[0] * size[1] > megapixels * 1e6:
        raise LimitExceeded(
            f"{what} is {size[0]:,} by {size[1]:,} pixels, over the limit of "
            f"{megapixels:g} megapixels (limits.image_megapixels)"
        )


def fitted(
    image: Image.Image, pixels: int = WORKING_PIXELS, side: int = WORKING_SIDE
) -> Image.Image:
    """Scaled down, if it has more pixels or a longer side than these."""
    scale = min(math.sqrt(pixels / (image.width * image.height)), side / max(image.size))
    if scale >= 1:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    small = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    if dpi := image.info.get("dpi"):
        small.info["dpi"] = (dpi[0] * scale, dpi[1] * scale)
    return small


def as_bgr(image: Image.Image) -> NDArray[np.uint8]:
    """An RGB image's pixels in OpenCV's order."""
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])


def encoded(
    image: Image.Image, format_: Literal["png", "jpeg"] | None = None
) -> tuple[bytes, Literal["png", "jpeg"]]:
    """With no format, PNG if that is within JOB_BYTES."""
    file, dpi = io.BytesIO(), image.info.get("dpi", (72, 72))
    image.save(file, format_ or "png", compress_level=3, quality=85, dpi=dpi)
    if format_ is None and file.tell() > JOB_BYTES:
        return encoded(image, "jpeg")
    return file.getvalue(), format_ or "png"


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise BadInput(
            f"The file is damaged, or is not an image in one of: {', '.join(_FORMATS)}",
            code="INVALID_IMAGE",
        ) from None
    except _DECODING_ERRORS:
        raise BadInput("The image is damaged or cut short", code="INVALID_IMAGE") from None


def _pages(data: bytes, megapixels: float, max_pages: int) -> Iterator[Image.Image]:
    with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
        # In other formats, further frames are previews, depth maps or animation.
        for index in range(max_pages + 1 if image.format == "TIFF" else 1):
            if index:
                try:
                    image.seek(index)
                except EOFError:
                    return
            if index == max_pages:
                raise LimitExceeded(
                    f"The TIFF has more than {max_pages:,} pages (limits.document_pages)"
                )
            check_pixels(image.size, megapixels)
            yield image


def _check_strips(page: TiffImagePlugin.TiffImageFile, size: int) -> None:
    tags = page.tag_v2
    starts = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags.get(TiffImagePlugin.TILEOFFSETS, ())
    lengths = tags.get(TiffImagePlugin.STRIPBYTECOUNTS) or tags.get(
        TiffImagePlugin.TILEBYTECOUNTS, ()
    )
    # Pillow takes a directory that is cut short for the last one, and leaves `next` pointing at it.
    if tags.next == tags.offset or any(
        sum(each) > size for each in zip(starts, lengths, strict=False)
    ):
        raise EOFError


def _as_rgb(image: Image.Image) -> Image.Image:
    info = image.info
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep samples, which turns a 16-bit scan white.
        samples = np.asarray(image, dtype=np.float32)
        image = Image.fromarray((samples * (255 / (samples.max() or 1))).clip(0).astype(np.uint8))
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    # Only the resolution is kept: the rest may say where and by whom a photo was taken.
    rgb.info = {}
    across, down = map(float, info.get("dpi", (0, 0)))
    if 50 < across < 10_000 and 50 < down < 10_000:
        if 1.5 < across / down < 2.5:  # A fax's pixels are twice as tall as they are wide.
            rgb = rgb.resize((rgb.width, round(rgb.height * across / down)))
        rgb.info["dpi"] = (across, across)
    return rgb
