"""The providers for which DECK has default models. `provider_hosts.py` names all the others."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime

_OPENAI_EMBEDDINGS = ["text-embedding-3-small", "text-embedding-3-large", "text-embedding-ada-002"]


@dataclass(frozen=True)
class Provider:
    models: dict[str, list[str]]
    """By module, cheapest first. The default is the first that can do the job."""
    api_base: str | None = None
    """For the requests that DECK words itself. LiteLLM knows where the others go."""
    retires: dict[str, date] = field(default_factory=dict)
    """The day on which a model stops being a default, because its provider shuts it down."""


# By LiteLLM's names, in the order in which a module's contract falls back to them.
CHAINED = {
    "groq": Provider(
        {
            "ASR_ENGINE": ["whisper-large-v3-turbo", "whisper-large-v3"],
            "CHAT": ["openai/gpt-oss-20b"],
        },
        "https://api.groq.com/openai/v1",
    ),
    "replicate": Provider(
        {"IMAGE_GEN": ["black-forest-labs/flux-schnell"]}, "https://api.replicate.com/v1"
    ),
    "stability": Provider({"IMAGE_GEN": ["stable-image-core"]}, "https://api.stability.ai"),
    "openai": Provider(
        {
            "ASR_ENGINE": ["gpt-transcribe", "whisper-1"],
            "CHAT": ["gpt-6-luna"],
            "EMBEDDINGS": _OPENAI_EMBEDDINGS,
            "IMAGE_GEN": ["gpt-image-2.6-flare"],
        },
        "https://api.openai.com/v1",
        retires={"whisper-1": date(2027, 2, 26)},
    ),
    "anthropic": Provider({"CHAT": ["claude-haiku-5-5"]}),
    "openrouter": Provider(
        {
            "CHAT": ["openai/gpt-oss-20b"],
            "EMBEDDINGS": [f"openai/{model}" for model in _OPENAI_EMBEDDINGS],
        },
        "https://openrouter.ai/api/v1",
    ),
    "elevenlabs": Provider({"ASR_ENGINE": ["scribe_v2"], "TTS_ENGINE": ["eleven_flash_v2_5"]}),
}
# The others join a module's chain once the owner's file names them.
PROVIDERS = CHAINED | {
    "deepgram": Provider({"ASR_ENGINE": ["nova-3"]}),
    "mistral": Provider(
        {
            "ASR_ENGINE": ["voxtral-mini-transcribe-latest"],
            "CHAT": ["mistral-small-latest"],
            "EMBEDDINGS": ["mistral-embed"],
            "TTS_ENGINE": ["voxtral-mini-tts-latest"],
        }
    ),
    "gemini": Provider(
        {
            "ASR_ENGINE": ["gemini-3.5-transcribe"],
            "CHAT": ["gemini-3.5-flash-lite"],
            "EMBEDDINGS": ["gemini-embedding-2"],
            "IMAGE_GEN": ["gemini-nano-banana-3"],
            "TTS_ENGINE": ["gemini-3.8-flash-lite-tts"],
        }
    ),
    # Azure's models are deployments, which are usually named after their model.
    "azure": Provider(
        {
            "ASR_ENGINE": ["gpt-transcribe"],
            "CHAT": ["gpt-6-luna"],
            "EMBEDDINGS": ["text-embedding-3-small"],
        }
    ),
    "bedrock": Provider(
        {"CHAT": ["amazon.nova-lite-v1:0"], "EMBEDDINGS": ["amazon.titan-embed-text-v2:0"]}
    ),
}


def _today() -> date:
    return datetime.now(UTC).date()


def models_of(provider: str, module: str) -> list[str]:
    """The default models that the provider still runs."""
    if (known := PROVIDERS.get(provider)) is None:
        return []
    models = known.models.get(module, [])
    return [model for model in models if _today() < known.retires.get(model, date.max)]


def fallbacks(module: str, prefix: str) -> list[str]:
    """The providers that list the module, as its fallback chain names them."""
    return [f"{prefix}_{name.upper()}" for name, each in CHAINED.items() if module in each.models]
