"""Reading a chat reply, whole or streamed, in OpenAI's format or Anthropic's."""

import re
from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid4

import httpx
import orjson

from contract.base import Count, Usd
from contract.errors import TargetFailure
from contract.modules.chat import CallDelta, Delta, FinishReason, completion_of
from providers.base import Answer, ChatJob, Target
from providers.chat import PartialAnswer, check_completion
from providers.commercial.exchange import known_code
from providers.commercial.route import Route
from providers.replies import Reply, decode, limited, parse, read_body

# For a model with no structured output of its own, LiteLLM asks for a call to this tool.
_JSON_TOOL = "json_tool_call"
_FINISH_REASONS: dict[str, FinishReason] = {
    "length": "length",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "content_filter",
    "refusal": "content_filter",
}


class _Usage(Reply):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost: Usd | None = None


class _Function(Reply):
    name: str | None = None
    arguments: str | None = None


class _Call(Reply):
    index: Count | None = None
    id: str | None = None
    function: _Function = _Function()


class _Message(Reply):
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Reply):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _OpenAi(Reply):
    choices: list[_Choice] = []
    usage: _Usage | None = None


class _Block(Reply):
    """A block of content, or an addition to one or to the message."""

    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    partial_json: str = ""
    stop_reason: str | None = None


class _Anthropic(Reply):
    """A whole message, or one event of a stream."""

    content: list[_Block] = []
    stop_reason: str | None = None
    usage: _Usage | None = None
    message: "_Anthropic | None" = None
    index: Count = 0
    content_block: _Block | None = None
    delta: _Block | None = None


class Reading:
    def __init__(self, target: Target, job: ChatJob) -> None:
        self._target = target
        self.draft = PartialAnswer(target, job)
        self.finish: str | None = None
        self.usage = _Usage()

    def take(self, body: bytes) -> None:
        target, event = self._target, decode(self._target, body)
        if isinstance(event, dict) and event.get("error"):
            raise TargetFailure(f"{target.name} sent an error in its reply{known_code(body)}")
        if target.protocol == "litellm" and target.provider == "anthropic":
            self._anthropic(parse(target, _Anthropic, event))
        else:
            self._openai(parse(target, _OpenAi, event))

    def _openai(self, event: _OpenAi) -> None:
        self._count(event.usage)
        for choice in event.choices[:1]:
            message = choice.message or choice.delta or _Message()
            calls = [
                _call(place if call.index is None else call.index, call.id, call.function)
                for place, call in enumerate(message.tool_calls or [])
            ]
            self.draft.add(Delta(text=message.content or message.refusal or "", tool_calls=calls))
            # OpenRouter ends a failed stream with the reason `error`, and vLLM with `abort`.
            if choice.finish_reason and choice.finish_reason not in ("error", "abort"):
                self.finish = choice.finish_reason

    def _anthropic(self, event: _Anthropic) -> None:
        self._count(event.message.usage if event.message else event.usage)
        part = event.content_block or event.delta
        self.finish = event.stop_reason or (part and part.stop_reason) or self.finish
        for index, block in [(event.index, part)] if part else enumerate(event.content):
            given = orjson.dumps(block.input).decode() if block.input else block.partial_json
            calls = []
            if block.type == "tool_use" or given:
                calls = [_call(index, block.id, _Function(name=block.name, arguments=given))]
            self.draft.add(Delta(text=block.text, tool_calls=calls))

    def _count(self, usage: _Usage | None) -> None:
        if usage:
            self.usage = self.usage.model_copy(update=usage.model_dump(exclude_none=True))


def _call(index: int, call_id: str | None, function: _Function) -> CallDelta:
    name = function.name or ""
    call_id = call_id or (f"call_{uuid4().hex}" if name else "")
    return CallDelta(index=index, id=call_id, name=name, arguments=function.arguments or "")


async def read(target: Target, job: ChatJob, response: httpx.Response) -> Reading:
    reading = Reading(target, job)
    if "text/event-stream" in response.headers.get("content-type", ""):
        async for data in _events(limited(target, response.aiter_bytes())):
            if data == b"[DONE]":
                break
            reading.take(data)
    else:
        reading.take(await read_body(target, response.aiter_bytes()))
    return reading


async def _events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each server-sent event. httpx's own lines also end at U+2028, inside JSON."""
    line, data = bytearray(), list[bytes]()
    async for chunk in chunks:
        for piece in re.split(b"(?<=\n)", chunk):
            line += piece
            if not line.endswith(b"\n"):
                continue
            if line.startswith(b"data:"):
                data.append(bytes(line[5:].strip()))
            elif data and not line.strip():
                yield b"\n".join(data)
                data.clear()
            line.clear()


def answer(target: Target, route: Route, job: ChatJob, reading: Reading) -> Answer:
    finish = _FINISH_REASONS.get(reading.finish, "stop") if reading.finish else None
    completion = completion_of(reading.draft.deltas, finish)
    for call in completion.tool_calls:
        if call.function.name == _JSON_TOOL and job.options.response_schema is not None:
            completion.text, completion.tool_calls = call.function.arguments or "{}", []
    usage = reading.usage
    return Answer(
        check_completion(target, job, completion),
        route.model,
        # A count of zero means that the server does not count tokens, so it is recorded as unknown.
        tokens_input=usage.prompt_tokens or usage.input_tokens or None,
        tokens_output=usage.completion_tokens or usage.output_tokens or None,
        cost_usd=usage.cost if target.provider == "openrouter" else None,
    )
