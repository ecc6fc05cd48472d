"""Which language models may answer a question from memories.

DECK picks the memories that a model reads, and a key may have been stored only for speech. So a key
alone makes a provider the fallback of the owner's own model, and never the first to be asked.
"""

from typing import NamedTuple

from contract.base import Mode
from contract.errors import DeckError
from contract.modules.chat import CHAT
from contract.request import Request
from deck.alfred.handling import Handling
from deck.config.schema import Config
from deck.modules.chat.questions import Question, providers_go_first
from deck.requests import Json
from deck.sherpa.handling import labels
from deck.sherpa.identity import Subject
from deck.sherpa.sherpa import Sherpa


class Route(NamedTuple):
    handling: Handling
    deployment: Json
    has_model: bool
    not_chosen: list[str]
    """Providers that are out only because the owner has done no more than store their key."""

    def request(self, question: Question) -> Json:
        return question.request(**labels(self.handling)) | {"deployment": self.deployment}


def route(sherpa: Sherpa, subject: Subject, handling: Handling, mode: Mode | None = None) -> Route:
    """`mode` is the question's own. With EXTERNAL, the user asks for a provider."""
    mode = Mode.SELF_HOSTED if handling.self_hosted_only else mode
    found = Route(handling, {"mode": mode}, False, [])
    request = found.request(Question("", "", None))
    try:
        plan = sherpa.alfred.plan(subject.user, request)
    except DeckError:
        return found
    setup = sherpa.alfred.services.setup()
    has_own_model = not all(each.is_external for each in plan.candidates)
    if has_own_model or providers_go_first(Request.model_validate(request), setup, plan):
        return found._replace(has_model=bool(plan.candidates))
    names = list(dict.fromkeys(each.target.name for each in plan.candidates))
    chosen = [name for name in names if _is_chosen(name, setup.config)]
    deployment = found.deployment | {"external": {"providers_allowed": chosen}}
    return Route(handling, deployment, bool(chosen), [name for name in names if name not in chosen])


def _is_chosen(provider: str, config: Config) -> bool:
    return (
        provider == config.services.policy(CHAT.service).external.llm_provider
        or CHAT.name in config.provider(provider).models
        or provider in config.security.background_providers
    )
