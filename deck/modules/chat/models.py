"""Which language model may answer."""

from contract.base import Notice
from contract.modules.chat import ANY_MODEL, NO_MODEL, ChatOptions
from deck.alfred.routing.rules import Choices, RoutingRules
from deck.alfred.routing.targets import Candidate
from deck.config.schema import Endpoint
from providers.base import Target
from providers.catalogue import sees_images


def name_of(candidate: Candidate) -> str:
    """A worker on its default model goes by its own name."""
    return candidate.target.model or candidate.target.name


def _is_named(candidate: Candidate, wanted: str | None) -> bool:
    name, model = candidate.target.name, name_of(candidate)
    return (wanted or "").casefold() in map(str.casefold, (name, model, f"{name}/{model}"))


def _why_no_images(candidate: Candidate, choices: Choices) -> str | None:
    """Some servers drop an image that their model cannot see, and answer without it."""
    target = candidate.target
    if candidate.is_external and choices.handling.pii_filter:
        return "may not get images under pii_filter, which cannot mask them"
    if target.protocol in ("local", "runpod"):
        return "sees no images"
    model = name_of(candidate)
    if model.lower() in choices.config.vision_models or (
        candidate.is_external and sees_images(target.provider, model)
    ):
        return None
    return f"runs {model}, which is not known to see images (if it does, add it to vision_models)"


class ChatRouting(RoutingRules[ChatOptions]):
    provider_in_flight = 32

    def max_in_flight(self, endpoint: Endpoint) -> int:
        """A server such as vLLM answers many chats in one batch."""
        return 32 if endpoint.protocol == "openai" else super().max_in_flight(endpoint)

    def not_set_up(self, target: Target) -> str | None:
        return "has no chat model" if target.model == NO_MODEL else None

    def named(self, options: ChatOptions, choices: Choices) -> list[str]:
        return [each.target.name for each in choices.known if _is_named(each, options.model)]

    def unsuitable(
        self, candidate: Candidate, options: ChatOptions, choices: Choices
    ) -> str | None:
        is_default = candidate.target.model is None
        if is_default and not options.use_default_model:
            return "has no language model that the owner configured"
        if options.has_images and (reason := _why_no_images(candidate, choices)):
            return reason
        if self.named(options, choices):
            return None if _is_named(candidate, options.model) else "runs another model"
        # Self-hosted endpoints share the load, so the small default model would otherwise answer
        # some of the requests that are meant for the owner's.
        if is_default and any(
            each.target.model and not each.is_external for each in choices.permitted
        ):
            return "runs only the default model, and the owner has configured another"
        return None

    def warnings(self, options: ChatOptions, choices: Choices) -> list[Notice]:
        """An unknown model is no error: OpenAI's clients must name one, and often hard-code it."""
        if (options.model or ANY_MODEL) == ANY_MODEL or self.named(options, choices):
            return []
        message = "No target runs the model that was named, so the owner's policy chose one"
        return [Notice(code="MODEL_SUBSTITUTED", message=message)]
