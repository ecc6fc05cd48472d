"""IMG_PREPROCESS, through a daemon."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from tests.deck.modules.documents.samples import (
    file_of,
    picture,
    request,
    saved,
    tilted,
)
from worker.engines.documents import cleaning


def test_preprocessing_turns_levels_and_stretches_a_photo(local_deck, user, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = tilted(tilted(picture(), 6), 90).point(lambda x: 100 + x // 4)
    (tmp_path / "in.jpg").write_bytes(saved(photo, "jpeg", exif=exif))
    done = local_deck.cli(
        "run", "IMG_PREPROCESS", tmp_path / "in.jpg", "--output", tmp_path / "out.png"
    )
    data, image = json.loads(done.stdout), Image.open(tmp_path / "out.png")
    assert ("file" in data, data["format"], image.format) == (False, "png", "PNG")
    assert data["pages"][0]["rotation"] == pytest.approx(-6, abs=0.3)
    assert (image.width > image.height, cleaning.skew(image)) == (True, 0)
    assert np.percentile(image, 0.1) < 40 < 230 < np.median(image)


def test_preprocessing_keeps_every_page_of_a_tiff(local_deck, user):
    first, *others = (Image.new("L", (40 + n, 30), 50 * n) for n in range(5))
    reply = user.execute(
        request("IMG_PREPROCESS", saved(first, "tiff", *others), {"grayscale": True})
    )
    result, pages = Image.open(io.BytesIO(file_of(reply))), []
    for index in range(result.n_frames):
        result.seek(index)
        pages.append((result.width, result.getpixel((0, 0))))
    assert pages == [(40 + n, 50 * n) for n in range(5)]
