"""Whether a later note brings an older one up to date: "Marta retired; Jorge now does our books".

No one sign tells: "Marta now has a puppy" has a word of change, and "Anil handed the project to
Beth" has none. So the signs are added to how near the notes are in meaning, in units of cosine.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from deck.modules.people import TITLES, People
from deck.modules.task_extractor.due_dates import MONTHS, WEEKDAYS
from deck.sherpa.memory.conversations import addresses_someone, as_turn
from deck.sherpa.memory.ranking import Candidate
from deck.sherpa.memory.terms import QueryTerms
from media.text.folding import fold
from media.text.keywords import STOP_WORDS, stems, words
from media.text.passages import sentences

LONGEST_FACT = 200
"""In characters. A longer note says many things, and a change to one does not replace it."""
LONGEST_UPDATE = 400

FOR_ITS_NAME = 0.7
"""For repeating a name that the fact gives as its answer."""
FOR_WHAT_IS_ASKED = 0.35
"""For repeating the words that the fact shares with the query."""
FOR_A_RIVAL = 0.5
"""For another person, name, number or day, where the fact has one of that kind."""
FOR_A_CHANGE = 0.4
FOR_AN_END = 0.5
ENOUGH = 1.7
"""For those, plus the later note's cosines with the fact and with the query."""
ABOUT_AS_GOOD = 0.2
USUAL_COSINE = 0.25
"""What is assumed of a note with no vector."""

_CAPITALISED = r"[A-ZÀ-ÖØ-Þ]\w+"
_NAME = re.compile(
    rf"\b(?P<title>(?i:{'|'.join(TITLES)}|doctora?|don)\.? )?{_CAPITALISED}(?: {_CAPITALISED})*"
)
_NUMBER = re.compile(r"\b[^\W\d]*\d(?:\w|[.,:]\d)*")
_DAYS = frozenset(day + end for day in (*MONTHS, *WEEKDAYS) if day[3:] for end in ("", "s"))
_FILLER = TITLES.union({"doctor", "doctora"}, *STOP_WORDS.values())

_END = re.compile(
    r"\b(?:retir\w+|resign\w+|fired|sacked|laid off|replac\w+|t(?:ook|ak(?:es|en|ing)) over"
    r"|stepp\w+ down|died|passed away|(?:broke|split) up|divorc\w+|went (?:bust|bankrupt)"
    r"|(?:no longer|ya no) (?:(?:nos|me) )?(?:works?|lives?|is|does|our|my|with"
    r"|trabaja|vive|es|esta|lleva)"
    r"|jubil\w+|renuncio|dimitio|despedi\w*|sustitu\w+|reemplaz\w+|murio|fallecio|quebro)\b"
)
# These end something if it is their object or they have none, unlike "Helen left her umbrella".
_LEAVES = (
    r"\b(?:left|leaving|quit|gone|closed|sold|cancell?ed|stopped|dropped|cerro|cerrado|cancel\w+"
    r"|anul\w+|dej(?:o|e|amos|ado|aron)|vendi(?:o|do|mos|eron)?|se (?:fue|marcho|ha ido))\b"
)
_LEFT = re.compile(
    rf"{_LEAVES}(?: (?:the|el|la|taking|using|de tomar|de usar))*(?: (\w+)|[.,;!]|$)"
)
_CHANGE = re.compile(
    rf"{_LEAVES}|\b(?:now|nowadays|these days|no longer|no more|any ?more|instead|again|as of|since"
    r"|new|chang\w+|mov(?:ed|ing)|switch\w+|swapped|migrated|transferred|updated?|reset|correction"
    r"|actually|rescheduled|postponed|pushed|extended|(?:in|de)creased|raised|lowered"
    r"|(?:up|down) to|became|ahora|ya no|en (?:vez|lugar) de|a partir de|desde|al final|nuev[oa]s?"
    r"|otr[oa]|cambi\w+|mud(?:o|e|amos|ado|aron)|traslad\w+|actualiz\w+|correccion|aplaz\w+|pospu\w+"
    r"|adelant[ao]\w*|movi(?:o|do|mos|eron)?|subi(?:o|do|eron)|baj(?:ado|aron)"
    r"|pas(?:[oae]|ado|amos) (?:al?|de))\b"
)

Value = frozenset[str]
"""Its words."""


class _Values(NamedTuple):
    """What a note may give as an answer, by kind."""

    people: set[Value]
    other_names: set[Value]
    numbers: set[Value]
    days: set[Value]

    @classmethod
    def of(cls, said: str, but: Collection[str] = ()) -> Self:
        found, openers = cls(set(), set(), set(), set()), {span.start for span in sentences(said)}
        for match in _NAME.finditer(said):
            written = words(match[0])
            if match.start() in openers and not (match["title"] or People().is_person(match[0])):
                del written[0]
            if name := Value(written).difference(but, _DAYS, _FILLER):
                is_person = match["title"] or People().is_person(written[0])
                (found.people if is_person else found.other_names).add(name)
        found.numbers.update(Value(words(each)) for each in _NUMBER.findall(said))
        found.days.update(Value([word]) for word in words(said) if word in _DAYS)
        return found

    @property
    def names(self) -> set[Value]:
        return self.people | self.other_names


@dataclass(frozen=True)
class Fact:
    """A short note that plainly states something."""

    note: Candidate
    said: frozenset[str]
    asked: list[str]
    """Its words that the query has too."""
    values: _Values

    @classmethod
    def of(cls, note: Candidate, query: QueryTerms) -> Self | None:
        said = as_turn(note).said
        if not note.is_note or len(said) > LONGEST_FACT or "!" in said or addresses_someone(said):
            return None
        asked = sorted({fold(span.of(said)) for span, _ in query.found_in(said)})
        return cls(note, frozenset(words(note.opening)), asked, _Values.of(said, but=asked))

    @property
    def subject(self) -> set[str]:
        """The words that an update is likely to repeat. With no name, any may be."""
        names = self.values.names or [self.said - _FILLER]
        return set(self.asked).union(*names)

    def signs_in(self, new: Candidate) -> float:
        """What its wording says for its being an update. Zero rules it out."""
        is_short_note = new.is_note and len(new.opening) <= LONGEST_UPDATE
        if _when(new) <= _when(self.note) or not is_short_note:
            return 0
        turn = as_turn(new)
        is_chat = bool(turn.speaker and People().is_person(turn.speaker))
        text = turn.said if is_chat else new.opening
        told = [each for span in sentences(text) if not addresses_someone(each := span.of(text))]
        said = " ".join(told)
        has, values = set(words(said)), _Values.of(said)
        if has <= self.said or (values.people and self._is_about_another(has)):
            return 0

        named = any(_is_repeated(name, has, values.names) for name in self.values.names)
        terms = set().union(*stems(list(has)))
        asked = sum(bool(word & terms) for word in stems(self.asked)) / max(1, len(self.asked))
        rival = any(
            before and any(map(self.said.isdisjoint, now))
            for before, now in zip(self.values, values, strict=True)
        )
        ends = any(map(self._is_ended_by, told))
        changes = ends or bool(_CHANGE.search(fold(said)))
        # People say "now" and "new" all the time, so in a chat those are not enough.
        replaces = rival and (changes or named)
        restates = changes and asked == 1 and (named or not any(self.values))
        if not ends and (is_chat or not (replaces or restates)):
            return 0
        return (
            FOR_ITS_NAME * (named or (ends and not (self.values.names or is_chat)))
            + FOR_WHAT_IS_ASKED * asked
            + FOR_A_RIVAL * (rival or restates)
            + FOR_A_CHANGE * changes
            + FOR_AN_END * ends
        )

    def _is_ended_by(self, sentence: str) -> bool:
        folded, subject = fold(sentence), self.subject
        is_left = any(what in subject or not what for what in _LEFT.findall(folded))
        return bool(is_left or _END.search(folded)) and not subject.isdisjoint(words(sentence))

    def _is_about_another(self, has: set[str]) -> bool:
        """Ben's lesson is not Lucy's."""
        asked_about = _Values.of(self.note.opening).people - self.values.people
        return bool(asked_about) and all(map(has.isdisjoint, asked_about))


def likeliest(
    later: list[Candidate], signs: Mapping[int, float], to_fact: Mapping[int, float | None]
) -> list[Candidate]:
    """The best one, and another about as good, oldest first. The mappings are by place."""

    def support(new: Candidate) -> float:
        cosines = (to_fact.get(new.place), new.similarity)
        return signs[new.place] + sum(USUAL_COSINE if each is None else each for each in cosines)

    # Of several copies, the newest is kept.
    distinct = {new.opening: new for new in sorted(later, key=_when)}.values()
    best = sorted(distinct, key=support, reverse=True)[:2]
    likely = (new for new in best if support(new) >= max(ENOUGH, support(best[0]) - ABOUT_AS_GOOD))
    return sorted(likely, key=_when)


def _is_repeated(name: Value, has: set[str], names: set[Value]) -> bool:
    """Marta may be Marta Vidal, but Marta Gil is not."""
    is_namesake = any(name & other and name - other and other - name for other in names)
    return bool(name & has) and not is_namesake


def _when(memory: Candidate) -> tuple[float, int]:
    return memory.time, memory.place
