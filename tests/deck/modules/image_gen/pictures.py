"""Asking for pictures, and looking at them."""

import base64
import io

import numpy as np
from PIL import Image

from tests.support.deck import contract
from tests.support.fake_images import drawing

PROMPT = "Un faro rojo al amanecer, en A Coruña"
KEYS = {"replicate": "r8_61c0a7e3d2", "stability": "sk-0d94be71fa"}


def draw(options=None, prompt=PROMPT, **blocks):
    payload = {"type": "text", "content": prompt, "options": options or {}}
    return contract("IMAGE_GEN", payload, **blocks)


def factory(deck, **changes):
    deck.configure({"services": {"factory": changes}})


def opened(file):
    return Image.open(io.BytesIO(base64.b64decode(file)))


def disc(picture):
    """The width and height of the stand-ins' red disc."""
    pixels = np.asarray(picture.convert("RGB"))
    red = pixels[..., 0] > pixels[..., 2]
    return red.any(axis=0).sum(), red.any(axis=1).sum()


def square(content, options):
    """The fake worker's result, which is 400 by 400 whatever it was asked for."""
    file = base64.b64encode(drawing(400, 400)).decode()
    picture = {"file": file, "format": "png", "width": 400, "height": 400, "seed": options["seed"]}
    return {"images": [picture]}


def codes(reply):
    return [each["code"] for each in reply["warnings"]]
