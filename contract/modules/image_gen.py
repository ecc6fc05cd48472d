"""IMAGE_GEN: pictures from a description."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from contract.base import Block, Positive
from contract.modules.base import Module, m_contract
from contract.providers import fallbacks
from contract.runtime.extras import Extra

MAX_PROMPT_CHARACTERS = 4000
MAX_SEED = 2**32 - 2
"""The largest that every target takes."""
MIN_SIDE, MAX_SIDE = 16, 2048

PictureFormat = Literal["png", "jpeg", "webp"]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]


def sides_of(size: str) -> tuple[int, int]:
    width, height = size.split("x")
    return int(width), int(height)


def _within_bounds(size: str) -> str:
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in sides_of(size)):
        raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_SIDE:,} pixels")
    return size


class PictureOptions(Block):
    size: Annotated[
        str,
        Field(pattern=r"^[0-9]{1,5}x[0-9]{1,5}$", description="WIDTHxHEIGHT, in pixels."),
        AfterValidator(_within_bounds),
    ] = "1024x1024"
    fit: Literal["crop", "inside"] = Field(
        default="crop",
        description="crop fills the size exactly; inside keeps all that the model drew.",
    )
    format: PictureFormat = "png"
    count: int = Field(default=1, ge=1, le=10)
    seed: Seed | None = Field(
        default=None, description="The first picture's; each next one adds 1. Empty: random."
    )

    @property
    def sides(self) -> tuple[int, int]:
        return sides_of(self.size)


class Picture(Block):
    file: str = Field(min_length=1, description="In base64.")
    format: PictureFormat
    width: Positive
    height: Positive
    seed: Seed | None = Field(description="Null from a model that takes none.")


class Pictures(Block):
    images: list[Picture] = Field(min_length=1)


IMAGES_EXTRA = Extra("images", ("accelerate", "diffusers", "torch", "transformers"))

IMAGE_GEN = Module(
    contract=m_contract(
        "IMAGE_GEN",
        ["text"],
        latency_ms=10_000,
        chain=["IMAGE_LOCAL", *fallbacks("IMAGE_GEN", prefix="IMAGE")],
    ),
    options=PictureOptions,
    output=Pictures,
    prefix="IMAGE",
    logged_options=("size", "fit", "format"),
    engine="worker.engines.images.engine:PictureEngine",
    work="deck.modules.image_gen.work:ImageWork",
    extra=IMAGES_EXTRA,
    model_variable="WORKER_IMAGE_MODEL",
    needs_gpu=True,
    service="factory",
)
