"""Naming providers in deployment.yaml. Nothing here makes a call."""

import pytest
import yaml

from contract.errors import SetupError
from contract.modules.chat import CHAT
from deck.config.loader import parse_config


def parsed(settings):
    text = settings if isinstance(settings, str) else yaml.safe_dump(settings)
    return parse_config(text.encode(), {}, "deployment.yaml")


def allowing(name, **more):
    return {"services": {"grace": {"external": {"providers_allowed": [name]}}}, **more}


def hosting(url, **more):
    endpoint = {"endpoint": url, "protocol": "openai", "models": {"CHAT": "a-model"}, **more}
    return {"services": {"grace": {"self_hosted": endpoint}}}


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://api.mistral.ai/v1", "mistral"),
        ("https://API.OpenAI.com.:443/v1", "openai"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini"),
        ("https://mine.openai.azure.com/openai/v1", "azure"),
        ("https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1", "bedrock"),
        ("https://api.together.xyz/v1", "together_ai"),
        ("https://router.huggingface.co/v1", "huggingface"),
    ],
)
def test_a_commercial_host_is_no_endpoint_and_the_lines_that_are_offered_load(url, name):
    with pytest.raises(SetupError, match=r"line \d+: .* is a commercial API") as caught:
        parsed(hosting(url, private_network=True))
    config = parsed(caught.value.message.partition("write:\n")[2])
    assert config.services.grace.external.providers_allowed == [name]
    assert name in config.providers_for(CHAT)
    assert config.providers[name].models == {"CHAT": "a-model"}


@pytest.mark.parametrize(
    "url",
    [
        "https://api.runpod.ai/v2/abc/openai/v1",
        "https://ec2-1-2-3-4.eu-west-1.compute.amazonaws.com/v1",
        "https://gpu.westeurope.cloudapp.azure.com/v1",
        "https://api.mistral.ai.example.org/v1",
    ],
)
def test_a_rented_machine_is_an_endpoint_under_any_unused_name(url):
    assert parsed(hosting(url, name="mistral")).services.grace.self_hosted.endpoint == url


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        (allowing("deepgarm"), r"line 5: .*unknown provider \(is it deepgram\?\)"),
        (allowing("google"), r"is it gemini\?"),
        ({"providers": {"groq": {"api_key": "k"}}}, "`deck vault set groq`"),
        ({"providers": {"groq": {"base_url": "https://a.example"}}}, r"is it api_base\?"),
        (allowing("cerebras"), "name a model, as in providers.cerebras.models"),
        (allowing("azure"), "providers.azure.api_base"),
        (allowing("vertex_ai"), "its OpenAI-compatible API"),
        ({"providers": {"acme": {"api_base": "https://acme.example"}}}, "name a model"),
        ({"providers": {"mistral": {"models": {"OCR_CORE": "m"}}}}, "no provider runs OCR_CORE"),
        (
            {"providers": {"worker": {"api_base": "https://a.example", "models": {"CHAT": "m"}}}},
            "of another key",
        ),
        (
            hosting("https://a.example", name="mistral") | {"providers": {"mistral": {}}},
            "an endpoint",
        ),
        ({"credentials": {"acme_key": "k"}}, "line 2: credentials.acme_key: unknown key"),
    ],
)
def test_a_provider_that_could_not_work_is_an_error_that_says_what_it_lacks(settings, problem):
    with pytest.raises(SetupError, match=problem):
        parsed(settings)


def test_any_provider_takes_an_inline_key():
    config = parsed(allowing("Deepgram", credentials={"deepgram_key": "dg-1"}))
    assert (config.credentials.inline(), "dg-1" in repr(config)) == ({"deepgram": "dg-1"}, False)
