"""FACE_VECTOR, through a daemon."""

import hashlib

import numpy as np
import pytest
from PIL import Image

from contract.errors import SetupError
from tests.deck.modules.face_vector.photos import (
    ASTRONAUT,
    CAMERAMAN,
    COFFEE,
    NOSE,
    centre,
    finder,
    from_a_phone,
    jpeg,
    on_photo,
)
from tests.support.deck import contract
from tests.support.worker import FACE_MODELS
from worker.engines.faces.models import HUB_FILES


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
