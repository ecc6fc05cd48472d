"""OUTPUT_ADAPTER: a result as JSON, YAML, CSV or Markdown."""

from typing import Literal

from pydantic import Field

from contract.base import Block
from contract.modules.base import Module, m_contract

OutputFormat = Literal["json", "yaml", "csv", "markdown"]


class AdapterOptions(Block):
    format: OutputFormat = "json"
    field: str | None = Field(default=None, description="Write only this field, such as `tasks`.")
    delimiter: Literal[",", ";", "\t"] = Field(default=",", description="Of CSV.")


class Adapted(Block):
    content: str
    format: OutputFormat
    media_type: str


OUTPUT_ADAPTER = Module(
    contract=m_contract("OUTPUT_ADAPTER", ["structured", "text"], latency_ms=50),
    options=AdapterOptions,
    output=Adapted,
    prefix="OUTPUT_ADAPTER",
    logged_options=("format",),
    in_deck=True,
    work="deck.modules.output_adapter.work:AdapterWork",
)
