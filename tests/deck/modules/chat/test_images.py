"""Images in a chat: which targets get them, and in what form."""

import base64
import io
import json

import pytest
from aiohttp import web
from PIL import ExifTags, Image

from tests.support.fake_images import drawing


def inline(data):
    return f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"


PICTURE = inline(drawing(32, 32))


@pytest.fixture
def ask(user):
    def ask(url=PICTURE, status=200, **more):
        parts = [
            {"type": "text", "text": "Ticket:"},
            {"type": "image_url", "image_url": {"url": url}},
        ]
        body = {"messages": [{"role": "user", "content": parts}], **more}
        reply = user.post("/v1/chat/completions", json=body)
        assert reply.status_code == status, reply.text
        return reply.json()

    return ask


def seen(api):
    text, image = api.calls[-1].body["messages"][0]["content"]
    assert text["text"] == "Ticket:"
    head, _, data = image["image_url"]["url"].partition(",")
    picture = Image.open(io.BytesIO(base64.b64decode(data)))
    assert head == f"data:{picture.get_format_mimetype()};base64"
    return picture


def test_only_a_model_that_sees_gets_an_image(ask, deck, pod, api):
    assert ask()["model"] == "gpt-6-luna"
    assert (seen(api).format, len(api.calls), pod.calls) == ("PNG", 1, [])

    own = {"endpoint": api.url, "protocol": "openai", "models": {"CHAT": "Qwen-VL"}}
    deck.grace(mode="SELF_HOSTED", self_hosted=own)
    assert "vision_models" in ask(status=403)["error"]["message"]
    deck.configure({"vision_models": ["Qwen-VL"]})
    assert ask(context={"pii_filter": True})["model"] == "Qwen-VL"


def test_anthropic_gets_it_in_its_own_form(ask, deck, api):
    deck.vault.set("anthropic", "sk-ant-51d0c8")
    ask(model="anthropic")
    source = api.calls[-1].body["messages"][0]["content"][1]["source"]
    assert (source["type"], source["media_type"]) == ("base64", "image/png")


def test_no_provider_gets_an_image_under_pii_filter(ask, deck, api):
    deck.configure({"security": {"pii_filter": True}})
    assert "cannot mask" in ask(status=403)["error"]["message"]
    assert not api.calls


def test_a_phones_photo_arrives_upright_small_and_with_no_place_and_fits_a_cap(ask, deck, api):
    deck.grace(external={"max_cost_per_request": 0.01})
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (40.0, 25.0, 1.0)
    Image.effect_noise((2560, 640), 60).save(file, "jpeg", exif=exif)
    ask(inline(file.getvalue()))
    picture = seen(api)
    assert (picture.format, picture.size, dict(picture.getexif())) == ("JPEG", (512, 2048), {})


def test_deck_fetches_an_address_itself_and_only_from_a_listed_host(ask, deck, api):
    address = f"{api.origin}/ticket.png"
    api.behaviour = lambda call: "ok" if call.body else web.Response(body=drawing(48, 16))
    assert ask(address, 403)["error"]["code"] == "url_not_allowed"
    assert not api.calls
    deck.configure({"security": {"url_hosts": [f"127.0.0.1:{api.port}"]}})
    ask(address)
    assert seen(api).size == (48, 16)
    assert "ticket.png" not in json.dumps(api.calls[-1].body)


@pytest.mark.parametrize(
    ("url", "code"),
    [
        (inline(b"%PDF-1.7"), "invalid_image"),
        (inline(drawing(64, 64)[:-40]), "invalid_image"),
        ("data:image/png,plain", "invalid_image"),
        ("data:image/png;base64,ñ", "invalid_base64"),
    ],
    ids=["pdf", "cut", "not base64", "faulty base64"],
)
def test_what_is_no_image_reaches_no_target(ask, api, url, code):
    assert ask(url, 400)["error"]["code"] == code
    assert not api.calls
