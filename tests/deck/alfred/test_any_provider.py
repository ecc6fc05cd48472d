"""A provider is a deployment.yaml and a key, under the same policy and ledger as any other."""

import json

import numpy as np
import pytest
from aiohttp import web

from tests.support import audio
from tests.support.deck import contract, embedding, speech
from tests.support.fakes import DEFAULT_ANSWER, DEFAULT_TEXT, vector_of

ACME = {"models": {"CHAT": "acme-1"}, "usd_per_million_chat_tokens": {"input": 1, "output": 2}}
# The path to which each is sent, and the price of 6 seconds, or of 20 tokens in and 7 out.
EXPECTED = {
    "deepgram": ("/v1/listen", 6 * 0.0043 / 60),
    "mistral": ("/v1/chat/completions", (20 * 0.15 + 7 * 0.6) / 1e6),
    "gemini": ("/v1beta/models/gemini-3.5-flash-lite:generateContent", (20 * 0.3 + 7 * 2.5) / 1e6),
    "azure": ("/openai/deployments/gpt-6-luna/chat/completions", (20 * 0.1 + 7 * 0.5) / 1e6),
    "bedrock": ("/model/amazon.nova-lite-v1:0/converse", (20 * 0.06 + 7 * 0.24) / 1e6),
    "acme": ("/v1/chat/completions", (20 * 1 + 7 * 2) / 1e6),
}


def allow(deck, api, *names):
    paths = {"gemini": "/v1beta", "azure": "", "bedrock": ""}
    for name in names:
        deck.vault.set(name, f"key-of-{name}")
        settings = {"api_base": api.origin + paths.get(name, "/v1")}
        deck.configure({"providers": {name: settings | (ACME if name == "acme" else {})}})
    deck.grace(external={"providers_allowed": list(names), "max_cost_per_request": 1})


def only(name, sensitivity):
    blocks = {
        "deployment": {"external": {"providers_allowed": [name]}},
        "security": {"data_sensitivity": sensitivity},
    }
    if name == "deepgram":
        return speech(audio.wav(audio.speech(6)[0]), **blocks)
    return contract("CHAT", {"type": "text", "content": "Hola"}, **blocks)


def test_each_answers_at_its_price_and_is_logged_and_none_gets_high_content(deck, user, pod, api):
    allow(deck, api, *EXPECTED)
    pod.behaviour, traces = "failed", {}
    for name, (path, usd) in EXPECTED.items():
        api.reset()
        refusal = user.execute(only(name, "HIGH"), 502)["errors"][0]["message"]
        assert (f"{name} may not see HIGH content" in refusal, api.calls) == (True, [])
        reply = user.execute(only(name, "MEDIUM"))
        assert [(call.path, call.key) for call in api.calls] == [(path, f"key-of-{name}")]
        assert reply["result"]["data"]["text"] in (DEFAULT_ANSWER, DEFAULT_TEXT)
        assert reply["metadata"]["cost_units"] == pytest.approx(usd, rel=0.001)
        traces[reply["envelope"]["trace_id"]] = name
    lines = deck.cli("log", "--external").stdout.splitlines()
    for trace_id, name in traces.items():
        (line,) = [each for each in lines if trace_id in each]
        assert (name in line.split(), "$0.000" in line) == (True, True)
    assert "--limit" in deck.cli("log", "--external", "-n", "2").stderr


def test_a_module_that_asks_a_model_takes_it_in_its_chain(deck, user, api):
    allow(deck, api, "groq", "acme")
    api.chat = json.dumps({"summary": "Short.", "key_points": ["Short."]})
    text = {"type": "text", "content": "A long text. " * 30}
    reply = user.execute(
        contract("SUMMARIZER", text, routing={"fallback_chain": ["SUMMARIZER_ACME"]})
    )
    assert reply["status"]["module_instance"] == "SUMMARIZER_ACME_V1"
    assert {call.key for call in api.calls} == {"key-of-acme"}


def test_a_model_may_be_written_as_in_litellms_docs(deck, user, api):
    allow(deck, api, "mistral")
    deck.configure({"providers": {"mistral": {"models": {"CHAT": "mistral/mistral-large-latest"}}}})
    deck.grace(mode="EXTERNAL")
    assert user.execute(only("mistral", "MEDIUM"))["metadata"]["cost_units"]
    assert api.calls[0].body["model"] == "mistral-large-latest"


def test_the_caller_and_the_trace_get_a_providers_reason_without_the_content(deck, user, api):
    allow(deck, api, "acme")
    deck.grace(mode="EXTERNAL")
    error = {"message": "temperature must be at most 1. The prompt was: Hola"}
    api.behaviour = lambda _: web.json_response({"error": error}, status=400)
    reply = user.execute(only("acme", "MEDIUM"), 400)
    for told in (reply["errors"][0]["message"], str(user.steps(reply))):
        assert ("temperature must be at most 1" in told, "Hola" in told) == (True, False)


def test_low_credit_falls_back(deck, user, api):
    allow(deck, api, "anthropic", "groq")
    error = {"type": "invalid_request_error", "message": "Your credit balance is too low"}
    low = web.json_response({"type": "error", "error": error}, status=400)
    api.behaviour = lambda call: low if call.key == "key-of-anthropic" else "ok"
    hello = contract("CHAT", {"type": "text", "content": "Hola"}, deployment={"mode": "EXTERNAL"})
    used = user.execute(hello)["status"]["deployment_used"]
    assert (used["provider_used"], used["fallback_reason"]) == ("groq", "EXTERNAL_REFUSED")


@pytest.mark.parametrize(
    ("name", "count", "calls"), [("worker", 600, 2), ("gemini", 101, 2), ("bedrock", 3, 3)]
)
def test_texts_go_in_batches_that_the_target_takes(deck, user, pod, api, name, count, calls):
    if name != "worker":
        allow(deck, api, name)
        deck.grace(mode="EXTERNAL")
    texts = [f"text {number}" for number in range(count)]
    reply = user.execute(embedding(texts))
    assert np.allclose(reply["result"]["data"]["embeddings"], list(map(vector_of, texts)))
    assert len(pod.jobs + api.calls) == user.story(reply).count("TRANSFORM SUCCESS") == calls


def test_a_long_documents_passages_fit_mistrals_small_batches(deck, user, api):
    allow(deck, api, "mistral")
    deck.grace(mode="EXTERNAL")
    texts = [f"{number} {'de la ' * 250}" for number in range(40)]
    assert len(user.execute(embedding(texts))["result"]["data"]["embeddings"]) == 40


def test_a_later_batch_does_not_fall_back_to_another_model(deck, user, api):
    allow(deck, api, "bedrock", "mistral")
    api.behaviour = lambda call: "ok" if len(api.calls) == 1 else 500
    chain = {"fallback_chain": ["EMBEDDINGS_BEDROCK", "EMBEDDINGS_MISTRAL"]}
    user.execute(embedding(["a", "b"], routing=chain, deployment={"mode": "EXTERNAL"}), 502)
    assert [call.key for call in api.calls] == ["key-of-bedrock"] * 2
