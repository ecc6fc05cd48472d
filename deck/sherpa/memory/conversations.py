"""Which memories are turns of one conversation."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, Protocol
from uuid import UUID

from deck.modules.people import People, is_field
from media.text.folding import fold

REACH = 4
"""How many memories away a turn's context may be."""
LONGEST_PAUSE_S = 12 * 3600
LONGEST_UNLABELLED_PAUSE_S = 600

# A chat's export may put a time before the name or after it.
_LABEL = re.compile(
    r"(?:[^\n?!]{0,40}?(?:\d|\d ?[apAP]\.?[mM]\.?)[\]) ,-]+)?\[?"
    r"(?P<name>[^\W\d_][\w.'-]{0,24}(?: \w[\w.'-]{0,24}){0,3})"
    r"\]?(?: ?[(\[][^\n()\[\]]{1,40}[)\]])?: "
)
_ROLES = frozenset({"user", "assistant", "human", "ai", "usuario", "usuaria", "asistente"})
_ADDRESSES = re.compile(r"\?|\b(?:your?|u|thanks|hi|hey|hello|tus?|ti|usted|vos|gracias|hola)\b")
_CHATTY = re.compile(
    r"\b(?:your?|u|thanks|hi|hey|hello|yeah|yep|yes|oh|wow|lol|(?:[hj][ae]){2,}|ok(?:ay)?|sorry|btw"
    r"|ur|yours|yup|nope|nah|omg|ugh|hm+|lmao|thx|pls|idk|cool|nice|sure|t[uie]|tus|usted|vos"
    r"|gracias|hola+|vale|oye|pues|ah|ay|uf+|vaya|dale|claro|venga|genial|por cierto|contigo"
    r"|eres|estas|tienes|puedes|quieres|sabes|has \w+[ai]do|(?:dij|hic|fu|estuv|tuv|v)iste)\b"
)
_OF_ONESELF = re.compile(r"!|\b(?:i|me|my|we|our|yo|mis?|nos|estoy|soy|tengo|voy)\b")


class Note(Protocol):
    @property
    def place(self) -> int: ...
    @property
    def time(self) -> float: ...
    @property
    def session_id(self) -> UUID | None: ...
    @property
    def opening(self) -> str: ...


class Turn(NamedTuple):
    speaker: str | None
    said: str


def turns(notes: Iterable[Note]) -> dict[int, Turn]:
    """By place. A note is a turn if it was sent in a session, or if people talk in its run."""
    ordered = sorted(notes, key=lambda note: note.place)
    said = {note.place: as_turn(note) for note in ordered}
    labelled = [note for note in ordered if said[note.place].speaker]
    speakers = {
        speaker
        for run in _runs(labelled, LONGEST_PAUSE_S)
        for speaker in _speakers([said[note.place] for note in run])
    }
    bare = [note for note in ordered if not (note.session_id or _LABEL.match(note.opening))]
    chat = {place for run in _runs(bare, LONGEST_UNLABELLED_PAUSE_S) for place in _chat_in(run)}
    return {
        note.place: said[note.place]
        for note in ordered
        if note.session_id or said[note.place].speaker in speakers or note.place in chat
    }


def are_near(one: Note, other: Note) -> bool:
    """Whether two turns are of one conversation."""
    return one.session_id == other.session_id and (
        one.session_id is not None or abs(one.time - other.time) <= LONGEST_PAUSE_S
    )


def places_around(notes: Iterable[Note]) -> set[int]:
    """Where to look for the context of those that may be turns."""
    return {
        note.place + step
        for note in notes
        if note.session_id or as_turn(note).speaker or _is_talk(fold(note.opening))
        for step in range(-REACH, REACH + 1)
    }


def addresses_someone(said: str) -> bool:
    return bool(_ADDRESSES.search(fold(said)))


def as_turn(note: Note) -> Turn:
    label = _LABEL.match(note.opening)
    if label and not is_field(label["name"]):
        return Turn(label["name"], note.opening[label.end() :])
    return Turn(None, note.opening)


def _runs(notes: list[Note], longest_pause_s: float) -> Iterator[list[Note]]:
    run = notes[:1]
    for before, note in pairwise(notes):
        is_next = note.place == before.place + 1 and note.session_id == before.session_id
        if not is_next or abs(note.time - before.time) > longest_pause_s:
            yield run
            run = []
        run.append(note)
    yield run


def _is_talk(folded: str) -> bool:
    return "?" in folded or bool(_CHATTY.search(folded) or _OF_ONESELF.search(folded))


def _chat_in(run: list[Note]) -> Iterator[int]:
    """Notes with no speaker are turns where several are said to someone, and most are no question.

    A list of things to do has none of the first, and a list of questions has no answers.
    """
    if len(run) <= REACH:
        return
    texts = [fold(note.opening) for note in run]
    chatty = [bool(_CHATTY.search(text)) for text in texts]
    asks = ["?" in text for text in texts]
    answered = [one and not following for one, following in pairwise(asks)]
    for at, note in enumerate(run):
        near = slice(max(0, at - REACH), at + REACH + 1)
        # Questions that get answers stand in for one such word.
        signs = sum(chatty[near]) + (sum(answered[near]) >= 2)
        if signs >= 2 and 3 * sum(asks[near]) < 2 * len(asks[near]):
            yield note.place


def _speakers(run: list[Turn]) -> set[str]:
    """The labels that are people talking, unlike "Idea: ..." or "Ana: born in May"."""
    said = [(turn.speaker or "", fold(turn.said)) for turn in run]
    counts = Counter(label for label, _ in said)
    addressing = any(addresses_someone(text) for _, text in said)
    talking = Counter(
        label for label, text in said if addresses_someone(text) or _OF_ONESELF.search(text)
    )
    people = {label for label in counts if fold(label) in _ROLES or People().is_person(label)}
    changes = sum(one != other for (one, _), (other, _) in pairwise(said))
    take_turns = changes > len(counts)
    found = people if len(run) > 1 and (addressing or take_turns) else set()
    talkers = {label for label, count in counts.items() if 2 * talking[label] >= count}
    if addressing and changes >= len(counts) and len(talkers | people) > 1:
        found |= talkers
    return found
