"""FACE_VECTOR and AVATAR_GEN, on the real models.

The photographs are scikit-image's: NASA's of Eileen Collins (public domain), Lav Varshney's of a
cameraman (CC0), and Rachel Michetti's of a cup of coffee (CC0).
"""

import base64
import hashlib
import io
import json
import unicodedata

import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage import data

from contract.errors import SetupError
from contract.modules.faces import FaceOptions, Faces
from deck.modules.avatar_gen import drawing
from tests.support.deck import contract
from tests.support.worker import FACE_MODELS
from worker.engines.base import Control, Host, Task
from worker.engines.faces.engine import HUB_FILES, FaceFinder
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


def test_the_models_under_test_are_the_published_defaults():
    files = [(FACE_MODELS / name).read_bytes() for _, name in HUB_FILES.values()]
    assert [hashlib.sha256(file).hexdigest() for file in files] == [
        "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
        "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    ]


def test_one_face_stays_close_to_itself_and_far_from_another(find):
    (face,) = find(jpeg(ASTRONAUT))
    assert centre(face.box) == pytest.approx(NOSE, abs=12)
    assert (len(face.embedding), np.linalg.norm(face.embedding)) == (128, pytest.approx(1, 1e-4))
    for photo in (
        jpeg(ASTRONAUT.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
        jpeg(ASTRONAUT.rotate(15).convert("L")),
        jpeg(ASTRONAUT.resize((256, 256))),
        jpeg(ASTRONAUT.resize((2000, 2200), box=(160, 50, 290, 193))),
        from_a_phone(ASTRONAUT),
    ):
        (again,) = find(photo)
        assert np.dot(face.embedding, again.embedding) > 0.7
    (stranger,) = find(jpeg(CAMERAMAN))
    assert np.dot(face.embedding, stranger.embedding) < 0.3


def test_the_largest_face_comes_first(find):
    group = Image.new("RGB", (1800, 900))
    group.paste(ASTRONAUT, (0, 0))
    group.paste(ASTRONAUT.resize((900, 900)), (900, 0))
    assert [face.box.x > 900 for face in find(jpeg(group))] == [True, False]
    assert [face.box.x > 900 for face in find(jpeg(group), max_faces=1)] == [True]


@pytest.mark.parametrize("size", [(600, 400), (1, 1), (4000, 3), (21, 30)])
def test_no_face_gives_no_vector(find, size):
    assert find(jpeg(COFFEE.resize(size))) == []


def test_missing_models_say_how_to_get_them(tmp_path, monkeypatch):
    with pytest.raises(SetupError, match=r"the Hub's opencv/face_detection_yunet"):
        finder(str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(SetupError, match=r"Cannot download.*set WORKER_FACE_MODEL to a folder"):
        finder(None)


def test_vectors_are_secret_and_merge_one_persons_records(local_deck, user):
    records = []
    for picture in (ASTRONAUT, CAMERAMAN, ASTRONAUT.rotate(10).resize((400, 400))):
        request = on_photo("FACE_VECTOR", jpeg(picture), security={"data_sensitivity": "LOW"})
        records.append({"faces": user.execute(request)["result"]["data"]["faces"]})
        assert {step["data_sensitivity"] for step in user.steps(request)} == {"SECRET"}
    assert records[0]["faces"][0]["space"] == "sface:fb143eea0783"
    reply = user.execute(contract("ID_CONSOLIDATION", {"type": "structured", "content": records}))
    assert [each["records"] for each in reply["result"]["data"]["people"]] == [[0, 2], [1]]


@pytest.mark.parametrize("module", ["FACE_VECTOR", "AVATAR_GEN"])
def test_a_photo_never_reaches_an_ordinary_remote_worker(deck, user, pod, api, module):
    (error,) = user.execute(on_photo(module, jpeg(ASTRONAUT)), 403)["errors"]
    assert "E2E_STRICT" in error["message"]
    assert not pod.jobs + api.calls


@pytest.mark.parametrize("module", ["FACE_VECTOR", "AVATAR_GEN"])
def test_a_damaged_or_oversized_photo_is_refused(deck, user, module):
    (error,) = user.execute(on_photo(module, jpeg(ASTRONAUT)[:5000]), 400)["errors"]
    assert error["code"] == "INVALID_IMAGE"
    deck.configure({"limits": {"image_megapixels": 1}})
    (error,) = user.execute(on_photo(module, jpeg(Image.new("L", (1500, 1000)))), 413)["errors"]
    assert "image_megapixels" in error["message"]


def test_a_portrait_is_upright_centred_and_bare_of_metadata(local_deck, user, find):
    photo = from_a_phone(ASTRONAUT)
    reply = user.execute(on_photo("AVATAR_GEN", photo, {"format": "jpeg", "size": 200}))
    file, picture = base64.b64decode(reply["result"]["data"]["file"]), drawn(reply)
    assert (reply["result"]["data"]["kind"], picture.size) == ("portrait", (200, 200))
    assert (b"at-home" in photo, b"at-home" in file, dict(picture.getexif())) == (True, False, {})
    assert {step["data_sensitivity"] for step in user.steps(reply)} == {"SECRET"}
    (face,) = find(file)
    assert centre(face.box) == pytest.approx((100, 100), abs=8)
    assert 80 < face.box.height < 130


def test_a_photo_with_no_face_gives_initials_or_says_so(local_deck, user):
    assert user.execute(on_photo("AVATAR_GEN", jpeg(COFFEE)), 400)["errors"][0]["code"] == "NO_FACE"
    reply = user.execute(on_photo("AVATAR_GEN", jpeg(COFFEE), {"name": "Ana Ruiz"}))
    assert (reply["result"]["data"]["initials"], reply["warnings"][-1]["code"]) == ("AR", "NO_FACE")


def test_initials_need_no_face_model(deck, user, pod):
    reply = user.execute(on_photo("AVATAR_GEN", jpeg(ASTRONAUT), {"name": "Ana Ruiz"}))
    assert reply["warnings"][-1]["code"] == "STEP_FAILED"
    assert drawn(reply).tobytes() == drawn(user.execute(on_name("ana ruiz\r\n"))).tobytes()
    circle = drawn(user.execute(on_name("Ana Ruiz", shape="circle", format="webp", size=64)))
    assert [circle.getpixel(at)[3] for at in ((1, 1), (32, 4))] == [0, 255]
    assert not pod.jobs


def test_accents_are_drawn_and_a_missing_letter_is_never_a_box(deck, user):
    names = ("Angela Nunez", unicodedata.normalize("NFD", "ángela ñúñez"))
    plain, accented = (np.asarray(drawn(user.execute(on_name(name)))) for name in names)
    top = np.flatnonzero((plain == 255).all(axis=2).any(axis=1))[0]
    marks = (accented[: top - 2] == 255).all(axis=2)
    assert marks[:, :128].any()
    assert marks[:, 128:].any()
    assert (plain[top:] != accented[top:]).mean() < 0.01
    assert user.execute(on_name("王 伟"), 400)["errors"][0]["code"] == "UNSUPPORTED_SCRIPT"
    assert user.execute(on_name("12 !"), 400)["errors"][0]["code"] == "EMPTY_INPUT"


@pytest.mark.parametrize(
    ("name", "letters"),
    [
        ("Íñigo Álvarez", "ÍÁ"),
        ("María García López", "MG"),
        ("José Luis de la Peña Ortiz", "JP"),
        ("Dra. Núñez, Elena", "EN"),
        ("Sam T. O'Neill Jr.", "SO"),
        ("Mary Smith-Jones", "MS"),
        ("Jean-Luc Martin", "JM"),
        ("ana.ruiz@example.com", "AR"),
        ("Олег", "О"),  # noqa: RUF001
    ],
)
def test_initials(name, letters):
    assert drawing.initials(name) == letters


def test_an_english_middle_name_is_not_a_surname():
    assert drawing.initials("Mary Ann Smith", "en") == "MS"


def test_the_command_writes_the_avatar(local_deck, tmp_path):
    photo, avatar = tmp_path / "photo.jpg", tmp_path / "avatar.png"
    photo.write_bytes(jpeg(ASTRONAUT))
    done = local_deck.cli(
        "run", "AVATAR_GEN", photo, "--option", "shape=circle", "--output", avatar
    )
    assert json.loads(done.stdout)["kind"] == "portrait"
    assert Image.open(io.BytesIO(avatar.read_bytes())).getpixel((1, 1))[3] == 0
    done = local_deck.cli("run", "AVATAR_GEN", "--output", avatar, stdin="Íñigo Álvarez\n".encode())
    assert json.loads(done.stdout)["initials"] == "ÍÁ"
    assert Image.open(io.BytesIO(avatar.read_bytes())).size == (256, 256)
