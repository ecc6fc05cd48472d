"""INPUT_NORMALIZER, OUTPUT_ADAPTER and LANG_DETECT, which never leave DECK."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from contract.base import Block, Fraction, Name
from contract.modules.base import Capabilities, Module, ModuleContract, QualityBaseline, SchemaNames
from contract.request import PayloadType


def _utility(
    name: str, types: list[PayloadType], options: type[Block], output: type[Block], work: str
) -> Module:
    contract = ModuleContract(
        module=name,
        capabilities=Capabilities(payload_types=types, expected_latency_ms=50),
        schemas=SchemaNames(input=f"{name.lower()}_input_v1", output=f"{name.lower()}_output_v1"),
        fallback_chain=[f"{name}_LOCAL"],
        quality_baseline=QualityBaseline(),
    )
    return Module(contract, options, output, prefix=name, in_deck=True, work=work)


InputFormat = Literal["text", "html", "email", "docx", "pdf"]


class NormalizerOptions(Block):
    format: InputFormat | None = Field(default=None, description="Otherwise told from the content.")
    encoding: Name | None = Field(
        default=None, description="Of text or HTML that is neither Unicode nor Windows-1252."
    )


class CleanText(Block):
    text: str
    format: InputFormat
    metadata: dict[str, str] = Field(
        default={}, description="A page's title, or an e-mail's from, to, cc, date and subject."
    )
    attachments: list[str] = Field(default=[], description="Their names. They are not read.")


INPUT_NORMALIZER = _utility(
    "INPUT_NORMALIZER",
    ["text", "document"],
    NormalizerOptions,
    CleanText,
    "deck.modules.input_normalizer.work:NormalizerWork",
)

OutputFormat = Literal["json", "yaml", "csv", "markdown"]


class AdapterOptions(Block):
    format: OutputFormat = "json"
    field: str | None = Field(default=None, description="Write only this field, such as `tasks`.")
    delimiter: Literal[",", ";", "\t"] = Field(default=",", description="Of CSV.")


class Adapted(Block):
    content: str
    format: OutputFormat
    media_type: str


OUTPUT_ADAPTER = _utility(
    "OUTPUT_ADAPTER",
    ["structured", "text"],
    AdapterOptions,
    Adapted,
    "deck.modules.output_adapter.work:AdapterWork",
)


class DetectionOptions(Block):
    languages: Annotated[
        list[Name], BeforeValidator(lambda given: given.split(",") if type(given) is str else given)
    ] = Field(default=[], max_length=200, description="Choose only among these codes.")


class Detection(Block):
    language: str | None = Field(description="Its ISO 639 code, or null when unsure.")
    confidence: Fraction | None = Field(description="Null when unsure.")
    candidates: dict[str, Fraction] = Field(description="The likeliest languages, sure or not.")
    method: Literal["langid"] = "langid"


LANG_DETECT = _utility(
    "LANG_DETECT",
    ["text"],
    DetectionOptions,
    Detection,
    "deck.modules.lang_detect.work:LanguageWork",
)
