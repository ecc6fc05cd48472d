"""Checking the picture that a target sent back."""

import base64
import io

from contract.modules.image_gen import Picture, Pictures
from providers.base import Target
from providers.replies import invalid

MAX_PICTURE_BYTES = 30_000_000
_MAX_PIXELS = 4096 * 4096


def check_pictures(target: Target, pictures: Pictures) -> Pictures:
    """The one picture of a job, as its file shows it to be."""
    if len(pictures.images) != 1:
        raise invalid(target, f"it has {len(pictures.images)} pictures, not one")
    return one_picture(target, pictures.images[0].file, pictures.images[0].seed)


def one_picture(target: Target, file: str, seed: int | None) -> Pictures:
    """`file` is in base64. It is decoded here, so that a broken one still falls back."""
    from PIL import Image

    try:
        content = base64.b64decode(file, validate=True)
        with Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP")) as image:
            if len(content) > MAX_PICTURE_BYTES or image.width * image.height > _MAX_PIXELS:
                raise invalid(target, "its picture is too large")
            image.load()
            size = {"width": image.width, "height": image.height}
            kind = str(image.format).lower()
            picture = Picture.model_validate({"file": file, "format": kind, "seed": seed, **size})
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise invalid(target, "its picture is damaged, or is not a picture") from None
    return Pictures(images=[picture])
