"""Joining prepared pages into one TIFF. It runs in a parser process."""

import base64
import io

from PIL import Image, TiffImagePlugin

from contract.modules.img_preprocess import PreparedImage


def tiff_of(parts: list[PreparedImage]) -> PreparedImage:
    file = io.BytesIO()
    # Page by page, so that only one is ever decoded.
    with TiffImagePlugin.AppendingTiffWriter(file) as writer:
        for part in parts:
            with Image.open(
                io.BytesIO(base64.b64decode(part.file)), formats=["PNG", "JPEG"]
            ) as page:
                page.save(writer, "tiff", compression="tiff_lzw", dpi=page.info.get("dpi"))
            writer.newFrame()
    pages = [page for part in parts for page in part.pages]
    return PreparedImage(
        file=base64.b64encode(file.getvalue()).decode(), format="tiff", pages=pages
    )
