"""The commercial providers, and which models each offers. It is the only list of them."""

from dataclasses import dataclass

_OPENAI_EMBEDDINGS = ["text-embedding-3-small", "text-embedding-3-large", "text-embedding-ada-002"]


@dataclass(frozen=True)
class Provider:
    api_base: str
    models: dict[str, list[str]]
    """By module, cheapest first. The default is the first that can do the job."""


# By LiteLLM's names, in the order in which a module falls back to them.
PROVIDERS = {
    "groq": Provider(
        "https://api.groq.com/openai/v1",
        {
            "ASR_ENGINE": ["whisper-large-v3-turbo", "whisper-large-v3"],
            "CHAT": ["openai/gpt-oss-20b"],
        },
    ),
    "replicate": Provider(
        "https://api.replicate.com/v1", {"IMAGE_GEN": ["black-forest-labs/flux-schnell"]}
    ),
    "stability": Provider("https://api.stability.ai", {"IMAGE_GEN": ["stable-image-core"]}),
    "openai": Provider(
        "https://api.openai.com/v1",
        {
            "ASR_ENGINE": ["gpt-transcribe", "whisper-1"],
            "CHAT": ["gpt-6-luna"],
            "EMBEDDINGS": _OPENAI_EMBEDDINGS,
            "IMAGE_GEN": ["gpt-image-2.6-flare"],
        },
    ),
    "anthropic": Provider("https://api.anthropic.com", {"CHAT": ["claude-haiku-5-5"]}),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        {
            "CHAT": ["openai/gpt-oss-20b"],
            "EMBEDDINGS": [f"openai/{model}" for model in _OPENAI_EMBEDDINGS],
        },
    ),
    "elevenlabs": Provider(
        "https://api.elevenlabs.io",
        {"ASR_ENGINE": ["scribe_v2"], "TTS_ENGINE": ["eleven_flash_v2_5"]},
    ),
}


def models_of(provider: str, module: str) -> list[str]:
    return PROVIDERS[provider].models.get(module, []) if provider in PROVIDERS else []


def fallbacks(module: str, prefix: str) -> list[str]:
    """The providers that list the module, as its fallback chain names them."""
    return [f"{prefix}_{name.upper()}" for name in PROVIDERS if models_of(name, module)]
