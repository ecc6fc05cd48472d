"""Whom a clause names to do its task, and the task's own words."""

import re
from typing import NamedTuple

from deck.modules.people import People
from deck.modules.task_extractor.due_dates import without_dates
from deck.modules.task_extractor.grammar import DATE_MARK
from media.text.folding import fold_aligned
from media.text.passages import Span

# These read text in lower case, without accents. Each says where a name stands in its clause.
_ASKS = (
    r"(?:asked|asks|told|tasked|wants?|instructed|(?:pide|pidio|pedi|pedimos|solicita|solicito"
    r"|encarga|encargo|asigna|asigno|encomienda|encomendo|instruye|designa) a(?: l[ao])?) "
)
_ASKER = re.compile(rf" (?:has |les? )?{_ASKS}")
_ASSIGNED = re.compile(
    r"\b(?:(?:owner|responsable|responsible|assignee|who|encargad[oa]|resp\.?|action):? "
    r"|(?:assigned to|asignad[oa] a|a cargo de|se (?:encarga|ocupa)(?:ra)?|lo lleva|needs?) "
    rf"|(?:\w+ed|sent|done) by |{_ASKS})\Z"
)
_BEFORE_SUBJECT = re.compile(
    rf"(?:^|[,;:\u2013-] |{DATE_MARK} |\b(?:that|which|que|so|agreed|is for|l[oa]s? \w+(?:ra|e)) )"
    r"(?:a |el |la )?\Z"
)
_GROUP = re.compile(
    r"(?:(?:el|la) (?:equipo|departamento|area|comision) de \w+|the \w+ (?:team|department)"
    r"|the (?:chair|treasurer|secretary|clerk)"
    r"|(?:el|la) (?:president|administrador|secretari|tesorer)[oae]?)\b"
)
_ASKED = re.compile(" (?:to|que) ")
_AND = re.compile(r",? (?:and|y|e|&) |, |/")
_LEAD = re.compile(
    r"""[\s,:¿¡-]*(?:(?:
        please|por\ favor|also|still|just|tambien|i|we|you|he|she|yo|tu
        |(?:i|we|you|he|she)?'(?:ll|m|s|ve\ got\ to)|am|is|will|shall
        |must|should|(?:can|could|would|will)\ you|can|let\ me|let's|gonna|going\ to|to
        |(?:needs?|ha(?:ve|s)|agreed|offered|volunteered|promised|remember|don't\ forget)\ to
        |(?:tengo|tienes?|tienen|tenemos|hay)\ que|(?:voy|va|van|vamos)\ a|deb(?:o|e|en|era|emos)
        |puedes|podrias|podes|(?:me|te|se)\ (?:encarg|ocup)\w+\ de|(?:me|se)\ compromet\w+\ a
    )[\s,]+)*""",
    re.VERBOSE,
)


class Named(NamedTuple):
    owner: str | None
    action: str


def named_in(clause: str, people: People) -> Named:
    undated = without_dates(clause, DATE_MARK)
    folded = fold_aligned(undated)
    names = _joined(list(people.find(undated)), folded)
    names += [Span(*found.span()) for found in [_GROUP.match(folded)] if found]
    assigned = [name for name in names if _ASSIGNED.search(folded, 0, name.start)]
    subjects = [name for name in names if _is_subject(name, folded)]
    tags = [name for name in names if _is_tag(name, folded)]
    name = next(iter([*assigned, *subjects, *tags]), None)
    opens = name and not folded[: name.start].strip(f" ,¿{DATE_MARK}")
    asked = name and _ASKED.match(folded, name.end)
    lead = _LEAD.match(folded, asked.end() if asked else name.end if name and opens else 0)
    action = clause[lead.end() if lead else 0 :] or clause
    return Named(name and name.of(clause).removeprefix("@"), action)


def assignee_in(clause: str, people: People) -> str | None:
    """The name in a clause that only says whose a task is, as "Responsable: Ana" does."""
    folded = fold_aligned(clause)
    names = _joined(list(people.find(clause)), folded)
    found = (name for name in names if _ASSIGNED.fullmatch(folded, 0, name.start))
    # "Action: Sam to test the backup" is a task of its own.
    rest = ((name, without_dates(clause[name.end :], " ")) for name in found)
    return next((name.of(clause) for name, after in rest if len(after.split()) < 3), None)


def _joined(names: list[Span], folded: str) -> list[Span]:
    """With "Ana y Luis" as one."""
    joined = names[:1]
    for name in names[1:]:
        if _AND.fullmatch(folded, joined[-1].end, name.start):
            joined[-1] = Span(joined[-1].start, name.end)
        else:
            joined.append(name)
    return joined


def _is_subject(name: Span, folded: str) -> bool:
    is_possessive = folded.startswith("'s", name.end) and "going" not in folded[name.end :][:9]
    if is_possessive or _ASKER.match(folded, name.end):
        return False
    return bool(_BEFORE_SUBJECT.search(folded[: name.start].lstrip("¿¡")))


def _is_tag(name: Span, folded: str) -> bool:
    """A name in brackets or after a dash: "Book the hall (Ana, by Friday)"."""
    is_set_off = folded[: name.start].rstrip().endswith(("(", "[", "-", ">", "→", "|"))
    is_called = folded[: name.start].endswith(", ") and not folded[name.end :].strip(".?!")
    return is_set_off or is_called or folded[name.start] == "@"
