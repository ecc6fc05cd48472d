"""Whether a text module's own method or a language model answers."""

import json

import pytest

from tests.deck.modules.text_requests import (
    LOAN,
    NOTES,
    ROOF,
    SAID,
    ask,
    data,
)


def test_a_key_alone_sends_nothing_to_a_provider_or_the_default_model(deck, user, pod, api):
    summary = data(user, "SUMMARIZER", NOTES, {"max_sentences": 2, "max_key_points": 2})
    assert summary == {
        "summary": f"{ROOF} {LOAN}",
        "key_points": [ROOF, LOAN],
        "method": "extractive",
    }
    assert data(user, "TASK_EXTRACTOR", NOTES)["method"] == "embeddings"
    assert data(user, "CLASSIFIER", NOTES)["method"] == "embeddings"
    assert not api.calls
    assert {job["routing"]["module"] for job in pod.jobs} == {"EMBEDDINGS"}


@pytest.mark.parametrize(
    "blocks",
    [
        {"deployment": {"mode": "EXTERNAL"}},
        {"deployment": {"tier_preference": ["EXTERNAL", "SELF_HOSTED"]}},
        {"routing": {"fallback_chain": ["SUMMARIZER_GROQ", "SUMMARIZER_LOCAL"]}},
    ],
)
def test_a_request_can_put_providers_first(deck, user, api, blocks):
    api.chat = SAID
    assert data(user, "SUMMARIZER", NOTES)["method"] == "extractive"
    reply = user.execute(ask("SUMMARIZER", NOTES, **blocks))
    assert reply["result"]["data"] == json.loads(SAID) | {"method": "language_model"}
    assert reply["status"]["module_instance"] == "SUMMARIZER_GROQ_V1"
    private = data(user, "SUMMARIZER", NOTES, security={"data_sensitivity": "HIGH"}, **blocks)
    assert (private["method"], len(api.calls)) == ("extractive", 1)


def test_the_owners_own_model_goes_first_and_its_failure_costs_only_fluency(deck, user, api):
    server = {"name": "llm", "protocol": "openai", "endpoint": api.url, "models": {"CHAT": "m"}}
    deck.grace(self_hosted={"endpoints": [server]})
    api.chat = SAID
    assert user.execute(ask("SUMMARIZER", NOTES))["status"]["provider_used"] == "llm"
    api.chat = "not JSON"
    reply = user.execute(ask("SUMMARIZER", ROOF))
    assert (reply["status"]["code"], reply["result"]["data"]["summary"]) == ("FALLBACK", ROOF)
    user.execute(ask("SUMMARIZER", ROOF, {"method": "language_model"}), 502)
    api.behaviour = 400
    assert data(user, "SUMMARIZER", LOAN)["summary"] == LOAN
