"""Chat: what is asked of a language model, and what that costs."""

from typing import Any

import orjson

from contract.modules.chat import IMAGE_TOKENS
from providers.base import Answer, ChatJob, Target
from providers.commercial import library, prices
from providers.commercial.route import Route

# Without a bound on the answer, nobody could say beforehand what it may cost.
DEFAULT_MAX_TOKENS = 4096
# A provider's own text around the messages: its template, and its instructions about tools.
_OVERHEAD_TOKENS = 600
_ANY_OBJECT = {"type": "object"}


async def send(litellm: Any, route: Route, job: ChatJob) -> None:
    options = job.options
    own = {"model", "use_default_model", "response_schema", "strict", "prompt_cache_key"}
    fields = options.model_dump(exclude=own, exclude_none=True)
    if route.billed:
        fields.setdefault("max_tokens", DEFAULT_MAX_TOKENS)
    if options.response_schema == _ANY_OBJECT:
        fields["response_format"] = {"type": "json_object"}
    elif options.response_schema is not None:
        named = {"name": "answer", "schema": options.model_dump()["response_schema"]}
        named |= options.model_dump(include={"strict"})
        fields["response_format"] = {"type": "json_schema", "json_schema": named}
    if job.listener:
        fields |= {"stream": True, "stream_options": {"include_usage": True}}
    await litellm.acompletion(
        **route.arguments(by_sdk=route.provider == "openai"),
        **job.conversation(),
        **fields,
        # Reasoning models refuse options such as temperature, so LiteLLM is told to drop those.
        drop_params=True,
        _skip_responses_api_bridge=True,
    )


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
    if prices.listed_rate(target.provider, model, "output_cost_per_token") is None:
        return None
    # LiteLLM's own calculation includes the higher rates for long prompts.
    costs = library.loaded().cost_per_token(
        model=model,
        custom_llm_provider=target.provider,
        prompt_tokens=tokens_in,
        completion_tokens=tokens_out,
    )
    return float(sum(costs))
