"""Each kind of job at providers whose APIs differ from OpenAI's, and at one that is unknown."""

import json
import os
import re
from dataclasses import replace

import numpy as np
import pytest
from aiohttp import web

from contract.errors import InvalidOutput, TargetRefused, Unsupported
from contract.modules.chat import merged
from tests.providers.jobs import AMPLE, KEY, PRIVATE, chat, picture, provider, speech, texts, voice
from tests.support import fake_bedrock, fake_chat
from tests.support.fake_provider import OWN_VOICE
from tests.support.fakes import DEFAULT_ANSWER, DEFAULT_TEXT, Said, vector_of

WEATHER = {"function": {"name": "weather", "parameters": {"type": "object", "properties": {}}}}
CHAT_PATHS = {
    "mistral": "/v1/chat/completions",
    "gemini": "/v1beta/models/gemini-3.5-flash-lite:",
    "azure": "/openai/deployments/gpt-6-luna/chat/completions",
    "bedrock": "/model/amazon.nova-lite-v1:0/converse",
    "acme": "/v1/chat/completions",
}


@pytest.fixture
def at(api):
    def target(name, **changes):
        """`acme` stands for any OpenAI-compatible address."""
        url = api.url if name in ("acme", "deepgram", "mistral", "openai") else api.origin
        url += "/v1beta" if name == "gemini" else ""
        return provider(name, url, **({"model": "acme-1"} if name == "acme" else {}) | changes)

    return target


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(("name", "path"), CHAT_PATHS.items())
async def test_chat_with_tools(api, commercial, at, name, path, streams):
    api.chat, heard = Said(calls=[("weather", {"city": "Cádiz"})]), []
    job = chat(heard.append if streams else None, tools=[WEATHER], temperature=0.2)
    answer = await commercial.call(at(name), job, AMPLE)
    (call,), (tool_call,) = api.calls, answer.data.tool_calls
    assert (path in call.path, call.key) == (True, KEY)
    assert (answer.data.text, answer.data.finish_reason) == (DEFAULT_ANSWER, "tool_calls")
    assert (tool_call.function.name, "diz" in tool_call.function.arguments) == ("weather", True)
    assert (answer.tokens_input, answer.tokens_output) == (20, 7)
    assert merged(heard).text == (DEFAULT_ANSWER if streams else "")
    estimate = commercial.estimate_usd(at(name), job)
    assert estimate is answer.cost_usd is None if name == "acme" else estimate > answer.cost_usd > 0


@pytest.mark.parametrize("name", CHAT_PATHS)
async def test_a_stream_that_ends_early_is_no_answer(api, commercial, at, name):
    api.chat = Said("one two three", fault="end", after=2)
    with pytest.raises(InvalidOutput):
        await commercial.call(at(name), chat(lambda _: None), AMPLE)
    assert len(api.calls) == 1


async def test_an_answer_that_ends_in_an_error_is_no_answer(api, commercial, at):
    choice = {"index": 0, "message": {"role": "assistant", "content": "Half"}}
    reply = {"id": "1", "model": "m", "choices": [choice | {"finish_reason": "error"}]}
    api.behaviour = web.json_response(reply)
    with pytest.raises(InvalidOutput):
        await commercial.call(at("mistral"), chat(), AMPLE)


@pytest.mark.parametrize("effort", ["low", "max"])
async def test_tools_with_reasoning_go_to_openais_responses_api_unstored(
    api, commercial, at, effort
):
    api.chat = Said(calls=[("weather", {})])
    job = chat(
        (lambda _: None) if effort == "max" else None, tools=[WEATHER], reasoning_effort=effort
    )
    answer = await commercial.call(at("openai"), job, AMPLE)
    (call,) = api.calls
    assert (call.path, call.body["store"]) == ("/v1/responses", False)
    assert call.body["reasoning"]["effort"] == effort
    assert (answer.data.text, len(answer.data.tool_calls)) == (DEFAULT_ANSWER, 1)


@pytest.mark.parametrize(
    ("name", "model"),
    [("xai", "grok-4.20-multi-agent-beta-0309"), ("bedrock_mantle", "openai.gpt-5.6-sol")],
)
async def test_no_other_responses_api_stores_the_content(api, commercial, at, name, model):
    api.behaviour = lambda call: fake_chat.respond(Said(), call)
    await commercial.call(at(name, model=model), chat(), AMPLE)
    (call,) = api.calls
    assert (call.path.endswith("/responses"), call.body["store"]) == (True, False)


@pytest.mark.parametrize(
    ("name", "jobs"),
    [
        ("gemini", (chat, speech, texts, voice, picture)),
        ("mistral", (chat, speech, texts, voice)),
        ("azure", (chat, speech, texts)),
        ("bedrock", (chat, texts)),
        ("deepgram", (speech,)),
        ("acme", (chat, speech, texts, voice, picture)),
    ],
)
async def test_an_api_base_may_end_in_a_slash(api, commercial, at, name, jobs):
    for job in jobs:
        for target in (at(name), replace(at(name), url=f"{at(name).url}/")):
            await commercial.call(target, job(), AMPLE)
    paths = [call.path for call in api.calls]
    assert paths[1::2] == paths[::2]
    assert name != "gemini" or all(re.match("/v1beta/(models/|interactions$)", p) for p in paths)


async def test_gemini_and_deepgram_are_told_not_to_keep_a_recording(api, commercial, at):
    for name in ("gemini", "deepgram"):
        await commercial.call(at(name), speech(), AMPLE)
    gemini, deepgram = api.calls
    assert (gemini.path, gemini.body["store"]) == ("/v1beta/interactions", False)
    assert deepgram.query["mip_opt_out"] == "true"


async def test_a_stream_with_no_usage_has_no_count_and_costs_its_upper_bound(api, commercial, at):
    chunk = {"choices": [{"index": 0, "delta": {"content": "Hola"}, "finish_reason": "stop"}]}
    stream = f"data: {json.dumps(chunk | {'id': '1', 'created': 1, 'model': 'm'})}\n\n"
    api.behaviour = web.Response(text=stream, content_type="text/event-stream")
    job = chat(lambda _: None, max_tokens=50)
    answer = await commercial.call(at("mistral"), job, AMPLE)
    assert (answer.data.text, answer.tokens_input, answer.tokens_output) == ("Hola", None, None)
    assert answer.cost_usd == commercial.estimate_usd(at("mistral"), job)
    assert [each.code for each in answer.warnings] == ["COST_ESTIMATED"]


@pytest.mark.parametrize(("name", "job"), [("scaleway", texts()), ("databricks", picture())])
async def test_a_route_that_litellm_lacks_costs_nothing_and_names_the_way_round(
    api, commercial, at, name, job
):
    with pytest.raises(Unsupported, match="under another name") as caught:
        await commercial.call(at(name, model="a-model"), job, AMPLE)
    assert (caught.value.unbilled, api.calls) == (True, [])


async def test_strict_reaches_the_provider(api, commercial, at):
    api.chat = "{}"
    job = chat(response_schema={"type": "object", "properties": {}}, strict=True)
    await commercial.call(at("openai"), job, AMPLE)
    assert api.calls[0].body["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize(
    ("name", "field", "least"),
    [
        ("anthropic", "thinking", {"type": "disabled"}),
        ("openai", "reasoning_effort", "none"),
        ("groq", "reasoning_effort", "low"),
    ],
)
async def test_a_short_answer_is_not_spent_on_thinking(api, commercial, at, name, field, least):
    for options in ({"max_tokens": 1000}, {}, {"max_tokens": 1000, "reasoning_effort": "high"}):
        await commercial.call(at(name), chat(**options), AMPLE)
    assert [call.body.get(field) == least for call in api.calls] == [True, False, False]


async def test_bedrock_takes_an_access_key_and_none_of_the_environments(
    api, pod, commercial, at, monkeypatch
):
    for variable in ("SESSION_TOKEN", "BEARER_TOKEN_BEDROCK", "PROFILE_NAME", "REGION_NAME"):
        monkeypatch.setenv(f"AWS_{variable}", "ambient")
    monkeypatch.setenv("AWS_BEDROCK_RUNTIME_ENDPOINT", pod.origin)
    key = f"{fake_bedrock.KEY_ID}:{fake_bedrock.SECRET}"
    target = at("bedrock", key=key, region="eu-south-2")
    assert (await commercial.call(target, chat(), AMPLE)).data.text == DEFAULT_ANSWER
    (call,) = api.calls
    assert ("/eu-south-2/" in call.key, "ambient" in str(call.headers)) == (True, False)
    with pytest.raises(TargetRefused, match="check its key"):
        await commercial.call(replace(target, key=f"{key}x"), chat(), AMPLE)
    assert (pod.calls, os.environ["AWS_SESSION_TOKEN"]) == ([], "ambient")


@pytest.mark.parametrize("options", [{}, {"word_timestamps": True, "language": "es"}])
@pytest.mark.parametrize("name", ["deepgram", "mistral", "gemini", "acme"])
async def test_speech_is_punctuated_and_timed(api, commercial, at, name, options):
    target, job = at(name, usd_per_hour=1 if name == "acme" else None), speech(**options)
    answer = await commercial.call(target, job, AMPLE)
    (segment,) = answer.data.segments
    assert (segment.text.strip(), segment.end) == (DEFAULT_TEXT, pytest.approx(3))
    assert [word.word for word in segment.words or ()] == (DEFAULT_TEXT.split() if options else [])
    assert (len(api.calls), answer.warnings) == (1, ())
    assert commercial.estimate_usd(target, job) >= answer.cost_usd > 0


async def test_azure_transcribes_at_its_deployment(api, commercial, at):
    answer = await commercial.call(at("azure", api_version="2026-01-01"), speech(), AMPLE)
    (call,) = api.calls
    assert call.path == "/openai/deployments/gpt-transcribe/audio/transcriptions"
    assert (call.query["api-version"], answer.data.text) == ("2026-01-01", DEFAULT_TEXT)


async def test_deepgram_is_not_left_to_assume_english(api, commercial, at):
    assert (await commercial.call(at("deepgram"), speech(), AMPLE)).data.language == "es"


async def test_bedrock_gets_no_audio(api, commercial, at):
    with pytest.raises(Unsupported, match="does not transcribe"):
        await commercial.call(at("bedrock", model="a-model"), speech(), AMPLE)


@pytest.mark.parametrize(
    ("name", "space"),
    [
        ("mistral", "mistral/mistral-embed"),
        ("gemini", "gemini/gemini-embedding-2"),
        ("azure", "openai/text-embedding-3-small"),
        ("bedrock", "bedrock/amazon.titan-embed-text-v2:0"),
        ("acme", "acme/acme-1"),
    ],
)
async def test_embeddings(api, commercial, at, name, space):
    given = ["hola"] if name == "bedrock" else ["hola", "a dios"]
    answer = await commercial.call(at(name), texts(*given), AMPLE)
    assert np.allclose(answer.data.embeddings, [vector_of(text) for text in given])
    assert (answer.data.space, bool(answer.cost_usd)) == (space, name != "acme")


@pytest.mark.parametrize("name", ["mistral", "gemini", "acme"])
async def test_a_voice_comes_as_samples_at_one_rate(api, commercial, at, name):
    target = at(name, usd_per_million_characters=15 if name == "acme" else None)
    job = voice(voice="es_ES-davefx-medium")
    answer = await commercial.call(target, job, AMPLE)
    assert answer.data.duration_s == pytest.approx(len(PRIVATE) / 100, abs=0.002)
    assert [each.code for each in answer.warnings] == ["VOICE_SUBSTITUTED"]
    assert commercial.estimate_usd(target, job) >= answer.cost_usd > 0


async def test_a_free_account_at_elevenlabs_is_told_to_name_its_own_voice(api, commercial, at):
    api.is_free_account = True
    with pytest.raises(TargetRefused, match="name one as its `voice`"):
        await commercial.call(at("elevenlabs"), voice(), AMPLE)
    assert (await commercial.call(at("elevenlabs", voice=OWN_VOICE), voice(), AMPLE)).cost_usd


@pytest.mark.parametrize(("name", "usd"), [("gemini", 0.0336), ("acme", None)])
async def test_pictures(api, commercial, at, name, usd):
    answer = await commercial.call(at(name), picture(), AMPLE)
    assert (answer.data.images[0].format, answer.cost_usd, len(api.calls)) == ("png", usd, 1)
