"""IMAGE_GEN through each route and command, and what DECK itself does to a picture."""

import json
from pathlib import Path

import jsonschema
import openai
import pytest
from PIL import Image

from contract.modules.image_gen import IMAGE_GEN, MAX_SEED, PictureOptions
from contract.request import Request
from deck.alfred.handling import Handling
from deck.alfred.routing.plan import make_plan
from deck.alfred.routing.targets import Setup
from deck.config.loader import ConfigFile
from tests.deck.modules.image_gen.pictures import KEYS, PROMPT, codes, disc, draw, factory, opened
from tests.support.batches import finished, statuses, submit
from tests.support.deck import contract


@pytest.fixture
def generate(studio, user):
    url, direct = f"{studio.url}/v1", openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=url, api_key=user.token, http_client=direct) as client:
        usual = {"model": "gpt-image-2.6-flare", "prompt": PROMPT, "size": "64x64"}
        yield lambda **fields: client.images.generate(**usual | fields)


def seeds(pod):
    drawings = [job for job in pod.jobs if job["routing"]["module"] == "IMAGE_GEN"]
    return [job["payload"]["options"]["seed"] for job in drawings]


@pytest.mark.parametrize(
    ("options", "size", "diameter", "warnings"),
    [
        ({"size": "200x200"}, (200, 200), 100, []),
        ({"size": "200x120", "format": "jpeg"}, (200, 120), 100, []),
        ({"size": "200x120", "fit": "inside", "format": "webp"}, (120, 120), 60, []),
        ({"size": "500x800"}, (500, 800), 400, ["ENLARGED"]),
    ],
)
def test_deck_resizes_crops_and_encodes(studio, user, options, size, diameter, warnings):
    reply = user.execute(draw(options))
    (image,) = reply["result"]["data"]["images"]
    picture = opened(image["file"])
    assert picture.size == (image["width"], image["height"]) == size
    assert picture.format.lower() == image["format"] == options.get("format", "png")
    assert disc(picture) == pytest.approx((diameter, diameter), abs=4)
    assert codes(reply) == warnings


def test_each_picture_is_a_job_and_the_result_is_stored_encrypted(studio, user, pod):
    reply = user.execute(draw({"size": "64x64", "count": 3, "seed": MAX_SEED - 1}))
    data = reply["result"]["data"]
    assert seeds(pod) == [each["seed"] for each in data["images"]] == [MAX_SEED - 1, MAX_SEED, 0]
    assert {job["payload"]["options"]["count"] for job in pod.jobs} == {1}
    jsonschema.validate(data, user.get(f"/v1/schemas/{reply['result']['schema']}").json())
    assert user.get("/v1/content", params={"ref": reply["storage"]["output_ref"]}).json() == data
    readable = studio.readable()
    assert b"faro rojo" not in readable
    assert data["images"][0]["file"][-60:].encode() not in readable
    batch = finished(user, submit(user, [draw({"count": 0}), draw({"size": "16x16"})]))
    assert statuses(batch) == ["ERROR", "SUCCESS"]


def test_the_pictures_that_were_made_outlive_a_failure(studio, user, pod, generate):
    factory(studio, mode="SELF_HOSTED")
    pod.behaviour = lambda _: "failed" if len(pod.jobs) % 3 == 0 else "ok"
    reply = user.execute(draw({"size": "64x64", "count": 4}))
    assert (reply["status"]["code"], codes(reply)) == ("PARTIAL", ["GAP"])
    assert (len(reply["result"]["data"]["images"]), reply["quality"]["coverage"]) == (2, 0.5)
    assert len(generate(n=4).data) == 2


def test_with_no_gpu_and_no_key_it_says_what_to_configure(local_deck, user):
    factory(local_deck, external={"providers_allowed": ["replicate"]})
    refusal = user.execute(draw(), 403)
    (listed,) = (m for m in user.get("/v1/modules").json()["modules"] if m["module"] == "IMAGE_GEN")
    assert (listed["available"], listed["reason"]) == (False, refusal["errors"][0]["message"])
    for advice in ("no GPU", "services.factory", "WORKER_IMAGE_MODEL", "deck vault set replicate"):
        assert advice in listed["reason"]
    assert not any(step.startswith("TRANSFORM") for step in user.story(refusal))


@pytest.mark.parametrize(
    ("environment", "first"),
    [
        ({"WORKER_DEVICE": "cpu"}, []),
        ({"WORKER_DEVICE": "cpu", "WORKER_IMAGE_MODEL": "flux"}, ["local"]),
        ({"WORKER_DEVICE": "cuda"}, ["local"]),
    ],
)
def test_the_default_policy_needs_only_a_gpu_a_model_or_a_key(
    tmp_path, monkeypatch, environment, first
):
    monkeypatch.delenv("DECK_CONFIG", raising=False)
    config = ConfigFile(tmp_path / "deployment.yaml").current()
    setup = Setup(config, KEYS | {"openai": "key"}, environment, Path())
    plan = make_plan(Request.model_validate(draw()), IMAGE_GEN, PictureOptions(), setup, Handling())
    names = [each.target.name for each in plan.candidates]
    assert names == [*first, "replicate", "stability", "openai"]


def test_openais_sdk_gets_its_pictures(generate, pod):
    reply = generate(n=2, size="96x64", output_format="webp", extra_body={"seed": 3})
    pictures = [opened(each.b64_json) for each in reply.data]
    assert [(each.size, each.format) for each in pictures] == [((96, 64), "WEBP")] * 2
    assert (reply.size, reply.output_format, seeds(pod)) == ("96x64", "webp", [3, 4])
    (linked,) = generate(size="auto", response_format="url").data
    kind, file = linked.url.split(",")
    assert (kind, opened(file).size) == ("data:image/png;base64", (1024, 1024))


def test_pictures_are_replayed_only_on_the_callers_key(generate, pod):
    generate(), generate()
    assert len(set(seeds(pod))) == 2
    first, second = (generate(extra_headers={"Idempotency-Key": "order-1"}) for _ in range(2))
    assert (first.data, len(pod.jobs)) == (second.data, 3)


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"prompt": " "}, 400, "empty"),
        ({"prompt": "word " * 801}, 413, "4,000 characters"),
        ({"size": "large"}, 400, "size"),
        ({"size": "0x64"}, 400, "from 16 to 2,048"),
        ({"size": "4096x64"}, 400, "from 16 to 2,048"),
        ({"n": 11}, 400, "count"),
        ({"extra_body": {"seed": -1}}, 400, "seed"),
        ({"output_format": "svg"}, 400, "output_format"),
        ({"background": "transparent"}, 400, "opaque"),
        ({"stream": True}, 400, "stream"),
    ],
)
def test_bad_input_is_refused_before_any_call(generate, pod, api, fields, status, cause):
    with pytest.raises(openai.APIStatusError, match=cause) as refusal:
        generate(**fields)
    assert (refusal.value.status_code, pod.jobs, api.calls) == (status, [], [])


def test_deck_generate_writes_files(studio, pod, tmp_path, monkeypatch):
    two = ("--size", "80x40", "--count", 2, "--seed", 4, "--output", tmp_path / "faro.JPG")
    paths = studio.cli("generate", PROMPT, *two).stdout.split()
    assert paths == [str(tmp_path / f"faro-{number}.JPG") for number in (1, 2)]
    for path in paths:
        with Image.open(path) as picture:
            assert (picture.size, picture.format) == ((80, 40), "JPEG")
    studio.cli("generate", PROMPT, "--output", tmp_path / "none" / "a.png", status=1)
    assert seeds(pod) == [4, 5]

    monkeypatch.chdir(tmp_path)
    reply = json.loads(studio.cli("generate", PROMPT, "--json").stdout)
    (image,) = reply["result"]["data"]["images"]
    with Image.open(image["path"]) as picture:
        assert (picture.size, picture.format) == ((1024, 1024), "PNG")


def avatar(text="a fox in glasses", /, **options):
    options = {"style": "generated", "size": 64} | options
    return contract("AVATAR_GEN", {"type": "text", "content": text, "options": options})


def test_an_avatar_can_be_generated(studio, user, pod, api):
    pod.behaviour = "failed"
    reply = user.execute(avatar(shape="circle", seed=9, name="Ana Ruiz"))
    data, (asked,) = reply["result"]["data"], api.images.predictions
    picture = opened(data["file"])
    assert (data["kind"], data["seed"], picture.size) == ("generated", 9, (64, 64))
    assert (picture.getpixel((0, 0))[3], picture.getpixel((32, 32))) == (0, (255, 0, 0, 255))
    assert asked["prompt"].endswith(": a fox in glasses")
    assert "Ana" not in asked["prompt"]
    assert (reply["status"]["code"], reply["metadata"]["cost_units"]) == ("FALLBACK", 0.003)


def test_a_generated_avatar_is_new_each_time(studio, user, pod):
    user.execute(avatar()), user.execute(avatar())
    assert len(set(seeds(pod))) == 2


def test_an_avatar_that_cannot_be_generated_has_initials_or_an_error(local_deck, user):
    assert "no GPU" in user.execute(avatar(), 403)["errors"][0]["message"]
    reply = user.execute(avatar(name="Ana Ruiz"))
    assert (reply["result"]["data"]["initials"], codes(reply)) == ("AR", ["STEP_FAILED"])
    photo = avatar()
    photo["payload"] |= {"type": "image", "encoding": "base64", "content": "AAAA"}
    assert "takes a description" in user.execute(photo, 400)["errors"][0]["message"]


def test_the_factorys_policy_has_no_say_in_a_plain_avatar(studio, user):
    factory(studio, mode="EXTERNAL")
    request = avatar("Ana Ruiz", style="plain") | {"deployment": {"mode": "SELF_HOSTED"}}
    assert user.execute(request)["result"]["data"]["initials"] == "AR"
