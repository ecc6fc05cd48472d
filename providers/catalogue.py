"""Which model can do which job. Light enough for routing: it loads no client library."""

from functools import cache

from contract.base import Block
from contract.modules import MODULES
from contract.modules.asr_engine import AsrOptions
from contract.modules.base import Module
from contract.modules.embeddings import EMBEDDINGS, EmbeddingOptions, same_model
from contract.modules.image_gen import PictureOptions
from contract.modules.tts_engine import TtsOptions
from contract.provider_hosts import LITELLM_PROVIDERS
from contract.providers import models_of
from providers.base import Protocol
from providers.model_list import listed


def litellm_provider(protocol: Protocol, provider: str) -> str | None:
    """LiteLLM's name for a target. None for one that is only known to speak OpenAI's API."""
    return provider if protocol == "litellm" and provider in LITELLM_PROVIDERS else None


def sees_images(provider: str, model: str) -> bool:
    return bool(listed(provider, model).get("supports_vision"))


def default_model(provider: str, options: Block) -> str | None:
    """The provider's model for such a job, or None if it has none for the module."""
    models = _models(provider, options)
    if not isinstance(options, AsrOptions):
        return next(iter(models), None)
    able = [model for model in models if can_serve("litellm", provider, model, options)]
    timed = [model for model in able if options.speakers and gives_times(model)]
    return next(iter(timed or able or models), None)


def embedding_models(provider: str) -> list[str]:
    """The known models that a caller may name at this provider."""
    return models_of(provider, EMBEDDINGS.name)


def _models(provider: str, options: Block) -> list[str]:
    module = _module_of(type(options))
    return models_of(provider, module.name) if module else []


@cache
def _module_of(options: type[Block]) -> Module | None:
    """The module with such options, if it calls providers."""
    called = (each for each in MODULES.values() if each.providers and not each.in_deck)
    return next((each for each in called if each.options is options), None)


def space_of(provider: str, model: str) -> str:
    """A commercial model's vector space, which is the same through every reseller."""
    if provider == "azure" and model in embedding_models("openai"):
        provider = "openai"
    return model if "/" in model else f"{provider}/{model}"


def can_serve(protocol: Protocol, provider: str, model: str | None, options: Block) -> bool:
    return why_unsupported(protocol, provider, model, options) is None


def why_unsupported(
    protocol: Protocol, provider: str, model: str | None, options: Block
) -> str | None:
    """Why a target cannot do such a job, to follow its name in a message. None if it can."""
    if protocol == "litellm":
        model = model or default_model(provider, options)
    if protocol == "openai" and model is None:
        return "needs a model to be named"
    if isinstance(options, EmbeddingOptions):
        return _why_no_embeddings(protocol, provider, model, options)
    if isinstance(options, AsrOptions):
        return _why_no_speech(protocol, provider, model, options)
    if protocol in ("local", "runpod"):
        return None
    if protocol == "openai" and isinstance(options, TtsOptions):
        return "cannot be told which language to speak"
    if protocol == "openai" and isinstance(options, PictureOptions):
        return "is not asked for pictures"
    if protocol == "runpod-faster-whisper" or not (model and _module_of(type(options))):
        return "does not run this module"
    return None


def gives_times(model: str) -> bool:
    """Whether the model gives timestamps. OpenAI's GPT transcribers give only text."""
    return not (model.startswith("gpt-") and "transcribe" in model)


def translates(model: str) -> bool:
    """Whether the model translates. Whisper's turbo and distilled models transcribe instead."""
    name = model.lower()
    return gives_times(name) and not any(part in name for part in ("turbo", "distil"))


def _why_no_speech(
    protocol: Protocol, provider: str, model: str | None, options: AsrOptions
) -> str | None:
    if protocol in ("local", "runpod"):
        # DECK's worker refuses by itself what its model cannot do.
        return None
    if options.voice_key:
        return "cannot tell speakers apart"
    known = litellm_provider(protocol, provider)
    # LiteLLM would send Bedrock's audio from native code, which DECK cannot confine.
    if protocol == "litellm" and (model is None or known == "bedrock"):
        return "does not transcribe"
    if options.task == "translate":
        if known not in (None, "groq", "openai"):
            return "does not translate"
        if model and not translates(model):
            return f"cannot translate with {model}"
        if options.word_timestamps:
            return "does not time the words of a translation"
    if model and not gives_times(model) and (options.segment_timestamps or options.word_timestamps):
        return f"gives no timestamps with {model}"
    return None


def _why_no_embeddings(
    protocol: Protocol, provider: str, model: str | None, options: EmbeddingOptions
) -> str | None:
    if protocol == "runpod-faster-whisper" or (protocol == "litellm" and model is None):
        return "makes no embeddings"
    if model is None:
        return None
    name = space_of(provider, model) if protocol == "litellm" else model
    if options.model and not same_model(options.model, name):
        return f"runs {model}, not the model that was asked for"
    if options.dimensions and model.endswith("ada-002"):
        return f"cannot shorten the vectors of {model}"
    return None
