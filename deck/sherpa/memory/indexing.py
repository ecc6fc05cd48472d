"""What search keeps of a memory. It is worked out on every write."""

from dataclasses import dataclass

from deck.sherpa.memory import ranking
from media.text.passages import Span, passages


@dataclass(frozen=True)
class Index:
    """Every field but `spans` is a parameter of the query `put_memory`."""

    terms: dict[str, int]
    is_turn: bool
    spans: list[Span]
    """The passages that get a vector each."""


def index(content: str, labels: list[str]) -> Index:
    return Index(ranking.term_weights(content, labels), ranking.is_turn(content), passages(content))
