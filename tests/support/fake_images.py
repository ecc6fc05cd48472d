"""Pictures from Replicate, Stability and OpenAI, in their wire formats."""

import base64
import io
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from PIL import Image, ImageDraw

from tests.support.fake_server import Call

_STABILITY_RATIOS = {"16:9", "1:1", "21:9", "2:3", "3:2", "4:5", "5:4", "9:16", "9:21"}
_REPLICATE_RATIOS = {*_STABILITY_RATIOS, "3:4", "4:3"}


def drawing(width: int, height: int) -> bytes:
    """A red disc on blue, half as wide as the shorter side, which shows any stretch or crop."""
    picture = Image.new("RGB", (width, height), "blue")
    ImageDraw.Draw(picture).circle((width / 2, height / 2), min(width, height) / 4, "red")
    picture.save(file := io.BytesIO(), "png", compress_level=1)
    return file.getvalue()


def _in_ratio(ratio: str) -> bytes:
    across, down = map(int, ratio.split(":"))
    return drawing(1024 * across // max(across, down), 1024 * down // max(across, down))


@dataclass
class FakeImages:
    ending: dict[str, Any] = field(default_factory=dict)
    """Changes to a finished prediction, or to Stability's reply."""
    predictions: list[dict[str, Any]] = field(default_factory=list)
    polls: int = 0

    def reply(self, call: Call, origin: str) -> web.Response | None:
        """None for a route that is not about pictures."""
        route = call.method, *call.path.strip("/").split("/")
        match route:
            case ("POST", "v1", "images", "generations"):
                return _openai(call)
            case ("POST", "v2beta", "stable-image", "generate", "core" | "ultra" | "sd3"):
                return self._stability(call)
            case ("POST", "v1", "models", _, _, "predictions") | ("POST", "v1", "predictions"):
                if call.body["input"].get("aspect_ratio", "1:1") not in _REPLICATE_RATIOS:
                    return web.json_response({"detail": "Not valid", "status": 422}, status=422)
                self.predictions.append(call.body["input"])
                return web.json_response(self._prediction(len(self.predictions) - 1), status=201)
            case ("GET", "v1", "predictions", name):
                self.polls += 1
                done = {"status": "succeeded", "output": [f"{origin}/files/{name}/out-0.png"]}
                state = {"status": "processing"} if self.polls == 1 else done | self.ending
                return web.json_response(self._prediction(int(name[1:])) | state)
            case ("POST", "v1", "predictions", name, "cancel"):
                return web.json_response(self._prediction(int(name[1:])) | {"status": "canceled"})
            case ("GET", "files", name, _):
                ratio = self.predictions[int(name[1:])]["aspect_ratio"]
                return web.Response(body=_in_ratio(ratio), content_type="image/png")
        return None

    def _prediction(self, number: int) -> dict[str, Any]:
        given = self.predictions[number]
        return {"id": f"p{number}", "input": given, "status": "starting", "output": None}

    def _stability(self, call: Call) -> web.Response:
        is_form = call.headers["content-type"].startswith("multipart/form-data")
        if not is_form or call.body.get("aspect_ratio", "1:1") not in _STABILITY_RATIOS:
            return web.json_response({"name": "bad_request", "errors": ["Not valid"]}, status=400)
        file = _in_ratio(call.body.get("aspect_ratio", "1:1"))
        if call.headers["accept"] != "application/json":
            return web.Response(body=file, content_type="image/png")
        image, seed = base64.b64encode(file).decode(), int(call.body.get("seed", 0)) or 343_940_597
        reply = {"image": image, "finish_reason": "SUCCESS", "seed": seed}
        return web.json_response(reply | self.ending)


def _openai(call: Call) -> web.Response:
    width, height = map(int, call.body["size"].split("x"))
    unknown = "gpt-image" in call.body["model"] and call.body.keys() & {"seed", "response_format"}
    if unknown or width % 16 or height % 16 or width * height < 655_360:
        return web.json_response({"error": {"code": "invalid_value"}}, status=400)
    data = [{"b64_json": base64.b64encode(drawing(width, height)).decode()}]
    usage = {"input_tokens": 10, "output_tokens": 400, "total_tokens": 410}
    return web.json_response({"created": 1, "data": data, "output_format": "png", "usage": usage})
