"""The route, and the events in which it streams."""

import itertools
from typing import Any

from fastapi import APIRouter, Response

from contract.errors import DeckError
from contract.modules.chat import CHAT, Completion, Delta
from contract.response import Quality
from deck.api.errors import openai_fields
from deck.api.openai.exchange import EVENTS, contract_request, event
from deck.api.openai.responses.references import EarlierAnswers, call_id, message_id
from deck.api.openai.responses.reply import (
    OpenAiResponse,
    OutputCall,
    OutputMessage,
    OutputText,
    ResponseUsage,
    Status,
)
from deck.api.openai.responses.request import ItemReference, ResponsesRequest
from deck.api.openai.turn import Turn
from deck.api.openapi.described import RUNS_A_MODULE, described
from deck.requests import Json
from deck.web.caller import Admitted, Caller

router = APIRouter(prefix="/v1", tags=["OpenAI"])

_CUT_SHORT_BY = {"length": "max_output_tokens", "content_filter": "content_filter"}


@router.post("/responses", response_model=OpenAiResponse)
@described(
    ResponsesRequest,
    example={"model": "auto", "input": "¿Dónde están las llaves?"},
    content=EVENTS,
    fails=RUNS_A_MODULE,
)
async def create_response(caller: Admitted) -> Response:
    """Get a language model's next message, in the format of the Responses API.

    No conversation is kept: send the whole `input` each time. With `stream`, the answer comes as
    server-sent events.
    """
    return await _Responses().respond(caller)


class _Responses(Turn):
    def __init__(self) -> None:
        super().__init__()
        self._sequence = itertools.count()
        self._has_text = False

    async def request(self, caller: Caller) -> Json:
        self._body = body = await caller.read_body(ResponsesRequest)
        self.streams = bool(body.stream)
        earlier = EarlierAnswers(caller)
        await earlier.read([item.id for item in body.input if isinstance(item, ItemReference)])
        content = {"messages": body.messages(earlier.items)}
        payload = {"type": "structured", "content": content, "options": body.options()}
        request = contract_request(caller, CHAT.name, payload, context=body.context)
        earlier.restrict(request)
        return request

    def whole(self, completion: Completion, quality: Quality) -> OpenAiResponse:
        reason = _CUT_SHORT_BY.get(completion.finish_reason or "")
        status: Status = "incomplete" if reason else "completed"
        output: list[OutputMessage | OutputCall] = []
        if completion.text:
            output.append(self._message(status, [OutputText(text=completion.text)]))
        output += [
            OutputCall(
                id=call_id(self.trace_id, index),
                status=status,
                call_id=call.id,
                **call.function.model_dump(),
            )
            for index, call in enumerate(completion.tool_calls)
        ]
        details = {"reason": reason} if reason else None
        return self._response(
            status=status, incomplete_details=details, output=output, usage=_usage(quality)
        )

    def opening(self) -> bytes:
        response = self._response(status="in_progress")
        return self._event("created", response=response) + self._event(
            "in_progress", response=response
        )

    def part(self, delta: Delta) -> bytes:
        """Calls wait for the end. Clients expect one item at a time, and more text may follow."""
        if not delta.text:
            return b": a tool call is being written\n\n"
        events = b""
        if not self._has_text:
            self._has_text, message = True, self._message("in_progress", [])
            events += self._event("output_item.added", output_index=0, item=message)
            events += self._about_text("content_part.added", part=OutputText(text=""))
        return events + self._about_text("output_text.delta", delta=delta.text, logprobs=[])

    def ending(self, completion: Completion, quality: Quality) -> bytes:
        response, events = self.whole(completion, quality), b""
        for index, item in enumerate(response.output):
            if isinstance(item, OutputMessage):
                events += self._about_text("output_text.done", text=completion.text, logprobs=[])
                events += self._about_text("content_part.done", part=item.content[0])
            else:
                events += self._call_events(index, item)
            events += self._event("output_item.done", output_index=index, item=item)
        return events + self._event(response.status, response=response)

    def breaking_off(self, error: DeckError) -> bytes:
        """The reference has the error's fields at the top, but OpenAI's SDK raises only for
        `error`."""
        fields = openai_fields(error, error.http_status)
        said = self._named("error", **fields.model_dump(exclude={"type"}), error=fields)
        cause = {"code": "server_error", "message": error.message}
        return said + self._event("failed", response=self._response(status="failed", error=cause))

    def _response(self, **fields: Any) -> OpenAiResponse:
        repeated = self._body.model_dump(
            include=OpenAiResponse.model_fields.keys() - {"model"},
            by_alias=True,
            exclude_none=True,
            exclude_unset=True,
        )
        own = {"id": f"resp_{self.trace_id}", "created_at": self.created, "model": self.model}
        return OpenAiResponse(**repeated, **own, **fields)

    def _message(self, status: Status, content: list[OutputText]) -> OutputMessage:
        return OutputMessage(id=message_id(self.trace_id), status=status, content=content)

    def _about_text(self, kind: str, **fields: object) -> bytes:
        item_id = message_id(self.trace_id)
        return self._event(kind, item_id=item_id, output_index=0, content_index=0, **fields)

    def _call_events(self, index: int, call: OutputCall) -> bytes:
        empty = call.model_copy(update={"status": "in_progress", "arguments": ""})
        where = {"item_id": call.id, "output_index": index}
        whole = {"name": call.name, "arguments": call.arguments}
        return (
            self._event("output_item.added", output_index=index, item=empty)
            + self._event("function_call_arguments.delta", **where, delta=call.arguments)
            + self._event("function_call_arguments.done", **where, **whole)
        )

    def _event(self, kind: str, **fields: object) -> bytes:
        return self._named(f"response.{kind}", **fields)

    def _named(self, name: str, /, **fields: object) -> bytes:
        data = {"type": name, "sequence_number": next(self._sequence), **fields}
        return f"event: {name}\n".encode() + event(data)


def _usage(quality: Quality) -> ResponseUsage | None:
    asked, written = quality.tokens_input, quality.tokens_output
    if asked is None or written is None:
        return None
    return ResponseUsage(input_tokens=asked, output_tokens=written, total_tokens=asked + written)
