"""LANG_DETECT: the language of a text."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from contract.base import Block, Fraction, Name
from contract.modules.base import Module, m_contract
from contract.modules.ocr_core import OCR


class DetectionOptions(Block):
    languages: Annotated[
        list[Name], BeforeValidator(lambda given: given.split(",") if type(given) is str else given)
    ] = Field(default=[], max_length=200, description="Choose only among these codes.")


class Detection(Block):
    language: str | None = Field(description="Its ISO 639 code, or null when unsure.")
    confidence: Fraction | None = Field(description="Null when unsure.")
    candidates: dict[str, Fraction] = Field(description="The likeliest languages, sure or not.")
    method: Literal["langid"] = "langid"


LANG_DETECT = Module(
    contract=m_contract("LANG_DETECT", ["text", "document", "image"], latency_ms=50),
    options=DetectionOptions,
    output=Detection,
    prefix="LANG_DETECT",
    in_deck=True,
    uses=(OCR,),
    work="deck.modules.lang_detect.work:LanguageWork",
)
