"""OpenAI's routes, through its own SDK and LangChain's client."""

import base64
import io
from importlib.util import find_spec
from pathlib import Path

import httpx
import numpy as np
import openai
import pytest

from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL as MODEL
from tests.support import audio
from tests.support.fakes import DEFAULT_TEXT, vector_of

CLIP = audio.wav(audio.speech(4)[0])


@pytest.fixture
def client(deck, user):
    direct = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"{deck.url}/v1", api_key=user.token, http_client=direct) as client:
        yield client


def transcribe(client, recording=CLIP, **fields):
    file = ("a.wav", io.BytesIO(recording))
    return client.audio.transcriptions.with_raw_response.create(
        file=file, **{"model": "whisper-1"} | fields
    )


@pytest.mark.parametrize("tier", ["SELF_HOSTED", "EXTERNAL"])
def test_each_format_has_its_shape_with_or_without_fallback(client, user, pod, tier):
    pod.behaviour = "ok" if tier == "SELF_HOSTED" else "failed"
    formats = ("json", "text", "srt", "vtt", "verbose_json")
    replies = {name: transcribe(client, response_format=name) for name in formats}

    types = [reply.headers["content-type"].split(";")[0] for reply in replies.values()]
    assert types == ["application/json", "text/plain", "text/plain", "text/vtt", "application/json"]
    assert {reply.headers["x-deck-tier"] for reply in replies.values()} == {tier}
    assert replies["json"].parse().text == replies["text"].parse().strip() == DEFAULT_TEXT
    assert replies["srt"].parse().startswith("1\n00:00:00,000 --> 00:00:04,000\nThe quick")
    assert replies["vtt"].parse().startswith("WEBVTT\n\n00:00:00.000 --> 00:00:04.000\nThe quick")
    verbose = replies["verbose_json"].parse()
    assert (verbose.language, verbose.duration, verbose.segments[0].end) == ("english", 4, 4)
    assert verbose.model == ("fake-whisper" if tier == "SELF_HOSTED" else "whisper-large-v3-turbo")
    assert user.story(replies["json"].headers["x-deck-trace-id"])[-1].startswith("COMPLETE")


def test_word_timestamps_and_options_reach_the_worker(client, pod):
    reply = transcribe(
        client,
        model="gpt-4o-transcribe",
        language="es-ES",
        prompt="Querétaro",
        response_format="verbose_json",
        timestamp_granularities=["word", "segment"],
    ).parse()
    assert [word.word for word in reply.words] == DEFAULT_TEXT.split()
    options = pod.jobs[0]["payload"]["options"]
    assert (options["language"], options["prompt"]) == ("es", "Querétaro")


def test_translation(client, pod):
    reply = client.audio.translations.create(model="whisper-1", file=("a.wav", CLIP))
    assert (reply.text, pod.jobs[0]["payload"]["options"]["task"]) == (DEFAULT_TEXT, "translate")


@pytest.mark.parametrize("header", [{"x-deck-sensitivity": "high"}, {"x-deck-mode": "self_hosted"}])
def test_headers_keep_content_in_and_the_sdk_adds_no_retries(client, pod, api, header):
    pod.behaviour = "failed"
    with pytest.raises(openai.InternalServerError):
        transcribe(client, extra_headers=header)
    assert (len(pod.jobs), api.calls) == (1, [])


def test_a_partial_transcript_is_never_passed_off_as_whole(client, deck, pod):
    deck.configure({"limits": {"piece_seconds": 5}, "defaults": {"mode": "SELF_HOSTED"}})
    pod.behaviour = lambda _: "failed" if len(pod.jobs) == 2 else "ok"
    with pytest.raises(openai.InternalServerError, match="is missing"):
        transcribe(client, audio.wav(audio.speech(15)[0]))


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"recording": b"not audio" * 99}, "invalid_audio"),
        ({"recording": b""}, "empty_input"),
        ({"language": "xx"}, "unsupported_language"),
        ({"response_format": "docx"}, "invalid_request"),
        ({"extra_headers": {"x-deck-sensitivity": "hihg"}}, "invalid_request"),
    ],
)
def test_errors_have_openais_body(client, pod, fields, code):
    with pytest.raises(openai.BadRequestError) as raised:
        transcribe(client, **fields)
    assert (raised.value.code, raised.value.type) == (code, "invalid_request_error")
    assert not pod.calls


def test_a_wrong_key_is_an_authentication_error(client):
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()


def test_floats_and_base64_are_the_same_vector(client):
    def embed(**fields):
        return client.embeddings.create(model=MODEL, input=["hola", "adiós"], **fields)

    packed = base64.b64decode(embed(encoding_format="base64").data[1].embedding)
    assert np.frombuffer(packed, "<f4").tolist() == vector_of("adiós")
    for reply in (embed(), embed(encoding_format="float")):
        assert (reply.model, reply.data[1].embedding) == (MODEL, vector_of("adiós"))


def test_an_embedding_models_name_is_no_alias_unless_the_owner_says_so(client, deck, pod, api):
    def embed():
        return client.embeddings.create(model="text-embedding-3-small", input="hola").model

    assert (embed(), pod.calls) == ("openai/text-embedding-3-small", [])

    deck.grace(mode="SELF_HOSTED", self_hosted={"models": {"EMBEDDINGS": MODEL}})
    with pytest.raises(openai.NotFoundError, match=MODEL):
        embed()
    assert {"whisper-1", MODEL} <= {model.id for model in client.models.list()}

    deck.configure({"embedding_aliases": {"text-embedding-3-small": MODEL}})
    assert (embed(), len(api.calls)) == (MODEL, 1)


def test_langchains_token_arrays_are_embedded_as_their_texts(deck, user, pod, monkeypatch):
    # LiteLLM ships the tokenizer that LangChain would download.
    tokenizers = Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers"
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tokenizers))
    from langchain_openai import OpenAIEmbeddings

    direct = openai.DefaultHttpxClient(trust_env=False)
    langchain = OpenAIEmbeddings(
        base_url=f"{deck.url}/v1", api_key=user.token, http_client=direct, model=MODEL
    )
    texts = ["hola", "¿Pagó Muñoz 1.210,00 €?\n\tSí 👍🏽", "会議は午後です"]
    assert langchain.embed_documents(texts) == [vector_of(text) for text in texts]


def test_one_token_array_is_one_text_and_other_numbers_are_refused(client, deck):
    (only,) = client.embeddings.create(model=MODEL, input=[15339, 1917]).data
    assert only.embedding == vector_of("hello world")
    for wrong in ([[200_000]], [-1], [[1], "a"], [[1], 2], [[[1]]], [[1.5]]):
        with pytest.raises(openai.BadRequestError, match="cl100k_base"):
            client.embeddings.create(model=MODEL, input=wrong)
    deck.configure({"limits": {"json_mb": 1}})
    with pytest.raises(openai.APIStatusError, match="json_mb"):
        client.embeddings.create(model=MODEL, input=[[58040] * 9000])  # 128 spaces each


def test_a_route_that_deck_lacks_fails_in_openais_shape(client, user):
    with pytest.raises(openai.NotFoundError, match="no such route") as raised:
        client.moderations.create(input="hola")
    assert raised.value.code == "no_such_route"
    assert user.get("/v1/responses").json()["error"]["code"] == "no_such_route"
    for own in ("/v1/execute", "/v1/traces/no-id", "/v1/content?ref=x", "/nothing"):
        assert user.get(own).json()["errors"][0]["code"], own


def test_only_the_pages_of_listed_origins_may_call(deck, user):
    def allowed(origin):
        asks = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,x-stainless-os",
        }
        replies = [
            httpx.options(f"{deck.url}/v1/responses", headers=asks, trust_env=False),
            user.get("/v1/models", headers={"Origin": origin}),
            user.get("/v1/models", headers={"Origin": origin, "Authorization": "Bearer no"}),
        ]
        assert not any("access-control-allow-credentials" in each.headers for each in replies)
        (answer,) = {each.headers.get("access-control-allow-origin") for each in replies}
        return answer == origin and replies[0].is_success

    assert not allowed("https://app.example.com")
    deck.configure({"cors_origins": ["https://App.example.com:443/"]})
    assert allowed("https://app.example.com")
    assert not allowed("http://app.example.com")
    assert not allowed("https://app.example.com.example.org")

    path = f"/memories/{user.post('/memories', json={'content': 'Hola'}).json()['memory_id']}"
    deck.sql("UPDATE memories SET tasks = '[1]' WHERE user_id = %s", user.user_id)
    fault = user.get(path, headers={"Origin": "https://app.example.com"})
    deck.sql("UPDATE memories SET tasks = '[]' WHERE user_id = %s", user.user_id)
    assert fault.status_code == 500
    assert fault.headers["access-control-allow-origin"] == "https://app.example.com"


def test_traceparent_reaches_your_own_servers_and_no_provider(client, deck, pod, api):
    parent = f"00-{'4b' * 16}-{'0f' * 8}-01"

    def chat(header):
        messages = [{"role": "user", "content": "hola"}]
        client.chat.completions.create(
            model="auto", messages=messages, extra_headers={"traceparent": header}
        )
        return api.calls[-1].headers.get("traceparent")

    pod.behaviour = "failed"
    assert chat(parent) is None
    assert pod.calls[0].headers["traceparent"] == parent
    deck.grace(self_hosted={"endpoint": api.url, "protocol": "openai", "models": {"CHAT": "m"}})
    assert (chat(parent), chat("who-asked-what")) == (parent, None)
