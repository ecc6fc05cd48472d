"""Chat: what is asked of a language model, and what that costs."""

import orjson

from contract.base import Tier
from contract.modules.chat import IMAGE_TOKENS, ChatOptions
from contract.provider_hosts import LITELLM_PROVIDERS
from providers.base import Answer, ChatJob, Target
from providers.commercial import environment, library
from providers.commercial.chat_replies import Reading
from providers.commercial.route import Json, Route
from providers.model_list import listed

# Without a bound on the answer, nobody could say beforehand what it may cost.
DEFAULT_MAX_TOKENS = 4096
# A provider's own text around the messages: its template, and its instructions about tools.
_OVERHEAD_TOKENS = 600
_ANY_OBJECT = {"type": "object"}
_SENT_AS_THEY_ARE = {
    "frequency_penalty",
    "max_tokens",
    "parallel_tool_calls",
    "presence_penalty",
    "reasoning_effort",
    "seed",
    "stop",
    "temperature",
    "tool_choice",
    "tools",
    "top_p",
}


async def ask(route: Route, job: ChatJob) -> Answer:
    fields, reading = _fields(route, job), Reading(route.target, job)
    if route.provider is None:
        async with route.open("chat/completions", {"model": route.model, **fields}) as reply:
            await reading.read(reply)
    else:
        async with route.litellm(one_post=True) as (litellm, _):
            # A few providers' code heeds `drop_params` only as an argument.
            answer = await litellm.acompletion(**route.arguments, **fields, drop_params=True)
            await reading.read_litellm(answer)
    return reading.answer(route)


def _fields(route: Route, job: ChatJob) -> Json:
    options = job.options
    fields = job.conversation() | options.model_dump(include=_SENT_AS_THEY_ARE, exclude_none=True)
    if route.target.tier is Tier.EXTERNAL:
        fields.setdefault("max_tokens", DEFAULT_MAX_TOKENS)
    if route.provider and (effort := _least_effort(route, options)):
        fields.setdefault("reasoning_effort", effort)
    if _may_store(route):
        fields |= {"store": False, "allowed_openai_params": ["store"]}
    if options.response_schema == _ANY_OBJECT:
        fields["response_format"] = {"type": "json_object"}
    elif options.response_schema is not None:
        named = {"name": "answer", "schema": options.model_dump()["response_schema"]}
        named |= options.model_dump(include={"strict"}, exclude_none=True)
        fields["response_format"] = {"type": "json_schema", "json_schema": named}
    if job.listener:
        fields |= {"stream": True, "stream_options": {"include_usage": True}}
    return fields


def _may_store(route: Route) -> bool:
    """LiteLLM takes some calls to a Responses API, which keeps the content unless told not to."""
    if route.provider in ("azure_ai", "bedrock", "bedrock_mantle", "xai"):
        # Their other models may refuse the field.
        return listed(route.provider, route.model).get("mode") == "responses"
    return route.provider in ("azure", "openai")


def _least_effort(route: Route, options: ChatOptions) -> str | None:
    """For a model that reasons unasked, where that would spoil the answer.

    Its thoughts count against `max_tokens`, and may use up a small one. OpenAI's chat completions
    also refuse tools while the model reasons.
    """
    model = listed(route.target.provider, route.model)
    is_short = (options.max_tokens or DEFAULT_MAX_TOKENS) < DEFAULT_MAX_TOKENS
    if model.get("supports_none_reasoning_effort") and (is_short or options.tools):
        return "none"
    if is_short and (model.get("thinking_always_on") or "gpt-oss" in route.model):
        return "low"
    return "none" if is_short and model.get("thinking_on_by_default") else None


def price_usd(target: Target, model: str, job: ChatJob, answer: Answer | None) -> float | None:
    if answer and answer.cost_usd is not None:
        return answer.cost_usd
    # Before the call, the number of bytes is an upper bound on the number of tokens.
    sent = orjson.dumps([job.conversation(), job.options.model_dump(exclude_none=True)])
    images = sum(IMAGE_TOKENS - len(each.url) for turn in job.messages for each in turn.images)
    tokens_in = (answer and answer.tokens_input) or len(sent) + images + _OVERHEAD_TOKENS
    tokens_out = (answer and answer.tokens_output) or job.options.max_tokens or DEFAULT_MAX_TOKENS
    if rates := target.usd_per_million_chat_tokens:
        return (tokens_in * rates[0] + tokens_out * rates[1]) / 1_000_000
    entry = listed(target.provider, model) if target.provider in LITELLM_PROVIDERS else {}
    if not entry.get("output_cost_per_token"):
        return None
    # LiteLLM's own calculation includes the higher rates for long prompts.
    with environment.hidden():
        costs = library.loaded().cost_per_token(
            model=model,
            custom_llm_provider=entry["litellm_provider"],
            prompt_tokens=tokens_in,
            completion_tokens=tokens_out,
        )
    return float(sum(costs))
