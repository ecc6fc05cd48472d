"""Photos and requests for the tests of FACE_VECTOR and AVATAR_GEN."""

import base64
import io

import pytest
from PIL import ExifTags, Image
from skimage import data

from contract.modules.face_vector import FaceOptions, Faces
from tests.support.deck import contract
from tests.support.worker import FACE_MODELS
from worker.engines.base import Control, Host, Task
from worker.engines.faces.engine import FaceFinder
from worker.settings import Settings

ASTRONAUT = Image.fromarray(data.astronaut())
NOSE = (223, 122)
CAMERAMAN = Image.fromarray(data.camera())
COFFEE = Image.fromarray(data.coffee())


def jpeg(picture, **options):
    output = io.BytesIO()
    picture.save(output, "jpeg", quality=92, **options)
    return output.getvalue()


def from_a_phone(picture):
    """Stored on its side, with a note of where it was taken."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "at-home"
    return jpeg(picture.rotate(90, expand=True), exif=exif, comment="at-home")


def on_photo(module, photo, options=None, **blocks):
    content = base64.b64encode(photo).decode()
    payload = {"type": "image", "encoding": "base64", "content": content, "options": options or {}}
    return contract(module, payload, **blocks)


def on_name(name, **options):
    return contract("AVATAR_GEN", {"type": "text", "content": name, "options": options})


def drawn(reply):
    return Image.open(io.BytesIO(base64.b64decode(reply["result"]["data"]["file"])))


def finder(folder):
    return FaceFinder(Host(Settings(WORKER_FACE_MODEL=folder), "cpu", lambda progress: None))


@pytest.fixture(scope="module")
def find():
    engine = finder(str(FACE_MODELS))

    def find(photo, **options):
        answer = engine.run(Task("image", photo, FaceOptions(**options)), Control())
        return Faces.model_validate(answer.data).faces

    return find


def centre(box):
    return box.x + box.width / 2, box.y + box.height / 2
