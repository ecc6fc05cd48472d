"""Which embedding model may answer. Vectors from two models must never mix."""

from dataclasses import replace

from contract.base import Tier
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL, same_model
from deck.alfred.routing.targets import Candidate
from providers.base import Target
from providers.catalogue import PROVIDERS, embedding_models, space_of


def space(target: Target) -> str | None:
    return target.model and _space_at(target, target.model)


def _space_at(target: Target, model: str) -> str:
    return space_of(target.provider, model) if target.tier is Tier.EXTERNAL else model


def offers(target: Target) -> list[str]:
    """The embedding models that a caller may name at this target."""
    known = embedding_models(target.provider) if target.tier is Tier.EXTERNAL else []
    return list(dict.fromkeys([target.model, *known] if target.model else known))


def running(candidate: Candidate, wanted: str) -> Candidate:
    """The candidate set to the wanted model, if it offers that."""
    for model in offers(candidate.target):
        if same_model(wanted, _space_at(candidate.target, model)):
            return replace(candidate, target=replace(candidate.target, model=model))
    return candidate


def usual_space(self_hosted: list[Candidate]) -> str | None:
    """The space of the owner's first embedding endpoint, whether or not it is up."""
    targets = (each.target for each in self_hosted)
    embedders = (target for target in targets if target.protocol == "runpod" or target.model)
    first = next(embedders, None)
    return first.model if first else DEFAULT_EMBEDDING_MODEL


def other_space(target: Target, wanted: str | None) -> str | None:
    """Why the target's vectors would not be in the wanted space, or None if they would."""
    own = space(target)
    if own is None:
        # A lone worker whose model is not declared refuses other names itself.
        commercial = (
            space_of(each, model) for each in PROVIDERS for model in embedding_models(each)
        )
        if wanted and any(same_model(wanted, name) for name in commercial):
            return f"does not run {wanted}"
    elif wanted is None or not same_model(wanted, own):
        return f"runs {own}, and vectors from two models never mix"
    return None
