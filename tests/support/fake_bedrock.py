"""Amazon Bedrock's Converse API and Titan's embeddings, in their wire formats."""

import json
import struct
import zlib
from typing import TYPE_CHECKING, Any

from aiohttp import web
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.support.fake_chat import TOKENS_IN, TOKENS_OUT, Said, said_to
from tests.support.fake_server import Call, vector_of

if TYPE_CHECKING:
    from tests.support.fake_provider import FakeProvider

Json = dict[str, Any]

KEY_ID, SECRET = "AKIAMADEUP0123456789", "made-up/secret+0123456789"
"""The one access key that it knows. It takes any API key."""
_USAGE = {"inputTokens": TOKENS_IN, "outputTokens": TOKENS_OUT, "totalTokens": 27}


async def reply(api: "FakeProvider", call: Call, request: web.Request) -> web.StreamResponse:
    if not (call.headers["Authorization"].startswith("Bearer ") or await _is_signed(call, request)):
        return web.json_response({"message": "The signature does not match"}, status=403)
    if call.path.endswith("/invoke"):
        text = call.body["inputText"]
        vector = vector_of(text, call.body.get("dimensions", api.dimensions))
        return web.json_response({"embedding": vector, "inputTextTokenCount": len(text.split())})
    said = said_to(api.chat, call)
    if call.path.endswith("/converse"):
        uses = [{"toolUse": {"toolUseId": f"t_{n}", "name": n, "input": i}} for n, i in said.calls]
        message = {"role": "assistant", "content": [{"text": said.text}, *uses]}
        whole = {"output": {"message": message}, "stopReason": _reason(said), "usage": _USAGE}
        return web.json_response(whole)
    stream = b"".join(_frame(name, event) for name, event in _events(said))
    return web.Response(body=stream, content_type="application/vnd.amazon.eventstream")


async def _is_signed(call: Call, request: web.Request) -> bool:
    given = dict(
        part.split("=") for part in call.headers["Authorization"].replace(",", "").split()[1:]
    )
    key_id, _, region, service, _ = given["Credential"].split("/")
    headers = {name: call.headers[name] for name in given["SignedHeaders"].split(";")}
    signed = AWSRequest(
        "POST", f"http://{request.host}{request.raw_path}", headers, await request.read()
    )
    signed.context["timestamp"] = call.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(KEY_ID, SECRET), service, region)
    signature = signer.signature(
        signer.string_to_sign(signed, signer.canonical_request(signed)), signed
    )
    return (key_id, service, given["Signature"]) == (KEY_ID, "bedrock", signature)


def _reason(said: Said) -> str:
    return "tool_use" if said.calls else "end_turn"


def _events(said: Said) -> list[tuple[str, Json]]:
    def block(kind: str, index: int, **fields: Json) -> tuple[str, Json]:
        return f"contentBlock{kind}", {"contentBlockIndex": index, **fields}

    events = [("messageStart", {"role": "assistant"})]
    events += [block("Delta", 0, delta={"text": word}) for word in said.words]
    if said.fault:
        return events[: 1 + said.after]
    events.append(block("Stop", 0))
    for index, (name, given) in enumerate(said.calls, 1):
        events += [
            block("Start", index, start={"toolUse": {"toolUseId": f"t_{name}", "name": name}}),
            block("Delta", index, delta={"toolUse": {"input": json.dumps(given)}}),
            block("Stop", index),
        ]
    return [
        *events,
        ("messageStop", {"stopReason": _reason(said)}),
        ("metadata", {"usage": _USAGE, "metrics": {"latencyMs": 1}}),
    ]


def _frame(name: str, event: Json) -> bytes:
    """One message of AWS's event stream: lengths, headers and payload, with two checksums."""
    named = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in named.items()
    )
    payload = json.dumps(event).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))
