"""Levelling a page and bringing out its ink."""

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from media.documents.images import fitted

_MOST_SKEW = 30
_LEAST_SKEW = 0.2
_INK_SAMPLE = 30_000
_FAINTEST_INK = 24
"""Grey levels below the paper. Less than this is grain, which must not be brought out."""


def skew(image: Image.Image) -> float:
    """Degrees to turn it anticlockwise so that its ink lines up. 0 if no angle stands out."""
    gray = fitted(image.convert("L"), pixels=1_000_000)
    around = np.asarray(gray.filter(ImageFilter.BoxBlur(12)), dtype=np.int16)
    ys, xs = np.nonzero(around - np.asarray(gray) > _FAINTEST_INK / 2)
    if len(xs) < 200:
        return 0
    chance = np.random.default_rng(0)
    chosen = chance.permutation(len(xs))[:_INK_SAMPLE]
    # The jitter keeps the pixel grid itself from lining up at 0 degrees.
    ink = (xs + 1j * ys)[chosen] + chance.random(len(chosen)) + 1j * chance.random(len(chosen))

    def sharpness(degrees: float) -> float:
        turned = ink * np.exp(-1j * np.radians(degrees))
        # Along both axes, since the page may lie on its side.
        counts = (
            np.bincount((each - each.min()).astype(int)) for each in (turned.real, turned.imag)
        )
        return float(sum(np.square(each[2:] - each[:-2]).sum() for each in counts))

    rough = {angle: sharpness(angle) for angle in np.arange(-_MOST_SKEW, _MOST_SKEW + 0.1, 0.5)}
    near = max(rough, key=rough.__getitem__)
    best = float(max(np.arange(near - 0.5, near + 0.5, 0.05), key=sharpness))
    stands_out = sharpness(best) > max(2.5 * np.median([*rough.values()]), 1.1 * sharpness(0))
    return round(best, 2) if stands_out and abs(best) >= _LEAST_SKEW else 0


def turned(image: Image.Image, degrees: float) -> Image.Image:
    """Nothing is cut off, and the new corners take the colour of the paper."""
    if not degrees:
        return image
    sample = np.atleast_3d(np.asarray(fitted(image, pixels=10_000)))
    paper = tuple(int(level) for level in np.median(sample, axis=(0, 1)))
    return image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=paper)


def stretched(image: Image.Image) -> Image.Image:
    """The darkest ink becomes black and the lightest paper white, with colours kept in step."""
    shares = np.cumsum(image.convert("L").histogram()) / (image.width * image.height)
    dark, light = np.searchsorted(shares, (0.0005, 0.99))
    if light - dark < _FAINTEST_INK:
        return image
    levels = ((np.arange(256) - dark) * 255 / (light - dark)).round().clip(0, 255)
    return image.point(levels.astype(int).tolist() * len(image.getbands()))


def whitened(image: Image.Image) -> Image.Image:
    """Divides out the paper's own colour and the shadows on it."""
    bands = []
    for band in image.split():
        small = fitted(band, pixels=40_000).filter(ImageFilter.MaxFilter(7))
        # What is far darker than the rest is a photo or a filled box, not paper in shadow.
        floor = max(64, int(0.55 * np.percentile(np.asarray(small), 90)))
        small = Image.fromarray(np.maximum(np.asarray(small), floor))
        paper = small.filter(ImageFilter.GaussianBlur(3)).resize(
            band.size, Image.Resampling.BILINEAR
        )
        levels = np.asarray(band) * np.float32(270) / np.asarray(paper)
        bands.append(Image.fromarray(levels.clip(0, 255).astype(np.uint8)))
    # Whitening pales thin and faded strokes too, so the greys are darkened again.
    return stretched(Image.merge(image.mode, bands)).point(lambda x: round(255 * (x / 255) ** 1.5))


def black_and_white(image: Image.Image) -> Image.Image | None:
    """None if that would lose anything: colour, a photo, faint writing or the shape of letters."""
    gray = image.convert("L")
    solid, ink, marks = (np.asarray(gray) < level for level in (48, 160, 255 - _FAINTEST_INK))
    near_ink = np.asarray(Image.fromarray(ink).convert("L").filter(ImageFilter.BoxBlur(2))) > 0
    tint = ImageChops.difference(image.convert("RGB"), gray.convert("RGB")).convert("L")
    is_plain = (
        not any(tint.histogram()[12:])
        and np.count_nonzero(marks & ~near_ink) < 2e-5 * ink.size
        and np.count_nonzero(solid) > 0.45 * np.count_nonzero(marks)
    )
    return Image.fromarray(~ink) if is_plain else None
