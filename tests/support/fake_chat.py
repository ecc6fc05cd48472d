"""Chat replies in OpenAI's and Anthropic's wire formats, whole and streamed."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from tests.support.fake_server import Call

Json = dict[str, Any]

DEFAULT_ANSWER = "Hola, ¿qué tal?\u2028Fine, thanks."
TOKENS_IN, TOKENS_OUT = 20, 7
_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "a-model"}


@dataclass
class Said:
    """What the model says. A stream meets `fault` once it has sent `after` pieces of content."""

    text: str = DEFAULT_ANSWER
    calls: list[tuple[str, Json]] = field(default_factory=list)
    fault: str | None = None
    """`error`, `drop`, `end` or `stall`."""
    after: int = 0

    @property
    def words(self) -> list[str]:
        return re.findall(r"\s*\S+|\s+", self.text)


Chat = str | Said | Callable[[Call], str | Said]


def said_to(chat: Chat, call: Call) -> Said:
    said = chat(call) if callable(chat) else chat
    return Said(said) if isinstance(said, str) else said


def _refusal(call: Call, anthropic: bool) -> web.Response | None:
    body = call.body
    if anthropic:
        faults = {
            "max_tokens: Field required": "max_tokens" not in body,
            "`temperature` is deprecated for this model": "temperature" in body,
        }
    elif body["model"] == "gpt-6-luna":
        effort = body.get("reasoning_effort")
        faults = {
            "Function tools with reasoning_effort are not supported. Use /v1/responses": (
                "tools" in body and effort != "none"
            ),
            "Unsupported parameter: 'max_tokens'": "max_tokens" in body,
            "Unsupported value: 'temperature'": body.get("temperature", 1) != 1
            and effort != "none",
        }
    else:
        return None
    for message, applies in faults.items():
        if applies:
            error = {"type": "invalid_request_error", "message": message}
            return web.json_response({"type": "error", "error": error}, status=400)
    return None


async def reply(
    chat: Chat, call: Call, request: web.Request, hang_ups: list[Call]
) -> web.StreamResponse:
    said = said_to(chat, call)
    anthropic = call.path.endswith("/messages")
    if (refused := _refusal(call, anthropic)) is not None:
        return refused
    if not call.body.get("stream"):
        return web.json_response(_anthropic(said) if anthropic else _openai(said))
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)

    async def send(event: Json) -> None:
        name = f"event: {event['type']}\n" if anthropic else ": keep-alive\n\n"
        await response.write(f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode())

    pieces = 0
    for is_content, event in _anthropic_events(said) if anthropic else _openai_events(said):
        if is_content and said.fault and pieces == said.after:
            break
        pieces += is_content
        await send(event)
    else:
        if not anthropic:
            await response.write(b"data: [DONE]\n\n")
        return response
    if said.fault == "error":
        error = {"type": "overloaded_error", "message": f"Key {call.key} failed on {call.body}"}
        await send({"type": "error", "error": error})
    elif said.fault == "drop":
        assert request.transport
        request.transport.close()
    elif said.fault == "stall":
        try:
            await asyncio.Event().wait()
        finally:
            hang_ups.append(call)
    return response


def _openai(said: Said) -> Json:
    message: Json = {"role": "assistant", "content": said.text or None}
    if said.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{index}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(said.calls)
        ]
    finish = "tool_calls" if said.calls else "stop"
    return {
        **_HEAD,
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": TOKENS_IN,
            "completion_tokens": TOKENS_OUT,
            "total_tokens": TOKENS_IN + TOKENS_OUT,
        },
    }


def _openai_events(said: Said) -> Iterator[tuple[bool, Json]]:
    def chunk(delta: Json, finish: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**_HEAD, "object": "chat.completion.chunk", "choices": [choice], "usage": None}

    whole = _openai(said)
    (choice,) = whole["choices"]
    yield False, chunk({"role": "assistant", "content": ""})
    for word in said.words:
        yield True, chunk({"content": word})
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        function = call["function"]
        opening = call | {"index": index, "function": function | {"arguments": ""}}
        yield True, chunk({"tool_calls": [opening]})
        for piece in re.findall(".{1,5}", function["arguments"]):
            yield True, chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield False, chunk({}, choice["finish_reason"])
    yield False, chunk({}) | {"choices": [], "usage": whole["usage"]}


def respond(said: Said, call: Call) -> web.Response:
    """As OpenAI's Responses API does."""
    done = {"status": "completed"}
    text = {"type": "output_text", "text": said.text, "annotations": []}
    output = [{"id": "msg_1", "type": "message", "role": "assistant", "content": [text], **done}]
    for index, (name, arguments) in enumerate(said.calls):
        used = {"call_id": f"call_{index}", "name": name, "arguments": json.dumps(arguments)}
        output.append({"id": f"fc_{index}", "type": "function_call", **used, **done})
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    usage["total_tokens"] = TOKENS_IN + TOKENS_OUT
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "a-model"}
    whole = {**head, **done, "output": output, "usage": usage}
    if not call.body.get("stream"):
        return web.json_response(whole)
    events: list[Json] = [{"type": "response.created", "response": head | {"output": []}}]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        kind, empty, pieces = "output_text", {"content": []}, said.words
        if "arguments" in item:
            kind, empty, pieces = "function_call_arguments", {"arguments": ""}, [item["arguments"]]
        events.append({"type": "response.output_item.added", "item": item | empty, **at})
        events += [{"type": f"response.{kind}.delta", "delta": each, **at} for each in pieces]
        events.append({"type": "response.output_item.done", "item": item, **at})
    events.append({"type": "response.completed", "response": whole})
    stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return web.Response(text=stream, content_type="text/event-stream")


def _anthropic(said: Said) -> Json:
    blocks: list[Json] = [{"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}]
    blocks += [{"type": "text", "text": said.text}] if said.text else []
    blocks += [
        {"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": arguments}
        for index, (name, arguments) in enumerate(said.calls)
    ]
    return {
        "id": "msg_1",
        "model": "a-model",
        "type": "message",
        "role": "assistant",
        "content": blocks,
        "stop_reason": "tool_use" if said.calls else "end_turn",
        "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT},
    }


def _anthropic_events(said: Said) -> Iterator[tuple[bool, Json]]:
    whole = _anthropic(said)
    usage = {"input_tokens": TOKENS_IN, "output_tokens": 1}
    opening = whole | {"content": [], "stop_reason": None, "usage": usage}
    yield False, {"type": "message_start", "message": opening}
    yield False, {"type": "ping"}
    for index, block in enumerate(whole["content"]):
        kind = block["type"]
        if kind == "thinking":
            empty, deltas = (
                {"thinking": ""},
                [{"type": "thinking_delta", "thinking": "Let me see."}],
            )
        elif kind == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": w} for w in said.words]
        else:
            pieces = re.findall(".{1,5}", json.dumps(block["input"])) if block["input"] else [""]
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        start = {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield kind == "tool_use", start
        for delta in deltas:
            yield (
                kind != "thinking",
                {"type": "content_block_delta", "index": index, "delta": delta},
            )
        yield False, {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield False, {"type": "message_delta", "delta": ending, "usage": {"output_tokens": TOKENS_OUT}}
    yield False, {"type": "message_stop"}
