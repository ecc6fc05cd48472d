"""Reading a chat reply, whole or streamed, in OpenAI's format, which LiteLLM also gives."""

import re
from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid4

import aiohttp

from contract.base import Count, Usd
from contract.errors import TargetFailure
from contract.modules.chat import CallDelta, Delta, FinishReason, completion_of
from providers.base import Answer, ChatJob, Target
from providers.chat import PartialAnswer, check_completion
from providers.commercial.refusals import known_code
from providers.commercial.route import Route
from providers.replies import Reply, decode, limited, parse, read_body

# How OpenRouter, vLLM, Cohere and Zhipu end an answer that failed. LiteLLM calls that `stop`.
_FAILED = ("error", "abort", "ERROR", "network_error")
_FINISH_REASONS: dict[str, FinishReason] = {
    "length": "length",
    "content_filter": "content_filter",
}


class _Usage(Reply):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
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


class _Native(Reply):
    native_finish_reason: str | None = None


class _Choice(Reply):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None
    provider_specific_fields: _Native | None = None


class _Event(Reply):
    choices: list[_Choice] = []
    usage: _Usage | None = None


class Reading:
    def __init__(self, target: Target, job: ChatJob) -> None:
        self._target = target
        self._job = job
        self._draft = PartialAnswer(target, job)
        self._finish: str | None = None
        self._usage = _Usage()

    async def read(self, reply: aiohttp.ClientResponse) -> None:
        if reply.content_type != "text/event-stream":
            self._take_json(await read_body(self._target, reply.content.iter_any()))
            return
        async for data in _events(limited(self._target, reply.content.iter_any())):
            if data == b"[DONE]":
                break
            self._take_json(data)

    async def read_litellm(self, reply: Any) -> None:
        if not self._job.listener:
            self._take(reply.model_dump(warnings=False))
            return
        async for chunk in reply:
            self._take(chunk.model_dump(warnings=False))
        # LiteLLM's last chunk says `stop` even if the provider's stream was cut short.
        if (reply.received_finish_reason or reply.intermittent_finish_reason) in (None, *_FAILED):
            self._finish = None

    def answer(self, route: Route) -> Answer:
        finish = _FINISH_REASONS.get(self._finish, "stop") if self._finish else None
        completion, usage = completion_of(self._draft.deltas, finish), self._usage
        return Answer(
            check_completion(self._target, self._job, completion),
            route.model,
            # A count of zero means that the server does not count tokens.
            tokens_input=usage.prompt_tokens or None,
            tokens_output=usage.completion_tokens or None,
            # LiteLLM adds a cost of 0 to a stream that states none.
            cost_usd=(usage.cost or None) if route.provider == "openrouter" else None,
        )

    def _take_json(self, body: bytes) -> None:
        event = decode(self._target, body)
        if isinstance(event, dict) and event.get("error"):
            raise TargetFailure(f"{self._target.name} sent an error in its reply{known_code(body)}")
        self._take(event)

    def _take(self, value: object) -> None:
        event = parse(self._target, _Event, value)
        if event.usage:
            self._usage = self._usage.model_copy(update=event.usage.model_dump(exclude_none=True))
        for choice in event.choices[:1]:
            message = choice.message or choice.delta or _Message()
            calls = [
                _call(place if call.index is None else call.index, call.id, call.function)
                for place, call in enumerate(message.tool_calls or [])
            ]
            self._draft.add(Delta(text=message.content or message.refusal or "", tool_calls=calls))
            native = (choice.provider_specific_fields or _Native()).native_finish_reason
            if choice.finish_reason and (native or choice.finish_reason) not in _FAILED:
                self._finish = choice.finish_reason


def _call(index: int, call_id: str | None, function: _Function) -> CallDelta:
    name = function.name or ""
    call_id = call_id or (f"call_{uuid4().hex}" if name else "")
    return CallDelta(index=index, id=call_id, name=name, arguments=function.arguments or "")


async def _events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each server-sent event. aiohttp's own lines have a small limit."""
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
