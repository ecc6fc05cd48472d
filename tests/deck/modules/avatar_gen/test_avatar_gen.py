"""AVATAR_GEN, through a daemon."""

import base64
import io
import json
import unicodedata

import numpy as np
import pytest
from PIL import Image

from deck.modules.avatar_gen import drawing
from tests.deck.modules.face_vector.photos import (
    ASTRONAUT,
    COFFEE,
    centre,
    drawn,
    from_a_phone,
    jpeg,
    on_name,
    on_photo,
)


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
