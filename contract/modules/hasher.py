"""HASHER: the digest of any content."""

from typing import Literal

from pydantic import Field

from contract.base import Block
from contract.modules.base import Module, m_contract

Algorithm = Literal["sha256", "sha512", "sha3_256", "blake2b", "sha1", "md5"]


class HashOptions(Block):
    algorithm: Algorithm = Field(
        default="sha256", description="sha1 and md5 are only for comparing with old checksums."
    )


class Digest(Block):
    hash: str = Field(description="In lower-case hexadecimal.")
    algorithm: Algorithm
    size_bytes: int


HASHER = Module(
    contract=m_contract(
        "HASHER", ["text", "structured", "document", "image", "audio"], latency_ms=10
    ),
    options=HashOptions,
    output=Digest,
    prefix="HASHER",
    logged_options=("algorithm",),
    in_deck=True,
    work="deck.modules.hasher.work:HashWork",
)
