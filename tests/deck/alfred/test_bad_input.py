"""Bad input gets a 4xx that names the cause and an ERROR step, and no target hears of it."""

import json
from uuid import uuid4

import httpx
import pytest

from tests.support import audio
from tests.support.deck import contract, embedding, merged, speech
from tests.support.fakes import worker_error

SAMPLES = audio.speech(8)[0]
CLIP = audio.wav(SAMPLES)
M4A = audio.m4a_index_last(SAMPLES)
TEXT = embedding("hola")


def nested(depth):
    return [nested(depth - 1)] if depth else "x"


CASES = {
    "not audio": (speech(b"%PDF-1.7 " * 200), 400, "INVALID_AUDIO", "audio"),
    "raw samples": (speech(CLIP[44:]), 400, "INVALID_AUDIO", "audio"),
    "empty": (speech(b""), 400, "EMPTY_INPUT", "empty"),
    "wav cut in its header": (speech(CLIP[:30]), 400, "TRUNCATED_AUDIO", "cut"),
    "truncated m4a": (speech(M4A[: len(M4A) // 2]), 400, "TRUNCATED_AUDIO", "cut"),
    "video alone": (speech(audio.video_without_audio()), 400, "NO_AUDIO_TRACK", "track"),
    "wrong hash": (speech(CLIP, payload={"content_hash": "0" * 64}), 400, "HASH_MISMATCH", "hash"),
    "bad base64": (speech(CLIP, payload={"content": "@@@"}), 400, "INVALID_BASE64", "base64"),
    "language": (speech(CLIP, {"language": "xx"}), 400, "UNSUPPORTED_LANGUAGE", "xx"),
    "option": (speech(CLIP, {"langauge": "es"}), 400, "INVALID_REQUEST", "langauge"),
    "module": (merged(TEXT, {"routing": {"module": "NOPE"}}), 404, "UNKNOWN_MODULE", "NOPE"),
    "version": (merged(TEXT, {"contract_version": "3.0"}), 400, "INVALID_REQUEST", "version"),
    "field": (merged(TEXT, {"security": {"sensitivity": "HIGH"}}), 400, "INVALID_REQUEST", "sens"),
    "type": (contract("ASR_ENGINE", TEXT["payload"]), 400, "WRONG_PAYLOAD_TYPE", "audio"),
    "blank item": (embedding(["hola", "", "adiós"]), 400, "EMPTY_INPUT", "position 1"),
    "NUL": (embedding("a\0b"), 400, "INVALID_TEXT", "NUL"),
    "surrogate": (embedding("a\ud800b"), 400, "INVALID_TEXT", "surrogate"),
    "NUL key": (embedding("a", context={"ambiente": {"k\0": 1}}), 400, "INVALID_TEXT", "NUL"),
    "NUL module": (merged(TEXT, {"routing": {"module": "a\0"}}), 400, "INVALID_TEXT", "NUL"),
    "many texts": (embedding(["a"] * 2049), 413, "LIMIT_EXCEEDED", "2048"),
    "deep": (embedding("a", context={"ambiente": {"a": nested(70)}}), 413, "LIMIT_EXCEEDED", "64"),
    "endpoint": (
        embedding("a", deployment={"self_hosted": {"endpoint": "http://127.0.0.1:9/runsync"}}),
        403,
        "ENDPOINT_NOT_CONFIGURED",
        "endpoint",
    ),
    "url": (
        speech(b"", payload={"encoding": "url", "content": "http://127.0.0.1:9/a.wav"}),
        403,
        "URL_NOT_ALLOWED",
        "url_hosts",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_bad_input_ends_the_request(deck, user, pod, api, case):
    request, status, code, cause = CASES[case]
    reply = user.execute(request, status)
    (error,) = reply["errors"]
    assert (reply["status"]["code"], error["code"]) == ("ERROR", code)
    assert cause in error["message"]
    last = user.steps(request)[-1]
    assert (last["step_type"], last["error_code"]) == ("ERROR", code)
    assert not pod.calls
    assert not api.calls


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"null", b'{"a": NaN}', b"\xff", b"[" * 10**5])
def test_a_body_that_is_no_request_is_logged_too(deck, user, body):
    reply = user.post("/v1/execute", content=body)
    assert reply.status_code in (400, 413)
    assert user.story(reply.json()) == ["INIT SUCCESS", "ERROR ERROR"]


def test_input_that_the_worker_refuses_is_no_mark_against_it(deck, user, pod, api):
    pod.behaviour = lambda given: worker_error(given, "TEXT_TOO_LONG", "Too long")
    for _ in range(4):
        assert user.execute(embedding(str(uuid4())), 400)["errors"][0]["code"] == "TEXT_TOO_LONG"
    plan = user.post("/v1/route", json=TEXT).json()
    assert (plan["attempts"][0]["breaker"], api.calls) == ("closed", [])


def test_a_models_unstorable_characters_are_cleaned(deck, user, pod, api):
    pod.text = api.text = "a\0b"
    for mode in ("SELF_HOSTED", "EXTERNAL"):
        reply = user.execute(speech(CLIP, deployment={"mode": mode}))
        assert reply["result"]["data"]["text"] == "ab"


@pytest.mark.parametrize("tag", ["es-ES", "ES", "es_MX"])
def test_every_target_gets_the_plain_language_code(deck, user, pod, api, tag):
    pod.behaviour = "failed"
    user.execute(speech(CLIP, context={"lang": tag}))
    assert pod.jobs[0]["payload"]["options"]["language"] == api.calls[0].body["language"] == "es"


def test_an_empty_language_means_detect(deck, user, pod):
    user.execute(speech(CLIP, {"language": ""}, context={"lang": "es"}))
    assert pod.jobs[0]["payload"]["options"]["language"] is None


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", "Basic a", "Bearer é"])
def test_every_route_but_health_needs_a_token(deck, header):
    headers = {"Authorization": header.encode()} if header else {}
    with httpx.Client(base_url=deck.url, headers=headers, trust_env=False, verify=False) as anyone:
        assert anyone.get("/health").status_code == 200
        for path in ("execute", "embeddings", "audio/transcriptions", "batches", "content"):
            assert anyone.post(f"/v1/{path}", content=json.dumps(TEXT)).status_code == 401
        for path in ("modules", "models", "traces", f"traces/{uuid4()}", "costs", "doctor"):
            assert anyone.get(f"/v1/{path}").status_code == 401


@pytest.mark.parametrize("number", ["1e999", str(2**64), str(-(2**63) - 1)])
def test_a_number_that_cannot_be_passed_on_is_refused(deck, user, number):
    body = json.dumps(embedding("a", context={"ambiente": {"n": "?"}})).replace('"?"', number)
    reply = user.post("/v1/execute", content=body)
    assert (reply.status_code, reply.json()["errors"][0]["code"]) == (400, "INVALID_JSON")
