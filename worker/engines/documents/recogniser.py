"""RapidOCR's two models: one finds the lines, and the other reads them."""

import math
import unicodedata
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import numpy as np
import rapidocr
from numpy.typing import NDArray
from omegaconf import flag_override
from PIL import Image

from contract.modules.ocr_core import Line
from media.documents.images import as_bgr
from media.documents.layout import quad
from worker.engines.base import Control, Host
from worker.engines.onnx_sessions import onnx_session
from worker.models.store import Model

Corners = NDArray[np.complex128]
Read = Callable[..., tuple[str, float]]
"""Gives the text within four corners, and its confidence."""

_FOLDER = Path(rapidocr.__file__).parent / "models"
# They come in RapidOCR's wheel. Given their paths, it downloads nothing.
_FILES = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}
_DETECTION_PIXELS = 2_500_000
_DETECTION_SIDE = 736
_DETECTION_STRIDE = 32
_SHARP_DPI = 190
"""A small picture is enlarged to find its lines, unless it is known to be this fine."""
_LEAST_CONFIDENCE = 0.5
_SURELY_UPRIGHT = 0.95
_LONGEST_LINE = 100
"""A line's greatest length, as a multiple of its height. Memory grows with the square of this."""


class Recogniser:
    def __init__(self, host: Host) -> None:
        host.report("Loading the OCR models")
        self.model = Model(_FOLDER, "PP-OCRv6-small", f"rapidocr-{version('rapidocr')}")
        settings = {
            "Global.log_level": "error",
            # Its own resizing makes a long, thin picture unreadable or enormous.
            "Global.use_preprocess_img": False,
            "Global.use_vertical_padding": False,
            "Det.limit_side_len": _DETECTION_STRIDE,
            "Det.max_candidates": 5000,
            "Rec.rec_batch_num": 1,
        }
        paths = {f"{part}.model_path": str(_FOLDER / name) for part, name in _FILES.items()}
        self._ocr = rapidocr.RapidOCR(params=settings | paths)
        # RapidOCR cannot turn off spinning threads, so it is given ONNX sessions that have them
        # off.
        with flag_override(self._ocr.cfg, "allow_objects", True):
            for part, name in _FILES.items():
                session = onnx_session(_FOLDER / name, host.settings.threads, keep_buffers=False)
                self._ocr.cfg[part].session = session

    def lines(self, image: Image.Image, control: Control) -> list[Line]:
        """In no order, with boxes in pixels. The page may be sideways or upside down."""
        image, lines = image.convert("RGB"), []

        @cache  # The lines that tell which way is up are not read again.
        def read(*corners: complex) -> tuple[str, float]:
            control.check()
            found = self._ocr.recognize_txt([_crop(image, np.array(corners))])
            return unicodedata.normalize("NFC", found.txts[0]).strip(), float(found.scores[0])

        for box in _upright(self._boxes(image), read):
            text, score = read(*box)
            if text and score >= _LEAST_CONFIDENCE:
                lines.append(Line(text=text, box=quad(box.tolist()), confidence=round(score, 4)))
        return lines

    def _boxes(self, image: Image.Image) -> list[Corners]:
        enlarged = min(_DETECTION_SIDE / min(image.size), 2 * _DETECTION_SIDE / max(image.size))
        is_sharp = image.info.get("dpi", (0, 0))[0] >= _SHARP_DPI
        scale = min(
            1 if is_sharp else max(1, enlarged),
            math.sqrt(_DETECTION_PIXELS / (image.width * image.height)),
        )
        width, height = (
            max(1, round(side * scale / _DETECTION_STRIDE)) * _DETECTION_STRIDE
            for side in image.size
        )
        small = as_bgr(image.resize((width, height), Image.Resampling.BILINEAR))
        boxes = self._ocr(small, use_det=True, use_cls=False, use_rec=False).boxes
        if boxes is None:
            return []
        points = np.asarray(boxes, dtype=float) * (image.width / width, image.height / height)
        return list(points[..., 0] + 1j * points[..., 1])


def _upright(boxes: list[Corners], read: Read) -> list[Corners]:
    """Starts each box at the corner where its text starts."""
    if sum(_width(box) - _height(box) for box in boxes) < 0:
        boxes = [np.roll(box, -1) for box in boxes]
    along = [box for box in boxes if _height(box) < 3 * _width(box)]
    across = [np.roll(box, -1) for box in boxes if _height(box) >= 3 * _width(box)]
    return [*_voted(along, read), *_voted(across, read)]


def _voted(boxes: list[Corners], read: Read) -> list[Corners]:
    """Tries a few lines both ways up. RapidOCR's own classifier overturns good lines."""
    sample = sorted(boxes, key=lambda box: abs(_width(box) - 10 * _height(box)))[:4]

    def legibility(turns: int) -> float:
        return fmean(read(*np.roll(box, turns))[1] for box in sample)

    if not boxes or legibility(0) >= _SURELY_UPRIGHT or legibility(0) >= legibility(2):
        return boxes
    return [np.roll(box, 2) for box in boxes]


def _width(box: Corners) -> float:
    return float(abs(box[1] - box[0]))


def _height(box: Corners) -> float:
    return float(abs(box[3] - box[0]))


def _crop(image: Image.Image, box: Corners) -> NDArray[np.uint8]:
    height = max(1, round(_height(box)))
    size = min(max(1, round(_width(box))), _LONGEST_LINE * height), height
    corners = [part for corner in box[[0, 3, 2, 1]] for part in (corner.real, corner.imag)]
    return as_bgr(image.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC))
