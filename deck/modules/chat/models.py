"""Which language model may answer."""

from contract.base import Notice
from contract.modules.chat import ANY_MODEL, ChatOptions
from deck.alfred.routing.targets import Candidate


def name_of(candidate: Candidate) -> str:
    """A worker on its default model goes by its own name."""
    return candidate.target.model or candidate.target.name


def _is_named(candidate: Candidate, wanted: str | None) -> bool:
    name, model = candidate.target.name, name_of(candidate)
    return (wanted or "").casefold() in map(str.casefold, (name, model, f"{name}/{model}"))


def passed_over(
    candidate: Candidate, options: ChatOptions, permitted: list[Candidate], known: list[Candidate]
) -> str | None:
    """Why the candidate is not to answer, or None if it may."""
    is_default = candidate.target.model is None
    if is_default and not options.use_default_model:
        return "has no language model that the owner configured"
    if any(_is_named(each, options.model) for each in known):
        return None if _is_named(candidate, options.model) else "runs another model"
    # Self-hosted endpoints share the load, and the small default must not take the owner's turn.
    if is_default and any(each.target.model and not each.is_external for each in permitted):
        return "runs only the default model, and the owner has configured another"
    return None


def substitution(options: ChatOptions, known: list[Candidate]) -> list[Notice]:
    """Clients must name a model, and many name one that this DECK has never heard of."""
    wanted = options.model or ANY_MODEL
    if wanted == ANY_MODEL or any(_is_named(each, wanted) for each in known):
        return []
    message = "No target runs the model that was named, so the owner's policy chose one"
    return [Notice(code="MODEL_SUBSTITUTED", message=message)]
