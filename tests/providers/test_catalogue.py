import pytest

from contract.modules import MODULES
from contract.modules.asr_engine import AsrOptions
from contract.modules.embeddings import EmbeddingOptions
from contract.providers import PROVIDERS
from providers.catalogue import can_serve, default_model, embedding_models
from providers.model_list import without_prefix

ROUTED = {name: module for name, module in MODULES.items() if not module.in_deck}


@pytest.mark.parametrize("module", ROUTED.values(), ids=ROUTED)
def test_every_provider_in_a_default_chain_can_serve(module):
    for name in module.providers:
        assert name in PROVIDERS
        assert can_serve("litellm", name, default_model(name, module.options()), module.options())


@pytest.mark.parametrize(
    ("name", "options", "model"),
    [
        ("openai", AsrOptions(segment_timestamps=True), "whisper-1"),
        ("groq", AsrOptions(word_timestamps=True), "whisper-large-v3-turbo"),
        ("groq", EmbeddingOptions(), None),
        ("anthropic", AsrOptions(), None),
    ],
)
def test_the_default_model_is_the_cheapest_that_can_do_the_job(name, options, model):
    assert default_model(name, options) == model
    assert can_serve("litellm", name, model, options) == (model is not None)


@pytest.mark.parametrize("name", ["openai", "openrouter"])
@pytest.mark.parametrize("asked", ["text-embedding-3-large", "openai/text-embedding-3-large"])
def test_only_the_embedding_model_that_was_named_can_serve(name, asked):
    options = EmbeddingOptions(model=asked)
    (model,) = [m for m in embedding_models(name) if can_serve("litellm", name, m, options)]
    assert model.endswith("3-large")


def test_ada_has_one_size():
    options = EmbeddingOptions(dimensions=256)
    assert not can_serve("litellm", "openai", "text-embedding-ada-002", options)


@pytest.mark.parametrize(
    ("name", "written", "sent"),
    [
        ("mistral", "mistral/mistral-large-latest", "mistral-large-latest"),
        ("mistral", "mistral/ft:my-own", "ft:my-own"),
        ("azure", "azure/my-deployment", "my-deployment"),
        ("groq", "groq/whisper-large-v3", "whisper-large-v3"),
        ("groq", "groq/compound", "groq/compound"),
        ("openrouter", "openrouter/openai/gpt-oss-20b", "openai/gpt-oss-20b"),
        ("openrouter", "openrouter/auto", "openrouter/auto"),
        ("openai", "openai/gpt-6-luna", "gpt-6-luna"),
        ("openai", "openai/openai/gpt-6-luna", "openai/gpt-6-luna"),
        ("acme", "acme/large", "acme/large"),
    ],
)
def test_litellms_prefix_is_dropped_unless_it_is_part_of_the_name(name, written, sent):
    assert without_prefix(name, written) == sent
