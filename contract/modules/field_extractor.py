"""FIELD_EXTRACTOR: named values from a document, each with the text that it came from."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from contract.base import Block, OmittedIfNone, Positive
from contract.json_schema import JsonSchema
from contract.modules.base import Module, m_contract
from contract.modules.chat import CHAT
from contract.modules.ocr_core import OCR

INVOICE_FIELDS = (
    *("document_type", "invoice_number", "date", "due_date"),
    *("issuer", "tax_id", "customer", "customer_tax_id"),
    *("subtotal", "tax", "withholding", "total", "currency", "lines"),
)
ESSENTIAL_FIELDS = ("invoice_number", "date", "issuer", "total")
"""Every invoice has these, while many have no due date or no withholding."""
Confirmation = Literal["xml", "qr", "check_digit", "arithmetic"]


class FieldOptions(Block):
    model_config = ConfigDict(serialize_by_alias=True)

    wanted: JsonSchema | None = Field(
        default=None,
        alias="schema",
        description="Its properties are the fields. If unset, those of an invoice.",
    )
    rules_only: bool = Field(default=False, description="Read an invoice with no language model.")

    @model_validator(mode="after")
    def _rules_know_only_invoices(self) -> Self:
        if self.rules_only and self.wanted is not None:
            raise ValueError("a schema needs a language model, so it cannot go with rules_only")
        return self


class Extracted(Block):
    value: Any = Field(default=None, description="Null if it was not found.")
    source: str | None = Field(default=None, description="The document's words that give it.")
    confirmed_by: OmittedIfNone[list[Confirmation]] = Field(
        default=None, description="Of an invoice's field. Empty if nothing confirms the value."
    )
    warning: OmittedIfNone[str] = Field(
        default=None, description="Of an invoice's field: why the value may be wrong."
    )


class Invoice(Block):
    attachment: OmittedIfNone[str] = Field(
        default=None, description="The name of the attachment or archive member that holds it."
    )
    pages: list[Positive] = Field(description="Empty for a file that has no pages.")
    fields: dict[str, Extracted]


class Fields(Block):
    fields: dict[str, Extracted] = Field(description="Of the first invoice, if there are several.")
    invoices: OmittedIfNone[list[Invoice]] = Field(
        default=None, description="Every invoice in the file. Left out with a schema."
    )


FIELD_EXTRACTOR = Module(
    contract=m_contract(
        "FIELD_EXTRACTOR",
        ["text", "document", "image"],
        latency_ms=4000,
        chain=CHAT.chain_as("FIELDS"),
    ),
    options=FieldOptions,
    output=Fields,
    prefix="FIELDS",
    in_deck=True,
    work="deck.modules.field_extractor.work:FieldWork",
    uses=(OCR, CHAT),
)
