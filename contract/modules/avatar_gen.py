"""AVATAR_GEN: a portrait from a photo, a name's initials, or a picture from a description."""

from typing import Literal

from pydantic import Field

from contract.base import Block, Positive, Sensitivity
from contract.modules.base import Module, m_contract
from contract.modules.face_vector import FACE_VECTOR, Box
from contract.modules.image_gen import IMAGE_GEN, PictureFormat, Seed

MAX_NAME_CHARACTERS = 200


class AvatarOptions(Block):
    style: Literal["plain", "generated"] = Field(
        default="plain", description="generated draws what the text describes, with IMAGE_GEN."
    )
    name: str | None = Field(
        default=None,
        max_length=MAX_NAME_CHARACTERS,
        description="Whose initials to draw if no face can be found, or no picture generated.",
    )
    size: int = Field(default=256, ge=16, le=2048, description="Its side, in pixels.")
    shape: Literal["square", "circle"] = "square"
    format: PictureFormat = "png"
    seed: Seed | None = Field(default=None, description="For the generated style.")


class Avatar(Block):
    file: str = Field(description="In base64.")
    format: PictureFormat
    size: Positive
    kind: Literal["portrait", "initials", "generated"]
    initials: str | None = None
    crop: Box | None = Field(default=None, description="The part of the photo that it shows.")
    seed: Seed | None = None


AVATAR_GEN = Module(
    contract=m_contract(
        "AVATAR_GEN", ["image", "text"], latency_ms=500, chain=IMAGE_GEN.chain_as("AVATAR")
    ),
    options=AvatarOptions,
    output=Avatar,
    prefix="AVATAR",
    logged_options=("style", "format"),
    in_deck=True,
    work="deck.modules.avatar_gen.work:AvatarWork",
    uses=(FACE_VECTOR, IMAGE_GEN),
    # Every picture format has a zero byte, and no name has.
    sensitivity_of=lambda content: Sensitivity.SECRET if b"\0" in content else Sensitivity.LOW,
)
