"""What search keeps of a memory. It is worked out on every write."""

from dataclasses import dataclass

from deck.sherpa.memory.terms import term_weights
from media.text.passages import Span, passages


@dataclass(frozen=True)
class Index:
    """Every field but `spans` is a parameter of the query `put_memory`."""

    terms: dict[str, int]
    spans: list[Span]
    """The passages that get a vector each."""


def index(content: str, labels: list[str]) -> Index:
    return Index(term_weights(content, labels), passages(content))
