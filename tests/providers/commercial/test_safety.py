"""One request a call, the right error, and no key or content where it should not be."""

import asyncio
import gc
import logging
import os
import subprocess
import sys
import traceback
import weakref
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp import web

from contract.errors import (
    BadInput,
    DeckError,
    InvalidOutput,
    RateLimited,
    RouteNotFound,
    TargetFailure,
    TargetRefused,
    TargetTimeout,
    TargetUnavailable,
    Unsupported,
)
from providers.base import Timeouts
from tests.providers.jobs import AMPLE, KEY, PRIVATE, chat, picture, provider, speech, texts, voice
from tests.support.fakes import Said

CALLS = {
    "groq-speech": ("groq", speech(prompt=PRIVATE)),
    "groq-translation": ("groq", speech(prompt=PRIVATE, task="translate")),
    "openai-speech": ("openai", speech(prompt=PRIVATE)),
    "elevenlabs-speech": ("elevenlabs", speech()),
    "deepgram-speech": ("deepgram", speech()),
    "anthropic-chat": ("anthropic", chat()),
    "azure-chat": ("azure", chat()),
    "bedrock-chat": ("bedrock", chat()),
    "gemini-chat": ("gemini", chat()),
    "gemini-picture": ("gemini", picture()),
    "gemini-voice": ("gemini", voice()),
    "mistral-embeddings": ("mistral", texts()),
    "openai-embeddings": ("openai", texts()),
    "openrouter-embeddings": ("openrouter", texts()),
    "ollama-embeddings": ("ollama", texts()),
}
every_call = pytest.mark.parametrize(("name", "job"), CALLS.values(), ids=CALLS)

FAULTS = [
    (400, Unsupported, True),
    (422, Unsupported, True),
    (401, TargetRefused, True),
    (403, TargetRefused, True),
    (404, RouteNotFound, True),
    (413, Unsupported, True),
    (429, RateLimited, True),
    (500, TargetFailure, False),
    (503, TargetUnavailable, False),
    ("drop", TargetUnavailable, False),
    ("rubbish", InvalidOutput, False),
]


@every_call
async def test_each_fault_is_one_request_and_leaks_nothing(
    api, commercial, caplog, capfd, name, job
):
    caplog.set_level(logging.DEBUG)
    await commercial.call(provider(name, api.url), job, AMPLE)
    said = []
    for behaviour, kind, unbilled in FAULTS:
        api.reset()
        api.behaviour = behaviour
        with pytest.raises(DeckError) as caught:
            await commercial.call(provider(name, api.url), job, AMPLE)
        error = caught.value
        assert (type(error), getattr(error, "unbilled", None)) == (kind, unbilled), behaviour
        assert len(api.calls) == 1, behaviour
        assert error.retry_after_s == (1 if behaviour == 429 else None)
        said += traceback.format_exception(error)
    everything = "".join([*said, caplog.text, *capfd.readouterr()])
    assert KEY not in everything
    assert PRIVATE not in everything


def says(message):
    return {"error": {"type": "invalid_request_error", "message": message}}


@pytest.mark.parametrize(
    ("status", "body", "kind", "named"),
    [
        (429, {"error": {"type": "insufficient_quota"}}, TargetRefused, "(insufficient_quota)"),
        (400, {"error": {"code": "model_decommissioned"}}, TargetRefused, "(model_decommissioned)"),
        (400, {"detail": {"status": "invalid_model_id"}}, TargetRefused, "check its model"),
        (400, {"error": {"code": "audio_too_short"}}, BadInput, "(audio_too_short)"),
        (400, {"error": {"code": "marisol"}}, Unsupported, "HTTP 400:"),
        (422, {"detail": [{"msg": "marisol"}]}, Unsupported, "HTTP 422:"),
        (400, says("Your credit balance is too low to access"), TargetRefused, "(low_credit)"),
        (400, says("prompt is too long: 9 tokens > 8"), Unsupported, "(context_length_exceeded)"),
        (400, says("API key not valid. Please pass"), TargetRefused, "(invalid_api_key)"),
        (400, {"message": "The provided model identifier is invalid."}, TargetRefused, "its model"),
        (400, {"message": "… with on-demand throughput isn't"}, TargetRefused, "inference profile"),
        (404, {"error": {"code": "DeploymentNotFound"}}, TargetRefused, "name your deployment"),
        (400, {"error": {"code": "content_filter"}}, BadInput, "moderation"),
    ],
)
async def test_an_errors_code_refines_its_meaning(api, commercial, status, body, kind, named):
    api.behaviour = web.json_response(body, status=status)
    with pytest.raises(kind) as caught:
        await commercial.call(provider("groq", api.url), speech(), AMPLE)
    assert type(caught.value) is kind
    assert named in caught.value.message


@every_call
async def test_a_provider_that_is_down_costs_nothing(api, commercial, name, job):
    api.stop()
    with pytest.raises(TargetUnavailable) as caught:
        await commercial.call(provider(name, api.url), job, AMPLE)
    assert caught.value.unbilled


@pytest.mark.parametrize("timeouts", [Timeouts(0.3, cold_start_s=600), Timeouts(600, 0, 0.3)])
async def test_a_hung_provider_times_out(api, commercial, timeouts):
    api.behaviour = "hang"
    with pytest.raises(TargetTimeout, match=r"^Timeout after 300ms$") as caught:
        await commercial.call(provider("groq", api.url), speech(), timeouts)
    assert not caught.value.unbilled


@every_call
async def test_cancellation_passes_through(api, commercial, name, job):
    api.behaviour = "hang"
    call = asyncio.create_task(commercial.call(provider(name, api.url), job, AMPLE))
    while not (api.calls or call.done()):
        await asyncio.sleep(0.01)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call


@every_call
async def test_nothing_in_the_environment_is_used(api, pod, commercial, monkeypatch, name, job):
    for prefix in ("OPENAI", name.upper()):
        monkeypatch.setenv(f"{prefix}_API_KEY", "ambient")
        monkeypatch.setenv(f"{prefix}_API_BASE", pod.origin)
    for variable in ("ORG_ID", "ORGANIZATION", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{variable}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
    for variable in ("AZURE_AD_TOKEN", "AZURE_API_VERSION", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(variable, "ambient")
    monkeypatch.setenv("OPENAI_BASE_URL", pod.origin)
    monkeypatch.setenv("http_proxy", pod.origin)
    monkeypatch.setenv("no_proxy", "")
    target = provider(name, api.url)
    await commercial.call(target, job, AMPLE)
    (call,) = api.calls
    assert (call.key, pod.calls) == (target.key, [])
    assert "ambient" not in f"{call.headers} {call.query}"
    assert os.environ["OPENAI_API_KEY"] == "ambient"
    if target.key:
        with pytest.raises(TargetRefused, match="no key"):
            await commercial.call(replace(target, key=None), job, AMPLE)
        assert len(api.calls) == 1


async def test_during_a_call_the_rest_of_the_daemon_sees_the_real_environment(
    api, commercial, monkeypatch
):
    monkeypatch.setenv("OWNERS", "real")
    api.chat, seen = Said("one two", fault="stall", after=1), asyncio.Queue()
    job = chat(lambda _: seen.put_nowait(os.environ.get("OWNERS")))
    call = asyncio.create_task(commercial.call(provider("groq", api.url), job, AMPLE))
    in_listener = await asyncio.wait_for(seen.get(), 60)
    in_thread = await asyncio.to_thread(os.getenv, "OWNERS")
    monkeypatch.setenv("LATER", "set")
    in_child = subprocess.check_output(["sh", "-c", "echo $OWNERS $LATER $LITELLM_MODE"], text=True)
    assert not call.done()
    call.cancel()
    assert (in_listener, in_thread, dict(os.environ)["OWNERS"]) == ("real",) * 3
    assert in_child == "real set\n"


@every_call
async def test_a_redirect_is_not_followed(api, pod, commercial, name, job):
    api.behaviour = web.Response(status=307, headers={"Location": pod.url})
    with pytest.raises(TargetRefused, match="redirect"):
        await commercial.call(provider(name, api.url), job, AMPLE)
    assert pod.calls == []


async def test_audio_too_large_to_upload_is_not_sent(api, commercial):
    job = replace(speech(), flac=bytes(25_000_001))
    with pytest.raises(Unsupported) as caught:
        await commercial.call(provider("groq", api.url), job, AMPLE)
    assert (caught.value.unbilled, api.calls) == (True, [])


class Watched(str):
    """A text that a weak reference can follow."""

    def __deepcopy__(self, memo):
        return self


@pytest.mark.parametrize(
    ("name", "kind"),
    [("openai", "texts"), ("azure", "texts"), ("gemini", "chat"), ("groq", "stream")],
)
async def test_no_content_is_kept_after_a_call(api, commercial, name, kind):
    text = Watched(PRIVATE)
    job = texts(text) if kind == "texts" else chat((lambda _: None) if kind == "stream" else None)
    if kind != "texts":
        object.__setattr__(
            job, "conversation", lambda text=text: {"messages": [{"role": "user", "content": text}]}
        )
    watched = weakref.ref(text)
    await commercial.call(provider(name, api.url), job, AMPLE)
    del job, text
    for _ in range(4):
        await asyncio.sleep(0.1)
        gc.collect()
        if watched() is None:
            return
    pytest.fail("The text is still in memory")


FIRST_USE = """
import asyncio, sys
from providers.commercial import LiteLlmTransport
from tests.providers.jobs import AMPLE, chat, provider, speech, texts

assert not {"litellm", "openai"} & sys.modules.keys()

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if host not in ("127.0.0.1", b"127.0.0.1"):
            print("reached for", host)
            raise OSError("blocked")

async def main():
    transport, target = LiteLlmTransport(), provider("openai", sys.argv[1])
    for name, job in (("ollama", chat()), ("ollama", speech()), ("openai", texts())):
        await transport.call(provider(name, sys.argv[1]), job, AMPLE)
    assert not {"litellm", "openai"} & sys.modules.keys()
    loads = [asyncio.create_task(transport.prepare(target, "CHAT", len)) for _ in range(3)]
    await asyncio.sleep(0.05)
    loads[0].cancel()
    await asyncio.gather(*loads[1:])
    for name, job in (("openai", speech()), ("bedrock", chat()), ("gemini", texts())):
        assert (await transport.call(provider(name, sys.argv[1]), job, AMPLE)).cost_usd
    await transport.close()

sys.addaudithook(watch)
asyncio.run(main())
"""


def test_litellm_loads_late_quietly_and_offline(api):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("LITELLM")}
    result = subprocess.run(
        [sys.executable, "-c", FIRST_USE, api.url],
        cwd=Path(__file__).parents[3],
        env=inherited,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert len(api.calls) == 6
