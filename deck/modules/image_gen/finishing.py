"""Finishing a picture: its size, its crop and its format."""

import base64
import io

from PIL import Image, ImageOps

from contract.modules.face_vector import Box
from contract.modules.image_gen import Picture, PictureOptions
from deck.modules.avatar_gen.drawing import portrait
from media.documents.images import open_image


def opened(picture: Picture) -> Image.Image:
    return open_image(base64.b64decode(picture.file))


def portrait_in(photo: bytes, crop: Box, size: int, megapixels: float) -> Image.Image:
    return portrait(open_image(photo, megapixels), crop, size)


def enlargement(drawn: Picture, options: PictureOptions) -> float:
    width, height = options.sides
    scales = width / drawn.width, height / drawn.height
    return max(scales) if options.fit == "crop" else min(scales)


def finished(drawn: Picture, options: PictureOptions) -> Picture:
    """Only the pixels go into the file: a target's metadata may repeat the prompt."""
    if options.fit == "crop":
        image = ImageOps.fit(opened(drawn), options.sides, Image.Resampling.LANCZOS)
    else:
        image = ImageOps.contain(opened(drawn), options.sides, Image.Resampling.LANCZOS)
    file = io.BytesIO()
    image.save(file, options.format, compress_level=3, quality=90)
    return Picture(
        file=base64.b64encode(file.getvalue()).decode(),
        format=options.format,
        width=image.width,
        height=image.height,
        seed=drawn.seed,
    )
