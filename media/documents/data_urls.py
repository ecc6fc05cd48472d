"""A picture as a `data:` URL, for a language model."""

import base64

from media.documents.images import encoded, fitted, open_image

# Providers take 4 or 5 MB of base64 for one image.
_LARGEST_PNG_BYTES = 2_000_000


def as_data_url(data: bytes, megapixels: float, side: int) -> str:
    """A PNG stays one if it is small enough, since JPEG blurs a screenshot's text."""
    image = fitted(open_image(data, megapixels), side=side)
    content, kind = encoded(image, "png" if data.startswith(b"\x89PNG") else "jpeg")
    if kind == "png" and len(content) > _LARGEST_PNG_BYTES:
        content, kind = encoded(image, "jpeg")
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
