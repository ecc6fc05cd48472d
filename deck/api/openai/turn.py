"""One answer of CHAT, whole or streamed. Each of OpenAI's two chat formats is a subclass."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator

from fastapi import Response
from pydantic import BaseModel, Field

from contract.errors import DeckError, TargetFailure
from contract.modules.chat import CallDelta, Completion, Delta, merged
from contract.response import Quality, StatusCode
from deck.api.openai.exchange import answer, deck_headers
from deck.requests import Json
from deck.web.caller import Caller, json_reply
from deck.web.streaming import Running, Stream, started


class JsonSchema(BaseModel):
    """With no schema, any object fits."""

    schema_: Json = Field(default={"type": "object"}, alias="schema")
    strict: bool | None = None

    def options(self) -> Json:
        return {"response_schema": self.schema_, "strict": self.strict}


class Turn(ABC):
    def __init__(self) -> None:
        self.streams = False
        self.trace_id = ""
        self.created = int(time.time())
        self.model: str | None = None

    @abstractmethod
    async def request(self, caller: Caller) -> Json:
        """Read the body as a contract request, and set `streams`."""

    @abstractmethod
    def whole(self, completion: Completion, quality: Quality) -> BaseModel: ...

    @abstractmethod
    def opening(self) -> bytes: ...

    @abstractmethod
    def part(self, delta: Delta) -> bytes: ...

    @abstractmethod
    def ending(self, completion: Completion, quality: Quality) -> bytes: ...

    @abstractmethod
    def breaking_off(self, error: DeckError) -> bytes: ...

    async def respond(self, caller: Caller) -> Response:
        async def read() -> Json:
            request = await self.request(caller)
            self.trace_id = request["envelope"]["trace_id"]
            return request

        with started(caller, read(), lambda: self.streams) as running:
            if source := await running.first_source():
                self.model = source.model or source.name
                headers = deck_headers(self.trace_id, source.tier, source.provider, self.model)
                return Stream(self._events(running), running, headers)
            response = running.reply.response
            self.model = response.metadata.model_id

            def render(data: Json) -> Response:
                if self.streams:
                    return Stream(self._events(running), running)
                return json_reply(self.whole(Completion.model_validate(data), response.quality))

            return answer(running.reply, render)

    async def _events(self, running: Running) -> AsyncIterator[bytes]:
        yield self.opening()
        sent: list[Delta] = []
        async for delta in running.parts():
            sent.append(delta)
            yield self.part(delta)
        reply = running.reply
        response = reply.response
        if response.result is None or response.status.code is StatusCode.PARTIAL:
            cause = "".join(w.message for w in response.warnings if w.code == "STREAM_INTERRUPTED")
            yield self.breaking_off(reply.error or TargetFailure(cause, code="STREAM_INTERRUPTED"))
            return
        completion = Completion.model_validate(response.result.data)
        rest = _unsent(completion, merged(sent))
        if rest.text or rest.tool_calls:
            yield self.part(rest)
        yield self.ending(completion, response.quality)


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
