"""ID_CONSOLIDATION: which records are of one person, and why."""

import re
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, StringConstraints

from contract.base import Block, Count, Fraction, Sensitivity
from contract.modules.base import Module, m_contract

MAX_RECORDS = 100_000
MAX_FACES = 20_000

Text = Annotated[str, StringConstraints(max_length=320)]
RecordId = Annotated[int, Field(ge=-(2**63), lt=2**63, strict=True)] | Text
Clue = Literal["email", "phone", "face", "name"]
Reason = Literal["name_only", "names_differ", "shared", "unconfirmed", "contradicted"]

# A long list of numbers is a vector too, under whatever name it was sent.
_VECTOR = re.compile(rb'"embedding"\s*:|\[(?:\s*-?\d[\d.eE+-]*\s*,){31}')


def _listed(value: Any) -> Any:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if each not in (None, "")]


def _one_or_more(name: str) -> Any:
    return Field(default=[], max_length=50, validation_alias=AliasChoices(f"{name}s", name))


class FaceVector(Block):
    """One of FACE_VECTOR's faces may be given as it is."""

    model_config = ConfigDict(extra="ignore")

    embedding: list[float] = Field(min_length=2, max_length=2048)
    space: Text = Field(min_length=1)


class Record(Block):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: RecordId | None = Field(default=None, description="Left out: its position, from 0.")
    name: Text | None = None
    emails: Annotated[list[Text], BeforeValidator(_listed)] = _one_or_more("email")
    phones: Annotated[list[Text], BeforeValidator(_listed)] = _one_or_more("phone")
    faces: Annotated[list[FaceVector], BeforeValidator(_listed)] = _one_or_more("face")


class Records(Block):
    records: list[Record]


class ConsolidationOptions(Block):
    region: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z]{2}$",
        description="The country of phone numbers that have no code, such as ES or MX.",
    )
    face_likely: Fraction = Field(
        default=0.363, description="From this cosine, faces merge records whose names agree."
    )
    face_certain: Fraction = Field(
        default=0.6, description="From this cosine, faces merge records unless their names differ."
    )


class Evidence(Block):
    records: list[RecordId]
    field: Clue
    value: str | None = Field(default=None, description="What they have in common, normalised.")
    similarity: float | None = Field(default=None, description="The cosine between two faces.")


class Match(Evidence):
    names: Literal["same", "compatible"] | None = Field(description="Null if either has none.")


class Doubt(Evidence):
    reason: Reason


class Person(Block):
    records: list[RecordId]
    name: str | None = Field(description="The fullest of their names.")
    emails: list[str]
    phones: list[str]
    evidence: list[Match]


class Unreadable(Block):
    record: RecordId
    field: Clue
    position: Count


class People(Block):
    people: list[Person] = Field(description="Every record is in exactly one.")
    doubtful: list[Doubt] = Field(description="Records that were left apart, but may be one.")
    unreadable: list[Unreadable] = Field(description="Values that played no part in matching.")


ID_CONSOLIDATION = Module(
    contract=m_contract(
        "ID_CONSOLIDATION", ["structured"], latency_ms=100, chain=["IDENTITY_LOCAL"]
    ),
    options=ConsolidationOptions,
    output=People,
    prefix="IDENTITY",
    in_deck=True,
    work="deck.modules.id_consolidation.work:ConsolidationWork",
    sensitivity_of=lambda content: (
        Sensitivity.SECRET if _VECTOR.search(content) else Sensitivity.LOW
    ),
)
