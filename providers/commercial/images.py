"""One picture from Replicate, Stability or OpenAI, in the nearest shape that each offers.

DECK words these requests itself. LiteLLM would send Stability's through a client of its own, and
hold Replicate's open, which leaves no id to cancel.
"""

import math
from typing import Any

import httpx

from contract.base import Count
from contract.errors import Unsupported
from contract.modules.image_gen import MAX_SEED, PictureOptions
from providers.base import Answer, ModuleJob, Target
from providers.commercial import prices, replicate
from providers.commercial.route import Route
from providers.pictures import one_picture
from providers.replies import Reply, invalid, parse

_RATIOS = ("1:1", "16:9", "9:16", "21:9", "9:21", "3:2", "2:3", "5:4", "4:5")
_REPLICATE_RATIOS = (*_RATIOS, "4:3", "3:4")
_OPENAI_SIZES = ("1024x1024", "1536x1024", "1024x1536")
# An upper bound, since OpenAI counts a picture's tokens only afterwards. These sizes have taken up
# to 1,756 at medium quality.
_OPENAI_MOST_TOKENS = 2500


class _Generated(Reply):
    image: str
    finish_reason: str


class _Item(Reply):
    b64_json: str


class _Usage(Reply):
    input_tokens: Count
    output_tokens: Count


class _Images(Reply):
    data: list[_Item]
    usage: _Usage | None = None


async def send(litellm: Any, route: Route, job: ModuleJob) -> None:
    options, prompt = PictureOptions.model_validate(job.options), job.content.decode()
    if route.provider == "replicate":
        ratio = _nearest(_REPLICATE_RATIOS, ":", options)
        await replicate.submit(route, {"prompt": prompt, "aspect_ratio": ratio}, options.seed)
    elif route.provider == "stability":
        await _ask_stability(route, prompt, options)
    else:
        size = _nearest(_OPENAI_SIZES, "x", options)
        await route.sdk().images.generate(
            model=route.model, prompt=prompt, size=size, quality="medium"
        )


async def _ask_stability(route: Route, prompt: str, options: PictureOptions) -> None:
    fields = {
        "prompt": prompt,
        "aspect_ratio": _nearest(_RATIOS, ":", options),
        # Stability reads a seed of 0 as a random seed.
        "seed": str(options.seed or MAX_SEED),
        "output_format": "png",
    }
    service = route.model.removeprefix("stable-image-")
    if service.startswith("sd3"):
        service, fields["model"] = "sd3", route.model
    base = route.api_base.rstrip("/").removesuffix("/v1")
    await route.http.post(
        f"{base}/v2beta/stable-image/generate/{service}",
        files={name: (None, value.encode()) for name, value in fields.items()},
        headers={"accept": "application/json"},
    )


def _nearest(shapes: tuple[str, ...], separator: str, options: PictureOptions) -> str:
    width, height = options.sides

    def distance(shape: str) -> float:
        across, down = map(int, shape.split(separator))
        return abs(math.log(across / down * height / width))

    return min(shapes, key=distance)


async def follow(target: Target, reply: Any, pool: httpx.AsyncHTTPTransport) -> Any:
    return await replicate.result(target, reply, pool) if target.provider == "replicate" else reply


def answer(target: Target, route: Route, job: ModuleJob, reply: Any) -> Answer:
    seed = PictureOptions.model_validate(job.options).seed
    if route.provider == "replicate":
        return Answer(one_picture(target, reply, seed), route.model)
    if route.provider == "stability":
        generated = parse(target, _Generated, reply)
        # Stability blurs a picture that its content filter caught.
        if generated.finish_reason != "SUCCESS":
            raise Unsupported(f"The content filter of {target.name} withheld the picture")
        return Answer(one_picture(target, generated.image, seed), route.model)
    images = parse(target, _Images, reply)
    if not images.data:
        raise invalid(target, "it has no picture")
    return Answer(
        one_picture(target, images.data[0].b64_json, None),
        route.model,
        tokens_input=images.usage.input_tokens if images.usage else None,
        tokens_output=images.usage.output_tokens if images.usage else None,
    )


def price_usd(target: Target, model: str, job: ModuleJob, answer: Answer | None) -> float | None:
    if target.usd_per_image is not None:
        return target.usd_per_image
    if target.provider != "openai":
        return prices.listed_rate(target.provider, model, "output_cost_per_image")
    # Before the call, the number of bytes is an upper bound on the number of tokens.
    read = answer.tokens_input if answer else len(job.content)
    drawn = answer.tokens_output if answer else _OPENAI_MOST_TOKENS
    reading = prices.listed_rate("openai", model, "input_cost_per_token")
    drawing = prices.listed_rate("openai", model, "output_cost_per_image_token")
    if read is None or drawn is None or reading is None or drawing is None:
        return None
    return read * reading + drawn * drawing
