"""Drawing avatars."""

import io
import re
import unicodedata
import zlib

from font_source_sans_pro import font_files_ttf
from PIL import Image, ImageDraw, ImageFont

from contract.errors import BadInput
from contract.modules.avatar_gen import AvatarOptions
from contract.modules.face_vector import Box
from deck.modules.id_consolidation.names import generation, name_key, name_words

# White letters have a contrast of at least 4.5 on each.
_COLOURS = ("#b91c1c", "#b45309", "#15803d", "#0f766e", "#1d4ed8", "#6d28d9", "#a21caf", "#475569")
# A portrait's side, in heights of the face: room for hair and neck.
_FRAME = 1.9
_NO_GLYPH = "\uffff"


def frame(face: Box, width: int, height: int) -> Box:
    """A square around the face. Near an edge it shrinks first, and only then moves off centre."""
    x, y = face.x + face.width / 2, face.y + face.height / 2
    span = max(face.width, face.height)
    centred = 2 * min(x, y, width - x, height - y)
    side = round(min(_FRAME * span, max(centred, 1.3 * span), width, height))
    return Box(
        x=min(max(round(x - side / 2), 0), width - side),
        y=min(max(round(y - side / 2), 0), height - side),
        width=side,
        height=side,
    )


def portrait(photo: Image.Image, crop: Box, size: int) -> Image.Image:
    box = (crop.x, crop.y, crop.x + crop.width, crop.y + crop.height)
    return photo.resize((size, size), Image.Resampling.LANCZOS, box)


def initials(name: str, language: str | None = None) -> str:
    """Of the given name and a surname: the last word in English, or else the last but one."""
    # Neither the second half of Jean-Luc nor an address's domain is a word of its own.
    words = name_words(re.sub(r"(?<=\w)[-@][\w.-]+", "", unicodedata.normalize("NFC", name)))
    if generation(name_key(name)) and words[1:]:
        words.pop()
    if not words:
        raise BadInput("The name has no letters", code="EMPTY_INPUT")
    given, *others = words
    spelt = [word for word in others if len(word) > 1] or others
    surnames = spelt[-1:] if language == "en" else spelt[-2:]
    return "".join(word[0].upper()[0] for word in [given, *surnames[:1]])


def monogram(letters: str, name: str, size: int) -> Image.Image:
    """The letters on a colour that is chosen by the name, whatever its case or accents."""
    colour = _COLOURS[zlib.crc32(" ".join(name_key(name)).encode()) % len(_COLOURS)]
    font = ImageFont.truetype(font_files_ttf["SourceSansProSemibold"], size * 0.44)
    if bytes(font.getmask(_NO_GLYPH)) in (bytes(font.getmask(letter)) for letter in letters):
        raise BadInput(
            "Initials can be drawn only in Latin, Greek and Cyrillic letters",
            code="UNSUPPORTED_SCRIPT",
        )
    picture = Image.new("RGB", (size, size), colour)
    # Centred on the height of a capital, so that an accent does not push the letters down.
    baseline = (size - font.getbbox("H", anchor="ls")[1]) / 2
    ImageDraw.Draw(picture).text((size / 2, baseline), letters, "white", font, anchor="ms")
    return picture


def encode(picture: Image.Image, options: AvatarOptions) -> bytes:
    """Only the pixels go into the file. A JPEG has white outside a circle."""
    opaque = options.shape == "square" or options.format == "jpeg"
    canvas = Image.new("RGB" if opaque else "RGBA", picture.size, (255, 255, 255, 0))
    mask = None
    if options.shape == "circle":
        large = Image.new("L", (2 * picture.width, 2 * picture.height))
        ImageDraw.Draw(large).ellipse((0, 0, large.width - 1, large.height - 1), 255)
        mask = large.reduce(2)
    canvas.paste(picture, mask=mask)
    output = io.BytesIO()
    canvas.save(output, options.format, quality=90)
    return output.getvalue()
