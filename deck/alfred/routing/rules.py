"""The points at which one module may route in its own way. Most modules need none of them."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from contract.base import Block, Mode, Notice
from contract.errors import BadInput, DeckError
from contract.modules.base import Module
from contract.request import Request
from deck.alfred.handling import Handling
from deck.config.schema import LOCAL, Config, Endpoint
from providers.base import Target

if TYPE_CHECKING:
    from deck.alfred.routing.plan import Plan
    from deck.alfred.routing.targets import Candidate

Options = TypeVar("Options", bound=Block)


class Choices(NamedTuple):
    """The targets among which one request is routed."""

    request: Request
    mode: Mode
    known: "list[Candidate]"
    """Every target that the owner's file describes."""
    permitted: "list[Candidate]"
    """Those that policy allows, in order of preference."""
    handling: Handling
    config: Config


class RoutingRules(Generic[Options]):
    """A module names its subclass in `Module.routing`. One instance serves all requests."""

    provider_in_flight = 8
    """How many calls a provider gets at once, until the owner gives a number."""

    def apply_config(self, options: Options, config: Config) -> None:
        """Change the options as the owner's file says, such as by resolving a model's alias."""

    def assumed_model(self, endpoint: Endpoint, all_endpoints: list[Endpoint]) -> str | None:
        """The model of a self-hosted endpoint for which the owner has named none."""
        return None

    def max_in_flight(self, endpoint: Endpoint) -> int:
        """How many calls an endpoint gets at once, until the owner or its worker gives a number."""
        return 1 if endpoint.endpoint == LOCAL else 2

    def not_set_up(self, target: Target) -> str | None:
        """Why a self-hosted target can run no request of this module, or None."""
        return None

    def adapted(self, candidate: "Candidate", options: Options) -> "Candidate":
        """The candidate as this request would call it, such as with the model that it names."""
        return candidate

    def unsuitable(self, candidate: "Candidate", options: Options, choices: Choices) -> str | None:
        """Why a target that policy allows must not answer this request, or None."""
        return None

    def named(self, options: Options, choices: Choices) -> list[str]:
        """The names of the only targets that the request asks for. Empty if any will do."""
        return []

    def warnings(self, options: Options, choices: Choices) -> list[Notice]:
        return []

    def no_target_error(self, plan: "Plan", options: Options) -> DeckError | None:
        """An error that says more than NO_PERMITTED_TARGET, if there is one."""
        return None

    def unsupported_error(self, options: Options, causes: str) -> DeckError:
        """The error for a job that every target has turned down."""
        return BadInput(causes, code="UNSUPPORTED")

    def check_answer(self, target: Target, data: Block) -> None:
        """Raise InvalidOutput to reject an answer that fits the schema, and try the next target."""


def rules_for(module: Module) -> RoutingRules[Any]:
    return _load(module.routing)


@cache
def _load(name: str) -> RoutingRules[Any]:
    rules: RoutingRules[Any] = resolve_name(name)()
    return rules
