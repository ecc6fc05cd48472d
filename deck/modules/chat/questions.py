"""How DECK's own features ask a language model for JSON: as a child step, or as a request."""

from dataclasses import dataclass

from contract.base import Tier
from contract.modules.chat import CHAT, Completion
from contract.request import Context, Request
from deck.alfred.routing.plan import Plan, tier_order
from deck.alfred.routing.targets import Setup
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.requests import Json, build_unstored_request

_CONFIGURED_ONLY = {"use_default_model": False}


@dataclass(frozen=True)
class Question:
    """The text is a message of its own, so that the model takes it as data and not as orders."""

    instruction: str
    text: str
    schema: Json | None
    """CHAT checks the answer against this JSON Schema, and falls back if it does not fit."""
    max_tokens: int | None = None
    temperature: float | None = None
    use_default_model: bool = False
    """Whether the worker's small default model may answer, if the owner has configured none."""

    async def ask(self, steps: Steps, context: Context | None = None) -> Json:
        """Ask from inside a module, as a step of its request."""
        outcome = await steps.child(CHAT, "structured", self._content(), self._options(), context)
        answer: Json = outcome.as_(Completion).parsed
        return answer

    def request(self, *, mode: str | None = None, sensitivity: str | None = None) -> Json:
        """A request of its own for `Alfred.execute`. The answer is the result's `parsed`."""
        return build_unstored_request(
            CHAT.name, self._content(), self._options(), mode=mode, sensitivity=sensitivity
        )

    def _content(self) -> Json:
        system = {"role": "system", "content": self.instruction}
        return {"messages": [system, {"role": "user", "content": self.text}]}

    def _options(self) -> Json:
        return {
            "response_schema": self.schema,
            "max_tokens": self.max_tokens,
            "temperature": self.temperature,
            "use_default_model": self.use_default_model,
        }


def has_language_model(steps: Steps) -> bool:
    """Whether the owner has configured a model that may see this request's content."""
    return steps.can_run(CHAT, _CONFIGURED_ONLY)


def language_model_goes_first(run: Run) -> bool:
    """Whether to try a language model before the module's own method.

    The own method is self-hosted, so a provider goes first only if the policy or the request puts
    providers first. Having its key is not enough.
    """
    plan = run.child(CHAT, options=_CONFIGURED_ONLY).latest_plan
    if plan.problem:
        return False
    chain = run.request.routing.fallback_chain
    return (
        not plan.candidates[0].is_external
        or providers_go_first(run.request, run.services.setup(), plan)
        or chain[:1] not in ([], [run.module.self_hosted_instance])
    )


def providers_go_first(request: Request, setup: Setup, plan: Plan) -> bool:
    """By the mode or the order of tiers, the owner's or the request's."""
    tiers = tier_order(request, setup, CHAT)
    return next(tier for tier in tiers if tier in plan.mode.tiers) is Tier.EXTERNAL
