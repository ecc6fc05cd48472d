"""Who speaks when in one piece of a recording, on its way from a worker to the daemon.

A worker keeps its results for a while, and RunPod for longer. So voiceprints travel encrypted,
under a key that is made for one request and is never stored.
"""

from typing import Annotated, Self

from cryptography.fernet import Fernet
from pydantic import Field, model_validator

from contract.base import Block
from contract.modules.asr_engine import Seconds, Span


class Turn(Span):
    """A few seconds of one voice. Turns overlap where people talk at once."""

    voiceprint: list[Annotated[float, Field(ge=-1, le=1)]] = Field(min_length=1, repr=False)
    clear_s: Seconds
    """How much of the speech behind the voiceprint had no other voice over it."""


class Voices(Block):
    groups: list[Annotated[list[Turn], Field(min_length=1)]]
    """The turns of a group lie close together, and the segmentation took them for one person's."""
    space: str
    """A digest of the embedding model. Voiceprints of different spaces cannot be compared."""

    @model_validator(mode="after")
    def _are_of_one_size(self) -> Self:
        if len({len(turn.voiceprint) for group in self.groups for turn in group}) > 1:
            raise ValueError("has voiceprints of different sizes")
        return self


class SealedVoices(Block):
    token: str

    @classmethod
    def of(cls, voices: Voices, key: str) -> Self:
        return cls(token=Fernet(key).encrypt(voices.model_dump_json().encode()).decode())

    def opened(self, key: str) -> bytes:
        """Voices, as JSON."""
        return Fernet(key).decrypt(self.token)


def new_key() -> str:
    return Fernet.generate_key().decode()
