"""One picture, in the nearest shape that the provider offers."""

import asyncio
import contextvars
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from contract.base import Count
from contract.errors import Unsupported
from contract.modules.image_gen import MAX_SEED, PictureOptions
from providers.base import Answer, ModuleJob, Target
from providers.commercial import replicate
from providers.commercial.downloads import picture_at
from providers.commercial.prices import listed_usd
from providers.commercial.route import Json, Route, form
from providers.pictures import one_picture
from providers.replies import Reply, invalid, parse

ASKED_DIRECTLY = ("replicate", "stability")
"""Through LiteLLM they would get no seed, and a prediction would have no id to cancel."""
_RATIOS = ("1:1", "16:9", "9:16", "21:9", "9:21", "3:2", "2:3", "5:4", "4:5")
_REPLICATE_RATIOS = (*_RATIOS, "4:3", "3:4")
_OPENAI_SIZES = ("1024x1024", "1536x1024", "1024x1536")
# An upper bound, since OpenAI counts a picture's tokens only afterwards. These sizes have taken up
# to 1,756 at medium quality.
_OPENAI_MOST_TOKENS = 2500
# For most providers, LiteLLM's `aimage_generation` would block one of the daemon's few threads.
_THREADS = ThreadPoolExecutor(32, "picture")


class _Generated(Reply):
    image: str
    finish_reason: str


class _Item(Reply):
    b64_json: str | None = None
    url: str | None = None


class _Usage(Reply):
    input_tokens: Count | None = None
    output_tokens: Count | None = None


class _Images(Reply):
    data: list[_Item]
    usage: _Usage | None = None


async def ask(route: Route, job: ModuleJob) -> Answer:
    options, prompt = PictureOptions.model_validate(job.options), job.content.decode()
    if route.provider == "replicate":
        ratio = _nearest(_REPLICATE_RATIOS, ":", options)
        inputs = {"prompt": prompt, "aspect_ratio": ratio, "seed": options.seed}
        file = await replicate.draw(route, inputs)
    elif route.provider == "stability":
        file = await _ask_stability(route, prompt, options)
    else:
        return await _ask_as_openai(route, prompt, options)
    return Answer(one_picture(route.target, file, options.seed), route.model)


async def _ask_as_openai(route: Route, prompt: str, options: PictureOptions) -> Answer:
    fields: Json = {"prompt": prompt, "size": _nearest(_OPENAI_SIZES, "x", options)}
    # OpenAI's own models always give the file, and refuse to be asked for it.
    is_openais = "gpt-image" in route.model
    fields |= {"quality": "medium"} if is_openais else {"response_format": "b64_json"}
    if route.provider is None:
        reply = await route.ask("images/generations", {"model": route.model, **fields})
    else:
        async with route.litellm() as (litellm, _):
            draw = partial(litellm.image_generation, **route.arguments, **fields)
            loop, context = asyncio.get_running_loop(), contextvars.copy_context()
            drawn = await loop.run_in_executor(_THREADS, context.run, draw)
        reply = drawn.model_dump(warnings=False)
    images = parse(route.target, _Images, reply)
    if not images.data:
        raise invalid(route.target, "it has no picture")
    file = images.data[0].b64_json or await picture_at(route, images.data[0].url)
    usage = images.usage or _Usage()
    return Answer(
        one_picture(route.target, file, None),
        route.model,
        tokens_input=usage.input_tokens or None,
        tokens_output=usage.output_tokens or None,
    )


async def _ask_stability(route: Route, prompt: str, options: PictureOptions) -> str:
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
    target = replace(route.target, url=route.api_base.removesuffix("/v1"))
    path = f"v2beta/stable-image/generate/{service}"
    generated = parse(
        target, _Generated, await replace(route, target=target).ask(path, form(fields))
    )
    # Stability blurs a picture that its content filter caught.
    if generated.finish_reason != "SUCCESS":
        raise Unsupported(f"The content filter of {target.name} withheld the picture")
    return generated.image


def _nearest(shapes: tuple[str, ...], separator: str, options: PictureOptions) -> str:
    width, height = options.sides

    def distance(shape: str) -> float:
        across, down = map(int, shape.split(separator))
        return abs(math.log(across / down * height / width))

    return min(shapes, key=distance)


def price_usd(target: Target, model: str, job: ModuleJob, answer: Answer | None) -> float | None:
    if target.usd_per_image is not None:
        return target.usd_per_image
    # Before the call, the number of bytes is an upper bound on the number of tokens.
    return listed_usd(target, model, output_cost_per_image=1) or listed_usd(
        target,
        model,
        input_cost_per_token=answer.tokens_input if answer else len(job.content),
        output_cost_per_image_token=answer.tokens_output if answer else _OPENAI_MOST_TOKENS,
    )
