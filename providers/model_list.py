"""LiteLLM's list of models, with their prices and abilities, read without loading LiteLLM."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import orjson

from contract.provider_hosts import LITELLM_PROVIDERS

# Some models are named after these, as groq/compound is, and openai/gpt-oss-20b at a gateway.
_PUBLISHERS = ("deepinfra", "groq", "openai", "openrouter", "perplexity", "replicate")
_FILE = "litellm/model_prices_and_context_window_backup.json"
_USED = (
    "litellm_provider",
    "input_cost_per_character",
    "input_cost_per_second",
    "input_cost_per_token",
    "mode",
    "output_cost_per_image",
    "output_cost_per_image_token",
    "output_cost_per_second",
    "output_cost_per_token",
    "supports_none_reasoning_effort",
    "supports_vision",
    "thinking_always_on",
    "thinking_on_by_default",
)


def listed(provider: str, model: str) -> Mapping[str, Any]:
    """The model's entry, which is empty if the list does not have it for this provider."""
    for key in (f"{provider}/{model}", model):
        entry = _entries().get(key, {})
        # Some have a suffix there, as in bedrock_converse and cohere_chat.
        if entry.get("litellm_provider") in (provider, f"{provider}_converse", f"{provider}_chat"):
            return entry
    return {}


def without_prefix(provider: str, model: str) -> str:
    """The provider's own name for a model that is written as in LiteLLM's docs, PROVIDER/MODEL."""
    bare = model.removeprefix(f"{provider}/")
    if bare == model or provider not in LITELLM_PROVIDERS:
        return model
    may_be_its_name = provider in _PUBLISHERS and "/" not in bare and not listed(provider, bare)
    return model if may_be_its_name or f"{provider}/{model}" in _entries() else bare


@cache
def _entries() -> dict[str, dict[str, Any]]:
    file = distribution("litellm").locate_file(_FILE)
    return {
        name: {field: entry[field] for field in _USED if field in entry}
        for name, entry in orjson.loads(Path(str(file)).read_bytes()).items()
    }
