"""A prediction at Replicate: submitted once, polled to its end, cancelled if DECK gives up."""

import asyncio
import contextlib
from typing import Any

from pydantic import Field

from contract.errors import DeckError, TargetFailure, Unsupported
from providers.commercial.downloads import fetch, picture_at
from providers.commercial.route import Json, Route
from providers.replies import Reply, decode, parse
from providers.session import authorization

_CANCEL_TIMEOUT_S = 2


class _Prediction(Reply):
    id: str = Field(pattern=r"^[A-Za-z0-9]{1,64}$")
    status: str
    output: str | list[str] | None = None
    error: Any = None


async def draw(route: Route, inputs: Json) -> str:
    """The picture's file, in base64."""
    target, inputs = route.target, inputs | {"output_format": "png"}
    if "flux-schnell" in route.model:
        # With this speed-up on, the same seed gives different pictures.
        inputs["go_fast"] = False
    if ":" in route.model:
        reply = await route.ask("predictions", {"version": route.model, "input": inputs})
    else:
        reply = await route.ask(f"models/{route.model}/predictions", {"input": inputs})
    prediction = await _ended(route, parse(target, _Prediction, reply))
    if "NSFW" in str(prediction.error):
        raise Unsupported(f"The content filter of {target.name} withheld the picture")
    if prediction.status != "succeeded":
        raise TargetFailure(f"The prediction at {target.name} did not succeed")
    output = prediction.output
    return await picture_at(route, output[0] if output and isinstance(output, list) else output)


async def _ended(route: Route, prediction: _Prediction) -> _Prediction:
    # The reply has addresses too, but the key is sent only to the configured one.
    target, path, pause_s = route.target, f"predictions/{prediction.id}", 0.1
    try:
        while prediction.status in ("starting", "processing"):
            await asyncio.sleep(pause_s)
            pause_s = min(pause_s * 1.5, 1)
            body = await fetch(route, f"{route.api_base}/{path}", authorization(target))
            prediction = parse(target, _Prediction, decode(target, body))
    except BaseException:
        with contextlib.suppress(DeckError, TimeoutError):
            async with asyncio.timeout(_CANCEL_TIMEOUT_S):
                await route.ask(f"{path}/cancel", {})
        raise
    return prediction
