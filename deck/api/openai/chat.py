"""/v1/chat/completions."""

import time
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from contract.base import OmittedIfNone, Record, validate
from contract.errors import TargetFailure
from contract.modules.chat import (
    CHAT,
    CallDelta,
    ChatOptions,
    Completion,
    Conversation,
    Delta,
    FinishReason,
    ToolCall,
    merged,
)
from contract.response import Quality, StatusCode
from deck.api.openai.exchange import (
    DONE,
    EVENTS,
    OpenAiUsage,
    answer,
    contract_request,
    deck_headers,
    error_event,
    event,
)
from deck.api.openapi.described import RUNS_A_MODULE, described
from deck.requests import Json
from deck.web.caller import Admitted, json_reply
from deck.web.streaming import Running, Stream, started

router = APIRouter(prefix="/v1/chat", tags=["OpenAI"])


class JsonSchema(BaseModel):
    schema_: Json = Field(default={"type": "object"}, alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema = JsonSchema()


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """What is not one of CHAT's own options. Those that would change the answer are refused."""

    messages: Any = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_completion_tokens: int | None = None
    response_format: ResponseFormat | None = None
    context: Json | None = None
    n: Literal[1] | None = None
    logprobs: Literal[False] | None = None
    functions: None = None
    audio: None = None


class OpenAiMessage(Record):
    role: Literal["assistant"] = "assistant"
    content: str | None
    tool_calls: OmittedIfNone[list[ToolCall]] = None


class OpenAiChoice(Record):
    index: int = 0
    message: OpenAiMessage
    finish_reason: FinishReason | None


class OpenAiCompletion(Record):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str | None
    choices: list[OpenAiChoice]
    usage: OpenAiUsage | None


@router.post("/completions", response_model=OpenAiCompletion)
@described(
    ChatRequest,
    ChatOptions,
    Conversation,
    example={
        "model": "auto",
        "messages": [{"role": "user", "content": "¿Dónde están las llaves?"}],
    },
    body={"required": ["messages"]},
    content=EVENTS,
    fails=RUNS_A_MODULE,
)
async def create_chat_completion(caller: Admitted) -> Response:
    """Get a language model's next message.

    With `stream`, the answer comes as server-sent events.
    """
    chat = _Chat()

    async def read() -> Json:
        given = await caller.json()
        chat.body = body = validate(ChatRequest, given)
        named = (name for name in ChatOptions.model_fields if given.get(name) is not None)
        options = {name: given[name] for name in named}
        if body.max_completion_tokens is not None:
            options["max_tokens"] = body.max_completion_tokens
        if body.response_format and body.response_format.type != "text":
            options["response_schema"] = body.response_format.json_schema.schema_
        payload = {"type": "structured", "content": {"messages": body.messages}, "options": options}
        request = contract_request(caller, CHAT.name, payload, context=body.context)
        chat.trace_id = request["envelope"]["trace_id"]
        return request

    with started(caller, read(), lambda: bool(chat.body.stream)) as running:
        return await chat.respond(running)


class _Chat:
    def __init__(self) -> None:
        self.body = ChatRequest()
        self.trace_id = ""
        self._created = int(time.time())
        self._model: str | None = None

    async def respond(self, running: Running) -> Response:
        if source := await running.first_source():
            self._model = source.model or source.name
            headers = deck_headers(self.trace_id, source.tier, source.provider, self._model)
            return Stream(self._events(running), running, headers)
        reply = running.reply
        self._model = reply.response.metadata.model_id
        if self.body.stream:
            return answer(reply, lambda _: Stream(self._events(running), running))
        return answer(reply, lambda data: self._whole(data, reply.response.quality))

    def _whole(self, data: Json, quality: Quality) -> Response:
        calls = data["tool_calls"] or None
        message = OpenAiMessage(content=data["text"] or (None if calls else ""), tool_calls=calls)
        choice = OpenAiChoice(message=message, finish_reason=data["finish_reason"])
        fields = self._reply("chat.completion", [choice])
        return json_reply(OpenAiCompletion(**fields, usage=_usage(quality)))

    async def _events(self, running: Running) -> AsyncIterator[bytes]:
        yield self._chunk({"role": "assistant", "content": ""})
        sent: list[Delta] = []
        async for delta in running.parts():
            sent.append(delta)
            yield self._chunk(_delta(delta))
        reply = running.reply
        response = reply.response
        if response.result is None or response.status.code is StatusCode.PARTIAL:
            cause = "".join(w.message for w in response.warnings if w.code == "STREAM_INTERRUPTED")
            error = reply.error or TargetFailure(cause, code="STREAM_INTERRUPTED")
            yield error_event(error)
            return
        completion = Completion.model_validate(response.result.data)
        if rest := _delta(_unsent(completion, merged(sent))):
            yield self._chunk(rest)
        yield self._chunk({}, completion.finish_reason)
        if self.body.stream_options and self.body.stream_options.include_usage:
            usage = {"usage": _usage(response.quality)}
            yield event(self._reply("chat.completion.chunk", []) | usage)
        yield DONE

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return event(self._reply("chat.completion.chunk", [choice]))

    def _reply(self, kind: str, choices: list[object]) -> Json:
        head = {"id": f"chatcmpl-{self.trace_id}", "object": kind, "created": self._created}
        return head | {"model": self._model, "choices": choices}


def _unsent(completion: Completion, sent: Delta) -> Delta:
    """All of an answer that was replayed or held for its schema, or the end of a streamed one."""
    begun = {call.index: call.arguments for call in sent.tool_calls}
    calls = []
    for index, call in enumerate(completion.tool_calls):
        name, arguments = call.function.name, call.function.arguments
        if index not in begun:
            calls.append(CallDelta(index=index, id=call.id, name=name, arguments=arguments))
        elif rest := arguments[len(begun[index]) :]:
            calls.append(CallDelta(index=index, arguments=rest))
    return Delta(text=completion.text[len(sent.text) :], tool_calls=calls)


def _delta(delta: Delta) -> Json:
    calls = []
    for call in delta.tool_calls:
        opening = {"id": call.id, "type": "function"} if call.name else {}
        function = {"name": call.name} if call.name else {}
        calls.append(
            {"index": call.index, **opening, "function": function | {"arguments": call.arguments}}
        )
    fields = {"content": delta.text, "tool_calls": calls}
    return {name: value for name, value in fields.items() if value}


def _usage(quality: Quality) -> OpenAiUsage | None:
    asked, written = quality.tokens_input, quality.tokens_output
    if asked is None or written is None:
        return None
    return OpenAiUsage(prompt_tokens=asked, completion_tokens=written, total_tokens=asked + written)
