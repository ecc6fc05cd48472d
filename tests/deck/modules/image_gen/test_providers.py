"""Falling back to Replicate, Stability and OpenAI, whose stand-ins speak their formats."""

import base64

import pytest
from aiohttp import web

from contract.base import Tier
from contract.errors import InvalidOutput
from contract.modules.image_gen import MAX_SEED
from providers.base import Target
from providers.commercial.downloads import file_address
from providers.pictures import MAX_PICTURE_BYTES
from tests.deck.modules.image_gen.pictures import (
    KEYS,
    PROMPT,
    codes,
    disc,
    draw,
    factory,
    opened,
    square,
)
from tests.support import deck as decks
from tests.support.fake_images import drawing
from tests.support.fakes import FakeProvider

pytestmark = pytest.mark.usefixtures("studio")

PROVIDERS = ["replicate", "stability", "openai"]


def at(*names, cap=None):
    external = {"providers_allowed": list(names), "max_cost_per_request": cap}
    return {"deployment": {"mode": "EXTERNAL", "external": external}}


def posts(api):
    return [call for call in api.calls if call.method == "POST"]


def test_a_failing_worker_falls_back_to_one_prediction_at_replicate(user, pod, api):
    pod.behaviour = "failed"
    reply = user.execute(draw({"size": "320x180", "seed": 5}))
    submission, *polls, download = api.calls
    assert submission.path == "/v1/models/black-forest-labs/flux-schnell/predictions"
    fixed = {"output_format": "png", "go_fast": False}
    assert submission.body == {
        "input": {"prompt": PROMPT, "aspect_ratio": "16:9", "seed": 5, **fixed}
    }
    assert [(each.method, each.path) for each in polls] == [("GET", "/v1/predictions/p0")] * 2
    assert {each.key for each in (submission, *polls)} == {KEYS["replicate"]}
    assert (download.path, download.key) == ("/files/p0/out-0.png", None)
    (picture,) = reply["result"]["data"]["images"]
    assert (opened(picture["file"]).size, picture["seed"]) == ((320, 180), 5)
    assert disc(opened(picture["file"])) == pytest.approx((90, 90), abs=2)
    assert (reply["status"]["code"], reply["metadata"]["cost_units"]) == ("FALLBACK", 0.003)
    assert user.story(reply)[3:6] == ["TRANSFORM ERROR", "FALLBACK FALLBACK", "TRANSFORM SUCCESS"]


def test_stability_gets_a_form_for_each_picture(user, api):
    reply = user.execute(draw({"size": "200x300", "seed": 0, "count": 2}, **at("stability")))
    assert {(each.path, each.key) for each in api.calls} == {
        ("/v2beta/stable-image/generate/core", KEYS["stability"])
    }
    form = {"prompt": PROMPT, "aspect_ratio": "2:3", "output_format": "png"}
    # Its own 0 would be a random seed.
    assert [each.body for each in api.calls] == [form | {"seed": str(n)} for n in (MAX_SEED, 1)]
    assert [each["seed"] for each in reply["result"]["data"]["images"]] == [0, 1]
    assert reply["metadata"]["cost_units"] == 0.06


def test_openai_is_priced_by_its_tokens_and_takes_no_seed(user, api):
    reply = user.execute(draw({"size": "256x144", "seed": 5}, **at("openai")))
    (call,) = api.calls
    assert (call.path, call.key) == ("/v1/images/generations", decks.KEYS["openai"])
    asked = {"model": "gpt-image-2.6-flare", "size": "1536x1024", "quality": "medium"}
    assert call.body == asked | {"prompt": PROMPT}
    (picture,) = reply["result"]["data"]["images"]
    assert (picture["seed"], codes(reply)) == (None, ["SEED_IGNORED"])
    assert reply["metadata"]["cost_units"] == pytest.approx(10 * 5e-6 + 400 * 30e-6)


@pytest.mark.parametrize("fault", [500, 429, "rubbish", "drop"])
def test_each_provider_is_asked_once_and_no_error_quotes_the_prompt(user, api, fault):
    api.behaviour = fault
    reply = user.post("/v1/execute", json=draw(**at(*PROVIDERS)))
    keys = [*KEYS.values(), decks.KEYS["openai"]]
    assert (reply.is_server_error, [call.key for call in api.calls]) == (True, keys)
    seen = reply.text + str(user.steps(reply.json()))
    assert not any(secret in seen for secret in ("faro", *keys))


@pytest.mark.parametrize(
    ("name", "cap"), [("replicate", 0.005), ("stability", 0.05), ("openai", 0.1)]
)
def test_all_the_pictures_are_priced_before_the_first(user, api, name, cap):
    reply = user.execute(draw({"count": 2}, **at(name, cap=cap)), 402)
    assert (reply["errors"][0]["code"], api.calls) == ("COST_CAP_EXCEEDED", [])
    user.execute(draw({"size": "16x16"}, **at(name, cap=cap)))


def test_another_model_needs_a_price_under_a_cap(studio, user, api):
    studio.configure({"providers": {"replicate": {"models": {"IMAGE_GEN": "me/mine:5c7d"}}}})
    request = draw({"size": "16x16"}, **at("replicate", cap=1))
    assert user.execute(request, 402)["errors"][0]["code"] == "UNKNOWN_PRICE"
    studio.configure({"providers": {"replicate": {"usd_per_image": 0.02}}})
    assert user.execute(request)["metadata"]["cost_units"] == 0.02
    (call,) = posts(api)
    assert (call.path, call.body["version"]) == ("/v1/predictions", "me/mine:5c7d")


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_prompt_leaves_masked(user, api, name):
    prompt = "A card for ana@example.com"
    user.execute(draw({"size": "16x16"}, prompt, **at(name), context={"pii_filter": True}))
    (call,) = posts(api)
    assert call.body.get("input", call.body)["prompt"] == "A card for [EMAIL]"


def test_a_sensitive_prompt_and_a_self_hosted_factory_reach_no_provider(studio, user, pod, api):
    pod.behaviour = "failed"
    user.execute(draw(security={"data_sensitivity": "HIGH"}), 502)
    factory(studio, mode="SELF_HOSTED")
    user.execute(draw(), 502)
    assert (len(pod.jobs), api.calls) == (2, [])


@pytest.mark.parametrize(
    ("name", "status", "body"),
    [
        ("stability", 403, {"id": "1", "name": "content_moderation", "errors": ["Flagged"]}),
        ("openai", 400, {"error": {"code": "moderation_blocked", "message": "Rejected"}}),
    ],
)
def test_a_refused_prompt_is_not_taken_elsewhere(user, pod, api, name, status, body):
    api.behaviour = web.json_response(body, status=status)
    first = {"tier_preference": ["EXTERNAL"], "external": {"providers_allowed": [name]}}
    reply = user.execute(draw(deployment=first), 400)
    assert (reply["errors"][0]["code"], len(api.calls), pod.jobs) == ("CONTENT_REFUSED", 1, [])


def test_a_language_that_stability_refuses_falls_back(user, api):
    refusal = web.json_response({"name": "invalid_language", "errors": ["English"]}, status=422)
    api.behaviour = lambda call: refusal if "stable-image" in call.path else "ok"
    reply = user.execute(draw({"size": "16x16"}, **at("stability", "openai")))
    assert reply["status"]["deployment_used"]["fallback_reason"] == "EXTERNAL_UNSUPPORTED"


@pytest.mark.parametrize(
    ("name", "ending", "reason"),
    [
        ("stability", {"finish_reason": "CONTENT_FILTERED"}, "UNSUPPORTED"),
        (
            "stability",
            {"image": base64.b64encode(drawing(64, 64)[:200]).decode()},
            "INVALID_OUTPUT",
        ),
        ("stability", {"image": "not base64"}, "INVALID_OUTPUT"),
        ("replicate", {"status": "failed", "error": "NSFW content detected"}, "UNSUPPORTED"),
        ("replicate", {"status": "failed", "error": f"Could not draw {PROMPT}"}, "ERROR"),
        ("replicate", {"output": []}, "INVALID_OUTPUT"),
    ],
)
def test_a_picture_that_is_withheld_or_broken_falls_back(user, api, name, ending, reason):
    api.images.ending = ending
    reply = user.execute(draw({"size": "16x16"}, **at(name, "openai")))
    used = reply["status"]["deployment_used"]
    assert (used["provider_used"], used["fallback_reason"]) == ("openai", f"EXTERNAL_{reason}")
    assert "faro" not in used["original_error"]
    (failed,) = (each for each in user.steps(reply) if each["status_code"] == "ERROR")
    assert failed["cost_units"] is None


def test_a_workers_broken_picture_falls_back(user, pod):
    (picture,) = square(b"", {"seed": 1})["images"]
    pod.results["IMAGE_GEN"] = {"images": [picture | {"file": picture["file"][:400]}]}
    used = user.execute(draw({"size": "16x16"}))["status"]["deployment_used"]
    assert used["fallback_reason"] == "SELF_HOSTED_INVALID_OUTPUT"


def test_a_poll_that_fails_is_repeated_and_the_prediction_is_not(user, api):
    api.behaviour = lambda call: 503 if len(api.calls) == 2 else "ok"
    assert user.execute(draw({"size": "16x16"}, **at("replicate")))["status"]["code"] == "SUCCESS"
    assert len(posts(api)) == 1


def test_a_prediction_that_takes_too_long_is_cancelled(studio, user, api):
    api.images.ending = {"status": "processing", "output": None}
    factory(studio, external={"timeout_ms": 2000})
    user.execute(draw(**at("replicate")), 504)
    decks.eventually(lambda: posts(api)[-1].path == "/v1/predictions/p0/cancel")


def test_a_file_is_fetched_from_no_other_server_and_only_up_to_a_size(user, api):
    def refusal():
        return user.execute(draw(**at("replicate")), 502)["errors"][0]["message"]

    with FakeProvider() as other:
        api.images.ending = {"output": [f"{other.origin}/files/p0/out-0.png"]}
        assert "not at one of its own hosts" in refusal()
        api.images.ending = {}
        moved = web.Response(status=302, headers={"Location": f"{other.origin}/files/p0/a.png"})
        api.behaviour = lambda call: moved if call.path.startswith("/files") else "ok"
        assert "redirect" in refusal()
        assert other.calls == []
    huge = web.Response(body=bytes(MAX_PICTURE_BYTES + 1))
    api.behaviour = lambda call: huge if call.path.startswith("/files") else "ok"
    assert "larger than" in refusal()


def test_only_replicates_own_hosts_count_as_its_own():
    target = Target("replicate", Tier.EXTERNAL, "litellm", "replicate", "IMAGE_REPLICATE")
    for own in ("https://replicate.delivery/a/out-0.png", "https://pbxt.replicate.delivery/a.png"):
        assert str(file_address(target, own)) == own
    for other in (
        "http://replicate.delivery/a.png",
        "https://replicate.delivery:8443/a.png",
        "https://replicate.delivery.example/a.png",
        "https://not-replicate.delivery/a.png",
        "https://replicate.delivery@example.com/a.png",
        "https://example.com/replicate.delivery",
        "https://\0",
        None,
    ):
        with pytest.raises(InvalidOutput):
            file_address(target, other)
