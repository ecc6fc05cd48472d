"""A chat's images, as every model takes them. No target is given an address to fetch."""

import pybase64

from contract.errors import BadInput, LimitExceeded
from contract.modules.chat import IMAGE_SIDE, ImageUrl
from deck.alfred.intake import fetch, within_limit
from deck.alfred.parsing import Parser

MAX_IMAGES = 100


async def make_inline(images: list[ImageUrl], parser: Parser, url_hosts: list[str]) -> None:
    """Replace each address with an upright PNG or JPEG, without the camera's metadata."""
    if len(images) > MAX_IMAGES:
        raise LimitExceeded(f"A chat may hold {MAX_IMAGES} images at most")
    limits = parser.limits
    for image in images:
        # Pillow and numpy load only for a chat that has images.
        from media.documents.data_urls import as_data_url

        if image.url[:5].lower() == "data:":
            data = _decoded(image.url)
        else:
            chunks = within_limit(fetch(image.url, url_hosts), limits.json_mb, "json_mb")
            data = b"".join([chunk async for chunk in chunks])
        image.url = await parser.run(as_data_url, data, limits.image_megapixels, IMAGE_SIDE)


def _decoded(url: str) -> bytes:
    """The stated type is ignored, since programs often write image/jpeg for any picture."""
    try:
        return pybase64.b64decode(url.partition(";base64,")[2])
    except ValueError:
        raise BadInput("An image's data URL is not valid base64", code="INVALID_BASE64") from None
