"""/v1/images/generations."""

import time
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from contract.base import OmittedIfNone, Record, validate
from contract.errors import BadInput
from contract.modules.image_gen import IMAGE_GEN, PictureFormat
from deck.api.openai.exchange import answer, contract_request
from deck.api.openapi.described import RUNS_A_MODULE, described
from deck.requests import Json
from deck.web.caller import Admitted, json_reply

router = APIRouter(prefix="/v1/images", tags=["OpenAI"])


class ImageRequest(BaseModel):
    """`model`, `quality` and `style` are ignored. `seed` and `fit` are DECK's own."""

    prompt: str = ""
    n: int | None = None
    size: str | None = None
    output_format: PictureFormat | None = None
    response_format: Literal["url", "b64_json"] | None = None
    background: str | None = None
    stream: bool | None = None
    seed: int | None = None
    fit: str | None = None


class OpenAiImage(Record):
    b64_json: OmittedIfNone[str] = None
    url: OmittedIfNone[str] = None
    seed: int | None


class OpenAiImages(Record):
    created: int
    data: list[OpenAiImage]
    output_format: PictureFormat
    size: str


@router.post("/generations", response_model=OpenAiImages)
@described(
    ImageRequest,
    example={"prompt": "Un faro rojo al amanecer", "size": "16x16", "seed": 7},
    body={"required": ["prompt"]},
    fails=RUNS_A_MODULE,
)
async def create_image(caller: Admitted) -> Response:
    """Draw pictures from a description.

    `model`, `quality` and `style` are ignored. `seed` and `fit` are DECK's own.
    """
    as_url = False

    async def read() -> Json:
        nonlocal as_url
        body = validate(ImageRequest, await caller.json())
        if body.stream:
            raise BadInput("DECK does not stream pictures: leave `stream` off")
        if body.background == "transparent":
            raise BadInput("DECK's pictures are opaque: leave `background` off")
        as_url = body.response_format == "url"
        options = {
            "count": body.n,
            "size": None if body.size == "auto" else body.size,
            "format": body.output_format,
            "seed": body.seed,
            "fit": body.fit,
        }
        given = {name: value for name, value in options.items() if value is not None}
        payload = {"type": "text", "content": body.prompt, "options": given}
        return contract_request(caller, IMAGE_GEN.name, payload)

    reply = await caller.execute(read())
    return answer(reply, lambda data: _render(data["images"], as_url), partial_shows=True)


def _render(images: list[Json], as_url: bool) -> Response:
    def item(image: Json) -> OpenAiImage:
        # Stored content needs a token, so the only address that works anywhere holds the file.
        if as_url:
            url = f"data:image/{image['format']};base64,{image['file']}"
            return OpenAiImage(url=url, seed=image["seed"])
        return OpenAiImage(b64_json=image["file"], seed=image["seed"])

    first = images[0]
    return json_reply(
        OpenAiImages(
            created=int(time.time()),
            data=[item(image) for image in images],
            output_format=first["format"],
            size=f"{first['width']}x{first['height']}",
        )
    )
