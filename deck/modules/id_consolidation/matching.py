"""Merging records, the strongest evidence first. A wrong merge is worse than a missed one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any, Literal

from contract.modules.id_consolidation import (
    Clue,
    ConsolidationOptions,
    Doubt,
    Match,
    People,
    Person,
    Reason,
    Record,
    RecordId,
    Unreadable,
)
from deck.modules.id_consolidation import contacts, faces
from deck.modules.id_consolidation.contacts import Contact
from deck.modules.id_consolidation.names import Words, compare, name_key

# How many of a person's names, faces and addresses a new record is checked against.
_MOST_COMPARED = 12


@dataclass
class _Group:
    """Records that have been found to be of one person."""

    members: list[int]
    names: list[Words]
    faces: list[faces.FaceVector]
    mailboxes: list[str]
    evidence: list[Match] = field(default_factory=list)

    def absorb(self, other: "_Group") -> None:
        self.members += other.members
        self.evidence += other.evidence
        self.names = sorted({*self.names, *other.names}, key=_fullness, reverse=True)[
            :_MOST_COMPARED
        ]
        self.faces = [*self.faces, *other.faces][:_MOST_COMPARED]
        self.mailboxes = list(dict.fromkeys([*self.mailboxes, *other.mailboxes]))[:_MOST_COMPARED]


@dataclass(frozen=True)
class _Link:
    field: Clue
    value: str | None = None
    similarity: float | None = None
    personal: bool = False
    """Whether such evidence identifies one person, so that only differing names outweigh it."""


class Matching:
    def __init__(self, records: list[Record], options: ConsolidationOptions) -> None:
        self._records, self._options = records, options
        self._ids = record_ids(records)
        self._names = [name_key(record.name or "") for record in records]
        self._faces = faces.face_vectors(records)
        self._unreadable: list[Unreadable] = []
        self._contacts = [self._read_contacts(index) for index in range(len(records))]
        self._groups = list(map(self._alone, range(len(records))))
        self._doubts: list[tuple[list[int], _Link, Reason]] = []

    def people(self) -> People:
        holdings = list(self._shared_contacts())
        for contact, holders in holdings:
            if contact.use == "personal":
                self._by_contact(contact, holders)
        self._by_faces()
        for contact, holders in holdings:
            if contact.use != "personal":
                self._by_contact(contact, holders)
        self._doubt_namesakes()
        groups = {id(group): group for group in self._groups}.values()
        return People(
            people=list(map(self._person, groups)),
            doubtful=[
                Doubt(records=self._named(members), reason=reason, **_facts(link))
                for members, link, reason in self._doubts
                if len({id(self._groups[member]) for member in members}) > 1
            ],
            unreadable=self._unreadable,
        )

    def _read_contacts(self, index: int) -> list[Contact]:
        record, region = self._records[index], (self._options.region or "").upper() or None
        read: dict[Clue, list[Contact | None]] = {
            "email": [contacts.email(text) for text in record.emails],
            "phone": [contacts.phone(text, region) for text in record.phones],
        }
        self._unreadable += [
            Unreadable(record=self._ids[index], field=clue, position=position)
            for clue, values in read.items()
            for position, value in enumerate(values)
            if value is None
        ]
        return list(dict.fromkeys(each for values in read.values() for each in values if each))

    def _alone(self, index: int) -> _Group:
        name, own = self._names[index], self._contacts[index]
        mailboxes = [each.key for each in own if each.field == "email" and each.use == "personal"]
        return _Group(
            [index], [name] if name else [], self._faces[index][:_MOST_COMPARED], mailboxes
        )

    def _shared_contacts(self) -> Iterator[tuple[Contact, list[int]]]:
        """Each contact that several records hold, addresses first."""
        held: defaultdict[str, defaultdict[Contact, list[int]]]
        held = defaultdict(lambda: defaultdict(list))
        for wanted in ("email", "phone"):
            for index, own in enumerate(self._contacts):
                for contact in own:
                    if contact.field == wanted:
                        held[contact.key][contact].append(index)
        for forms in held.values():
            # A number with no country's code goes with one that has, if there is only one.
            coded = [contact for contact in forms if contact.country]
            if len(coded) == 1:
                forms = defaultdict(list, {coded[0]: sorted(set().union(*forms.values()))})
            elif len(forms) > len(coded) > 1:
                everyone = sorted(set().union(*forms.values()))
                self._doubts.append((everyone, _Link("phone", coded[0].key), "unconfirmed"))
            yield from ((each, holders) for each, holders in forms.items() if holders[1:])

    def _by_contact(self, contact: Contact, holders: list[int]) -> None:
        link = _Link(contact.field, str(contact), personal=contact.use == "personal")
        names = {self._names[holder] for holder in holders} - {()}
        contested = len(names) > _MOST_COMPARED or _any_differ(combinations(names, 2))
        if contact.use == "shared" or (contested and not link.personal):
            self._doubts.append((holders, link, "shared"))
        elif contested:
            # A family may share a contact. Records with the same full name are still merged.
            self._doubts.append((holders, link, "names_differ"))
            namesakes = defaultdict(list)
            for holder in holders:
                if _is_full(name := self._names[holder]):
                    namesakes[_any_order(name)].append(holder)
            for members in namesakes.values():
                self._join(members, link)
        elif link.personal:
            self._join(holders, link)
        else:
            self._doubts.append((holders, link, "unconfirmed"))
            self._join([holder for holder in holders if self._names[holder][1:]], link)

    def _by_faces(self) -> None:
        for cosine, *pair in faces.look_alikes(self._faces, self._options.face_likely):
            link = _Link("face", similarity=round(cosine, 3))
            first, second = (self._names[index] for index in pair)
            certain = cosine >= self._options.face_certain
            if first and second and compare(first, second) == "different":
                # Among thousands of strangers, some always look a little alike.
                if certain:
                    self._doubts.append((pair, link, "names_differ"))
            elif certain or (first[1:] and second[1:]):
                self._join(pair, link)
            else:
                self._doubts.append((pair, link, "unconfirmed"))

    def _join(self, members: list[int], link: _Link) -> None:
        anchor = max(members, key=lambda member: _fullness(self._names[member]), default=0)
        for member in members:
            ours, theirs = self._groups[anchor], self._groups[member]
            if ours is theirs:
                continue
            pair = sorted((anchor, member))
            if self._contradict(ours, theirs, link):
                self._doubts.append((pair, link, "contradicted"))
                continue
            small, large = sorted((ours, theirs), key=lambda group: len(group.members))
            large.absorb(small)
            for index in small.members:
                self._groups[index] = large
            names = _agreement(self._names[anchor], self._names[member])
            large.evidence.append(Match(records=self._named(pair), names=names, **_facts(link)))

    def _contradict(self, ours: _Group, theirs: _Group, link: _Link) -> bool:
        """Whole groups are compared, so that no record can chain two people together."""
        if _any_differ(product(ours.names, theirs.names)):
            return True
        if link.personal:
            return False
        colleagues = link.field == "phone" and any(
            one != other and one.partition("@")[2] == other.partition("@")[2]
            for one, other in product(ours.mailboxes, theirs.mailboxes)
        )
        return colleagues or faces.differ(ours.faces, theirs.faces, self._options.face_likely)

    def _doubt_namesakes(self) -> None:
        bearers: defaultdict[Words, list[int]] = defaultdict(list)
        for index, name in enumerate(self._names):
            if name[1:]:
                bearers[_any_order(name)].append(index)
        # A name also goes with its shorter forms: with no second surname, or no middle name.
        alike = {key: list(members) for key, members in bearers.items()}
        for index, name in enumerate(self._names):
            if name[2:]:
                forms = [name[:-1], name[:2], (name[0], name[-1]), (name[0], name[-2])]
                for key in set(map(_any_order, forms)) & bearers.keys():
                    alike[key].append(index)
        for key, members in alike.items():
            if members[1:]:
                link = _Link("name", " ".join(self._names[bearers[key][0]]))
                self._doubts.append((sorted(members), link, "name_only"))

    def _person(self, group: _Group) -> Person:
        members = sorted(group.members)
        written = [self._records[index].name or "" for index in members if self._names[index]]
        own = dict.fromkeys(each for index in members for each in self._contacts[index])
        coded = {each.key for each in own if each.country}
        kept = [each for each in own if each.country or each.key not in coded]
        return Person(
            records=self._named(members),
            name=max(written, key=_spelling_rank, default=None),
            emails=[str(each) for each in kept if each.field == "email"],
            phones=[str(each) for each in kept if each.field == "phone"],
            evidence=group.evidence,
        )

    def _named(self, members: list[int]) -> list[RecordId]:
        return [self._ids[member] for member in members]


def record_ids(records: list[Record]) -> list[RecordId]:
    return [index if record.id is None else record.id for index, record in enumerate(records)]


def _facts(link: _Link) -> dict[str, Any]:
    return {"field": link.field, "value": link.value, "similarity": link.similarity}


def _any_differ(pairs: Iterable[tuple[Words, Words]]) -> bool:
    return any(compare(*pair) == "different" for pair in pairs)


def _agreement(first: Words, second: Words) -> Literal["same", "compatible"] | None:
    if not (first and second):
        return None
    return "same" if compare(first, second) == "same" else "compatible"


def _any_order(name: Words) -> Words:
    """One key for a name with its surnames first or last."""
    return min(name[turn:] + name[:turn] for turn in range(len(name)))


def _is_full(name: Words) -> bool:
    return sum(len(word) > 1 for word in name) > 1


def _fullness(name: Words) -> tuple[int, Words]:
    return sum(map(len, name)), name


def _spelling_rank(written: str) -> tuple[int, bool, bool, bool]:
    """Of equally full spellings, prefer the one with accents and capitals, in the usual order."""
    cased = not (written.isupper() or written.islower())
    return _fullness(name_key(written))[0], not written.isascii(), cased, "," not in written
