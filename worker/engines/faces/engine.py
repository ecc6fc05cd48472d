"""FACE_VECTOR: YuNet finds the faces, and SFace describes each."""

import hashlib

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from contract.base import Notice
from contract.modules.face_vector import SEARCH_SIDE, SMALLEST_FACE, Box, Face, FaceOptions, Faces
from media.documents.images import as_bgr, open_image
from worker.engines.base import Answer, Control, Engine, Host, Task
from worker.engines.faces.models import HUB_FILES, model_file
from worker.models.store import Model

# YuNet knows faces of about 10 to 300 pixels, so a close-up is found only in a small copy.
_LONGEST_SIDES = (SEARCH_SIDE, 320)
_ALIGNED_SIDE = 112

Row = NDArray[np.float32]
"""YuNet's account of a face: x, y, width and height, five landmarks, and its confidence."""


class FaceFinder(Engine[FaceOptions]):
    def __init__(self, host: Host) -> None:
        host.report("Loading the face models")
        yunet, sface = (model_file(name, host.settings.face_model) for name in HUB_FILES)
        self._detector = cv2.FaceDetectorYN.create(str(yunet), "", (320, 320))
        self._aligner = cv2.FaceRecognizerSF.create(str(sface), "")
        # That class cannot run this network under OpenCV 5, which wants its input named.
        self._network = cv2.dnn.readNetFromONNX(str(sface))
        # The model is named by a hash of its weights, so that its vector space is the same from a
        # folder or from the hub.
        digest = hashlib.sha256(sface.read_bytes()).hexdigest()[:12]
        self.model = Model(sface.parent, f"sface:{digest}", digest)

    def run(self, task: Task[FaceOptions], control: Control) -> Answer:
        picture, options = open_image(task.content), task.options
        rows = self._detect(picture, options.min_confidence)
        faces = []
        for row in rows[: options.max_faces]:
            control.check()
            faces.append(
                Face(
                    box=_box(row, picture),
                    confidence=round(float(row[-1]), 3),
                    embedding=self._embed(picture, row),
                    space=self.model.name,
                )
            )
        found = Faces(faces=faces, width=picture.width, height=picture.height)
        message = f"The picture has {len(rows)} faces, and max_faces is {options.max_faces}"
        warnings = [Notice(code="FACES_LEFT_OUT", message=message)] * (len(rows) > len(faces))
        confidence = min((face.confidence for face in faces), default=None)
        return Answer(found.model_dump(), self.model, warnings, confidence)

    def _detect(self, picture: Image.Image, least: float) -> list[Row]:
        self._detector.setScoreThreshold(least)
        rows: list[Row] = []
        for side in {min(side, max(picture.size)) for side in _LONGEST_SIDES}:
            scale = side / max(picture.size)
            size = round(picture.width * scale), round(picture.height * scale)
            if min(size) < SMALLEST_FACE:
                continue
            self._detector.setInputSize(size)
            _, found = self._detector.detect(as_bgr(picture.resize(size, reducing_gap=2)))
            if found is not None:
                rows += list((found / np.array([scale] * 14 + [1])).astype(np.float32))
        boxes, scores = [row[:4].tolist() for row in rows], [float(row[-1]) for row in rows]
        distinct = [rows[index] for index in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.3)]
        # A vector made from fewer pixels would say nothing about whose face it is.
        large = [row for row in distinct if row[3] >= SMALLEST_FACE]
        return sorted(large, key=lambda row: -row[2] * row[3])

    def _embed(self, picture: Image.Image, row: Row) -> list[float]:
        """Alignment only samples pixels, so a large face is first averaged down."""
        around = _box(np.array([*row[:2] - row[2:4], *3 * row[2:4]]), picture)
        factor = max(1, int(row[3] / _ALIGNED_SIDE))
        edges = around.x, around.y, around.x + around.width, around.y + around.height
        moved = row.copy()
        moved[4:14] = (row[4:14] - np.tile([around.x, around.y], 5)) / factor
        aligned = self._aligner.alignCrop(as_bgr(picture.reduce(factor, edges)), moved)
        self._network.setInput(cv2.dnn.blobFromImage(aligned, swapRB=True), "data")
        vector = self._network.forward()[0].astype(float)
        return list(np.round(vector / np.linalg.norm(vector), 6).tolist())


def _box(row: Row, picture: Image.Image) -> Box:
    """The part that lies inside the picture."""
    x, y = np.clip(row[:2].round(), 0, np.subtract(picture.size, 1)).astype(int).tolist()
    right, bottom = np.clip((row[:2] + row[2:4]).round(), (x + 1, y + 1), picture.size).tolist()
    return Box(x=x, y=y, width=int(right) - x, height=int(bottom) - y)
