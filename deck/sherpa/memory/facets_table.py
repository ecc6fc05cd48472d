"""The values that a user's memories can be filtered by."""

from dataclasses import dataclass, field

from deck.sherpa.identity import Subject
from deck.sherpa.sherpa import Sherpa
from media.text.folding import fold

_MOST_VALUES = 500


@dataclass(frozen=True)
class Facets:
    """How many memories have each value, in alphabetical order. Of many, only the commonest."""

    kinds: dict[str, int] = field(default_factory=dict)
    statuses: dict[str, int] = field(default_factory=dict)
    """Except `ready`."""
    tags: dict[str, int] = field(default_factory=dict)
    speakers: dict[str, int] = field(default_factory=dict)
    issuers: dict[str, int] = field(default_factory=dict)


async def facets_of(sherpa: Sherpa, subject: Subject) -> Facets:
    """HIGH memories count too, so this is not for an assistant."""
    async with sherpa.database.transaction(subject.user_id) as transaction:
        rows = await transaction.all("memory_facets", limit=_MOST_VALUES, **subject.key)
    facets = Facets()
    for row in sorted(rows, key=lambda row: fold(row["value"])):
        getattr(facets, row["facet"])[row["value"]] = row["count"]
    return facets
