"""Google's Gemini API, in its wire format."""

import base64
import json
from typing import TYPE_CHECKING, Any

from aiohttp import web

from tests.support.fake_chat import TOKENS_IN, TOKENS_OUT, said_to
from tests.support.fake_images import drawing
from tests.support.fake_server import Call, hear, tone, vector_of

if TYPE_CHECKING:
    from tests.support.fake_provider import FakeProvider

Json = dict[str, Any]

_USAGE = {
    "promptTokenCount": TOKENS_IN,
    "candidatesTokenCount": TOKENS_OUT,
    "totalTokenCount": TOKENS_IN + TOKENS_OUT,
}


async def reply(api: "FakeProvider", call: Call, request: web.Request) -> web.StreamResponse:
    if "x-goog-api-key" not in call.headers:
        return _refusal("API key not valid. Please pass a valid API key.")
    if call.path.count("/v1beta") > 1:
        return web.json_response({"error": {"code": 404, "status": "NOT_FOUND"}}, status=404)
    if call.path.endswith("/interactions"):
        return _transcript(api, call)
    if call.path.endswith(":batchEmbedContents"):
        return _vectors(api, call.body["requests"])
    if "-tts" in call.path:
        samples = tone(call.body["contents"][0]["parts"][0]["text"])
        return web.json_response(_answer([_file("audio/L16;codec=pcm;rate=24000", samples)]))
    if "banana" in call.path:
        return web.json_response(_answer([_file("image/png", drawing(64, 64))]))
    said = said_to(api.chat, call)
    calls = [{"functionCall": {"name": name, "args": given}} for name, given in said.calls]
    if call.path.endswith(":generateContent"):
        return web.json_response(_answer([{"text": said.text}, *calls]))
    events = [_answer([{"text": word}], None) for word in said.words]
    events = events[: said.after] if said.fault else [*events, _answer(calls or [{"text": ""}])]
    stream = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)
    return web.Response(text=stream, content_type="text/event-stream")


def _answer(parts: list[Json], finish: str | None = "STOP") -> Json:
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    ending = {"finishReason": finish} if finish else {}
    return {"candidates": [candidate | ending], "usageMetadata": _USAGE}


def _file(kind: str, content: bytes) -> Json:
    return {"inlineData": {"mimeType": kind, "data": base64.b64encode(content).decode()}}


def _vectors(api: "FakeProvider", requests: list[Json]) -> web.Response:
    if len(requests) > 100:
        return _refusal("at most 100 requests can be in one batch")
    vectors = [
        vector_of(
            each["content"]["parts"][0]["text"], each.get("outputDimensionality", api.dimensions)
        )
        for each in requests
    ]
    return web.json_response({"embeddings": [{"values": vector} for vector in vectors]})


def _transcript(api: "FakeProvider", call: Call) -> web.Response:
    said, _, words = hear(api.text, base64.b64decode(call.body["input"][0]["data"]))
    notes = [
        {
            "type": "word_info",
            "text": word["word"],
            "start_offset": f"{word['start']:.3f}s",
            "end_offset": f"{word['end']:.3f}s",
        }
        for word in words
    ]
    step = {
        "type": "model_output",
        "content": [{"type": "text", "text": said, "annotations": notes}],
    }
    usage = {"total_input_tokens": TOKENS_IN, "total_output_tokens": TOKENS_OUT}
    usage["total_tokens"] = TOKENS_IN + TOKENS_OUT
    return web.json_response({"status": "completed", "steps": [step], "usage": usage})


def _refusal(message: str) -> web.Response:
    error = {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}
    return web.json_response({"error": error}, status=400)
