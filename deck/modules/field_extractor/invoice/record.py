"""What is known of one invoice."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from contract.modules.field_extractor import Confirmation


@dataclass
class Found:
    value: Any
    source: str | None
    confirmed_by: list[Confirmation] = field(default_factory=list)
    doubt: str | None = None
    """Why the value may be wrong. It quotes nothing of the document."""
    legibility: float = 1
    """OCR's confidence in the source. 1 for typed text."""

    def confirm(self, how: Confirmation) -> None:
        if how not in self.confirmed_by:
            self.confirmed_by.append(how)


@dataclass(frozen=True)
class Item:
    description: str | None
    quantity: Decimal | None
    unit_price: Decimal | None
    amount: Decimal


@dataclass(eq=False)
class Record:
    fields: dict[str, Found] = field(default_factory=dict)
    """Only those that were found. Amounts are Decimals, dates are dates, and lines are Items."""
    adjustments: Decimal = Decimal(0)
    """What else lies between the subtotal and the total: charges, less discounts."""
    prices_include_tax: bool = False
    country: str | None = None
    is_corrective: bool = False
    """A factura rectificativa that does not say whether it takes off or adds."""
    attachment: str = ""
    pages: list[int] = field(default_factory=list)
    text: str = ""

    def value(self, name: str) -> Any:
        return self.fields[name].value if name in self.fields else None

    def add(self, **found: Found | None) -> None:
        self.fields |= {name: each for name, each in found.items() if each}
