"""/v1/chat/completions."""

from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from contract.base import OmittedIfNone, Record, validate
from contract.errors import DeckError
from contract.modules.chat import (
    CHAT,
    ChatOptions,
    Completion,
    Conversation,
    Delta,
    FinishReason,
    ToolCall,
)
from contract.response import Quality
from deck.api.openai.exchange import (
    DONE,
    EVENTS,
    OpenAiUsage,
    contract_request,
    error_event,
    event,
)
from deck.api.openai.turn import JsonSchema, Turn
from deck.api.openapi.described import RUNS_A_MODULE, described
from deck.requests import Json
from deck.web.caller import Admitted, Caller

router = APIRouter(prefix="/v1/chat", tags=["OpenAI"])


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
    return await _Chat().respond(caller)


class _Chat(Turn):
    async def request(self, caller: Caller) -> Json:
        given = await caller.json()
        self._body = body = validate(ChatRequest, given)
        self.streams = bool(body.stream)
        named = (name for name in ChatOptions.model_fields if given.get(name) is not None)
        options = {name: given[name] for name in named}
        if body.max_completion_tokens is not None:
            options["max_tokens"] = body.max_completion_tokens
        if body.response_format and body.response_format.type != "text":
            options |= body.response_format.json_schema.options()
        payload = {"type": "structured", "content": {"messages": body.messages}, "options": options}
        return contract_request(caller, CHAT.name, payload, context=body.context)

    def whole(self, completion: Completion, quality: Quality) -> OpenAiCompletion:
        calls = completion.tool_calls or None
        text = completion.text or (None if calls else "")
        message = OpenAiMessage(content=text, tool_calls=calls)
        choice = OpenAiChoice(message=message, finish_reason=completion.finish_reason)
        return OpenAiCompletion(**self._reply("chat.completion", [choice]), usage=_usage(quality))

    def opening(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def part(self, delta: Delta) -> bytes:
        return self._chunk(_delta(delta))

    def ending(self, completion: Completion, quality: Quality) -> bytes:
        events = self._chunk({}, completion.finish_reason)
        if self._body.stream_options and self._body.stream_options.include_usage:
            events += event(self._reply("chat.completion.chunk", []) | {"usage": _usage(quality)})
        return events + DONE

    def breaking_off(self, error: DeckError) -> bytes:
        return error_event(error)

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return event(self._reply("chat.completion.chunk", [choice]))

    def _reply(self, kind: str, choices: list[object]) -> Json:
        head = {"id": f"chatcmpl-{self.trace_id}", "object": kind, "created": self.created}
        return head | {"model": self.model, "choices": choices}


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
