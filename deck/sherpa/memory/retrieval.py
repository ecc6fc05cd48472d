"""The order of a search's results: candidates from the indexes, ranked, with copies folded."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from deck.sherpa.memory import conversations, ranking, search_table, updates
from deck.sherpa.memory.memories_table import Filter
from deck.sherpa.memory.ranking import Candidate, Question
from deck.sherpa.memory.search_table import QueryVector
from deck.sherpa.memory.terms import NO_TERMS, QueryTerms
from ledger.db.database import Transaction

FIRST_BREADTH = 100
"""How many candidates each index gives at first."""
WITH_CONTEXT = 30
"""How many of the best have the turns around them fetched."""
CHECKED_FOR_UPDATES = 3
AS_LIKELY = 0.3
"""A fact that scores this much less than the best is not what was asked, so its updates are not."""
MOST_UPDATES = 3
RARE = 300
"""A word in more memories than this does not tie an update to a fact."""


class Result(NamedTuple):
    hit: Candidate
    copies: list[Candidate]


@dataclass(frozen=True)
class Retrieval:
    transaction: Transaction
    wanted: Filter
    question: Question | None
    """None lists the newest first."""
    vector: QueryVector | None = None
    in_period: Filter | None = None
    """`wanted`, narrowed to the days that the query names."""

    @property
    def _terms(self) -> QueryTerms:
        return self.question.terms if self.question else NO_TERMS

    async def results(self, count: int) -> list[Result]:
        """At least that many, if there are. The order does not depend on `count`.

        Each round asks the indexes for more, and ranks what it adds after all that came before.
        That is why pages neither repeat nor skip.
        """
        hits: dict[int, Candidate] = {}
        breadth = FIRST_BREADTH
        while True:
            sources = await self._sources(breadth)
            ranked = await self._ranked(set().union(*sources) - hits.keys())
            if not hits:
                ranked = await self._with_updates(ranked)
            for hit in ranked:
                hits.setdefault(hit.place, hit)
            results = await self._folded(list(hits.values()))
            if len(results) >= count or max(map(len, sources)) < breadth:
                return results
            breadth *= 4

    async def _sources(self, breadth: int) -> list[set[int]]:
        if self.question is None:
            return [await search_table.newest(self.transaction, self.wanted, breadth)]
        sources, terms = [], self._terms
        for among in filter(None, (self.wanted, self.in_period)):
            # The indexes would be read to their end to find that a filter leaves so few.
            if len(few := await search_table.some(self.transaction, among, breadth)) < breadth:
                sources.append(few)
                continue
            sources.append(await search_table.by_words(self.transaction, among, terms, breadth))
            if self.vector:
                sources.append(
                    await search_table.by_meaning(self.transaction, among, self.vector, breadth)
                )
        return sources

    async def _candidates(self, places: Collection[int]) -> list[Candidate]:
        found = await search_table.candidates(
            self.transaction, self.wanted, self._terms, self.vector, places
        )
        if self.in_period is None:
            return found
        dated = await search_table.matching(self.transaction, self.in_period, places)
        return [each._replace(in_period=each.place in dated) for each in found]

    async def _ranked(self, places: set[int]) -> list[Candidate]:
        found = await self._candidates(places)
        if self.question is None:
            listed = [each._replace(close=True) for each in found]
            return sorted(listed, key=lambda each: (-each.time, -each.place))
        hits = await asyncio.to_thread(ranking.ranked, self.question, found)
        if around := conversations.places_around(hits[:WITH_CONTEXT]) - places:
            found += await self._candidates(around)
            hits = await asyncio.to_thread(ranking.ranked, self.question, found)
        return hits

    async def _with_updates(self, hits: list[Candidate]) -> list[Candidate]:
        """An update comes directly after its fact, unless it is above it already."""
        if self.question is None:
            return hits
        top: dict[int, Candidate] = {}
        checked: set[str] = set()
        for hit in hits:
            is_likely = not checked or (hit.close and hit.score >= hits[0].score - AS_LIKELY)
            if len(checked) == CHECKED_FOR_UPDATES or not is_likely:
                break
            top.setdefault(hit.place, hit)
            if hit.opening not in checked:
                checked.add(hit.opening)
                top |= {each.place: each for each in await self._updates_of(hit, hits)}
        return [*top.values(), *hits]

    async def _updates_of(self, fact: Candidate, hits: list[Candidate]) -> list[Candidate]:
        """With the updates of its updates."""
        scores = {hit.place: hit.score for hit in hits}
        found: dict[int, Candidate] = {}
        waiting = [fact]
        while waiting and len(found) < MOST_UPDATES:
            old = waiting.pop()
            for new in await self._direct_updates(old, hits):
                if new.place not in found:
                    score = max(fact.score, scores.get(new.place, 0))
                    found[new.place] = new._replace(
                        score=score, close=fact.close, updates=old.memory_id
                    )
                    waiting.append(found[new.place])
        return list(found.values())[:MOST_UPDATES]

    async def _direct_updates(self, old: Candidate, hits: list[Candidate]) -> list[Candidate]:
        """An update repeats a word of the fact's, or else is near the query."""
        fact = updates.Fact.of(old, self._terms)
        if fact is None:
            return []
        transaction, wanted = self.transaction, self.wanted
        about = " ".join(sorted(fact.subject))
        subject = await search_table.terms_in(transaction, wanted, about, at_most=RARE)
        sharing = await search_table.by_words(transaction, wanted, subject, FIRST_BREADTH)
        found = await search_table.candidates(transaction, wanted, NO_TERMS, None, sharing)
        notes = {new.place: new for new in (*found, *hits[:WITH_CONTEXT])}
        signs = {place: sign for place, new in notes.items() if (sign := fact.signs_in(new))}
        later = await self._candidates(signs)
        near = {}
        if later and self.vector:
            near = await search_table.similarities(
                transaction, wanted, self.vector.space_id, old.place, list(signs)
            )
        return updates.likeliest(later, signs, near)

    async def _folded(self, hits: list[Candidate]) -> list[Result]:
        """The best of several memories with the same text stands for them all."""
        openings = Counter(hit.opening for hit in hits)
        alike = [hit.place for hit in hits if not hit.is_whole and openings[hit.opening] > 1]
        digests = await search_table.digests(self.transaction, self.wanted, alike) if alike else {}
        same: dict[object, list[Candidate]] = defaultdict(list)
        for hit in hits:
            text = _plainly(hit.opening) if hit.is_whole else ""
            same[text or digests.get(hit.place) or hit.place].append(hit)
        return [Result(best, copies) for best, *copies in same.values()]


def _plainly(text: str) -> str:
    """Less what differs between two typings of one note. "1.5", "A-" and "?" keep their meaning."""
    return " ".join(re.sub(r"[¡¿]|[.,;:!]+(?!\S)", "", text.casefold()).split())
