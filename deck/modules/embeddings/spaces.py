"""Which embedding model may answer.

Vectors can be compared only if one model made them all. Such a set of vectors is a "space", and a
fallback must stay within it.
"""

from dataclasses import replace

from contract.base import Block, Mode, Tier
from contract.errors import DeckError, InvalidOutput, NotFound
from contract.modules.embeddings import (
    DEFAULT_EMBEDDING_MODEL,
    EMBEDDINGS,
    EmbeddingOptions,
    Vectors,
    same_model,
)
from contract.providers import PROVIDERS
from deck.alfred.routing.plan import Plan
from deck.alfred.routing.rules import Choices, RoutingRules
from deck.alfred.routing.targets import Candidate
from deck.config.schema import LOCAL, Config, Endpoint
from providers.base import Target
from providers.catalogue import embedding_models, space_of


class EmbeddingRouting(RoutingRules[EmbeddingOptions]):
    provider_in_flight = 32

    def apply_config(self, options: EmbeddingOptions, config: Config) -> None:
        options.model = config.embedding_aliases.get(options.model or "", options.model)

    def assumed_model(self, endpoint: Endpoint, all_endpoints: list[Endpoint]) -> str | None:
        """A lone remote worker may run any model. Among several, each must run a known one."""
        if endpoint.protocol == "runpod" and (
            endpoint.endpoint == LOCAL or sum(map(_embeds, all_endpoints)) > 1
        ):
            return DEFAULT_EMBEDDING_MODEL
        return None

    def max_in_flight(self, endpoint: Endpoint) -> int:
        """Calls that arrive together share a batch."""
        return 32

    def adapted(self, candidate: Candidate, options: EmbeddingOptions) -> Candidate:
        if options.model:
            for model in offers(candidate.target):
                if same_model(options.model, _space_at(candidate.target, model)):
                    return replace(candidate, target=replace(candidate.target, model=model))
        return candidate

    def unsuitable(
        self, candidate: Candidate, options: EmbeddingOptions, choices: Choices
    ) -> str | None:
        if options.model:
            return _outside_space(candidate.target, options.model)
        # A caller who lists a provider in the chain accepts that provider's space.
        if candidate.is_external and choices.request.routing.fallback_chain:
            return None
        return _outside_space(candidate.target, _usual_space(choices))

    def no_target_error(self, plan: Plan, options: EmbeddingOptions) -> DeckError | None:
        if not (options.model and plan.permitted):
            return None
        offered = [name for each in plan.permitted for name in offers(each.target)]
        if any(same_model(options.model, name) for name in offered):
            return None
        reasons = "".join(
            f"; {each.target.name} has it, but {plan.skipped[each.target.name]}"
            for each in plan.forbidden
            if any(same_model(options.model, name) for name in offers(each.target))
        )
        return NotFound(
            f"No permitted target runs {options.model}. Embedding models that can answer: "
            f"{', '.join(offered) or 'the one that the worker runs'}"
            f"{reasons}{plan.background_hint}",
            code="MODEL_NOT_FOUND",
        )

    def unsupported_error(self, options: EmbeddingOptions, causes: str) -> DeckError:
        if options.model and not options.dimensions:
            return NotFound(causes, code="MODEL_NOT_FOUND")
        return super().unsupported_error(options, causes)

    def check_answer(self, target: Target, data: Block) -> None:
        expected = _space(target) if target.protocol == "runpod" else None
        if isinstance(data, Vectors) and expected and not same_model(expected, data.space):
            raise InvalidOutput(
                f"It answered with {data.space}, not {expected}. Name its model under `models` in "
                "deployment.yaml."
            )


def offers(target: Target) -> list[str]:
    """The embedding models that a caller may name at this target."""
    known = embedding_models(target.provider) if target.tier is Tier.EXTERNAL else []
    return list(dict.fromkeys([target.model, *known] if target.model else known))


def _embeds(endpoint: Endpoint) -> bool:
    return endpoint.protocol == "runpod" or EMBEDDINGS.name in endpoint.models


def _space(target: Target) -> str | None:
    return target.model and _space_at(target, target.model)


def _space_at(target: Target, model: str) -> str:
    return space_of(target.provider, model) if target.tier is Tier.EXTERNAL else model


def _usual_space(choices: Choices) -> str | None:
    """That of the owner's first embedding endpoint, up or not, or else of the first provider."""
    if choices.mode is Mode.EXTERNAL:
        return _space(choices.permitted[0].target)
    targets = (each.target for each in choices.known if not each.is_external)
    first = next((each for each in targets if each.protocol == "runpod" or each.model), None)
    return first.model if first else DEFAULT_EMBEDDING_MODEL


def _outside_space(target: Target, wanted: str | None) -> str | None:
    """Why the target's vectors would not be in the wanted space, or None if they would."""
    own = _space(target)
    if own is None:
        # A worker whose model is not declared is asked, and refuses a model that it does not run.
        # Only a provider's model can be ruled out without asking.
        commercial = (
            space_of(each, model) for each in PROVIDERS for model in embedding_models(each)
        )
        if wanted and any(same_model(wanted, name) for name in commercial):
            return f"does not run {wanted}"
    elif wanted is None or not same_model(wanted, own):
        return f"runs {own}, and vectors from two models never mix"
    return None
