"""vLLM's OpenAI server, as its source answers and refuses."""

import asyncio
import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from aiohttp import web

from tests.support.fake_chat import TOKENS_IN, TOKENS_OUT, Said
from tests.support.fake_server import Call, FakeServer

Json = dict[str, Any]

MODEL = "Qwen/Qwen3-4B"
KEY = "vllm-5c1e77a0"
CONTEXT_TOKENS = 8192
_THOUGHT = "Let me see."
_USAGE = {
    "prompt_tokens": TOKENS_IN,
    "completion_tokens": TOKENS_OUT,
    "total_tokens": TOKENS_IN + TOKENS_OUT,
}


class FakeVllm(FakeServer):
    def reset(self) -> None:
        super().reset()
        self.said = Said()
        """Its `fault` is `abort` or `error`."""
        self.has_tool_parser = True
        self.delay_s = 0.0
        self.piece_s = 0.0
        self.one_at_a_time = False
        """As with `--max-num-seqs 1`. Nothing tells a caller that it is waiting."""
        self.most_at_once = self._at_once = 0
        self._turn = asyncio.Lock()

    @property
    def url(self) -> str:
        return f"{self.origin}/v1"

    async def answer(self, call: Call, request: web.Request) -> web.StreamResponse:
        if call.key != KEY:
            return web.json_response({"error": "Unauthorized"}, status=401)
        if call.path == "/v1/models":
            card = {"id": MODEL, "object": "model", "max_model_len": CONTEXT_TOKENS}
            return web.json_response({"object": "list", "data": [card]})
        if call.path != "/v1/chat/completions":
            return web.json_response({"detail": "Not Found"}, status=404)
        if refusal := self._refusal(call.body):
            return web.json_response(refusal, status=refusal["error"]["code"])
        self._at_once += 1
        self.most_at_once = max(self.most_at_once, self._at_once)
        async with self._turn if self.one_at_a_time else contextlib.nullcontext():
            await asyncio.sleep(self.delay_s)
            self._at_once -= 1
            return await self._reply(call, request)

    async def _reply(self, call: Call, request: web.Request) -> web.StreamResponse:
        if not call.body.get("stream"):
            return web.json_response(self._whole(call.body))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
        await response.prepare(request)
        for data in [*map(json.dumps, self._chunks(call.body)), "[DONE]"]:
            await asyncio.sleep(self.piece_s)
            await response.write(f"data: {data}\n\n".encode())
        return response

    def _refusal(self, body: Json) -> Json | None:
        if body["model"] != MODEL:
            return _error(f"The model `{body['model']}` does not exist.", "model", 404)
        wants_auto = body.get("tools") and body.get("tool_choice", "auto") == "auto"
        if wants_auto and not self.has_tool_parser:
            flags = "--enable-auto-tool-choice and --tool-call-parser"
            return _error(f'"auto" tool choice requires {flags} to be set')
        tokens = len(json.dumps(body["messages"])) // 4
        if tokens + body.get("max_tokens", 0) > CONTEXT_TOKENS:
            limit = f"This model's maximum context length is {CONTEXT_TOKENS} tokens."
            return _error(limit, "input_tokens" if tokens > CONTEXT_TOKENS else "max_tokens")
        if "uniqueItems" in json.dumps(body.get("response_format")):
            return _error("The provided JSON schema contains features not supported by xgrammar.")
        return None

    def _calls(self) -> list[Json]:
        return [
            {
                "id": f"chatcmpl-tool-{index}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(self.said.calls)
        ]

    def _ending(self, body: Json) -> Json:
        # A call to the function that tool_choice named ends with `stop`.
        chose = self.said.calls and not isinstance(body.get("tool_choice"), dict)
        reason = self.said.fault or ("tool_calls" if chose else "stop")
        return {"index": 0, "logprobs": None, "finish_reason": reason, "stop_reason": None}

    def _whole(self, body: Json) -> Json:
        message = {
            "role": "assistant",
            "content": self.said.text or None,
            "refusal": None,
            "reasoning": _THOUGHT,
            "tool_calls": self._calls(),
        }
        choice = self._ending(body) | {"message": message}
        usage = _USAGE | {"prompt_tokens_details": None}
        return {"object": "chat.completion", "model": MODEL, "choices": [choice], "usage": usage}

    def _chunks(self, body: Json) -> Iterator[Json]:
        deltas: list[Json] = [{"role": "assistant", "content": ""}, {"reasoning": _THOUGHT}]
        deltas += [{"content": word} for word in self.said.words]
        for index, call in enumerate(self._calls()):
            named = call | {"index": index, "function": {"name": call["function"]["name"]}}
            deltas.append({"tool_calls": [named]})
            for piece in re.findall(".{1,5}", call["function"]["arguments"]):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        chunk = {"object": "chat.completion.chunk", "model": MODEL}
        for delta in deltas[:-1]:
            yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        if self.said.fault == "error":
            yield _error("Internal server error", code=500)
            return
        # The last piece and the reason come together.
        yield chunk | {"choices": [self._ending(body) | {"delta": deltas[-1]}]}
        if body.get("stream_options", {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": _USAGE}


def _error(message: str, param: str | None = None, code: int = 400) -> Json:
    kind = {400: "BadRequestError", 404: "NotFoundError", 500: "InternalServerError"}[code]
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}
