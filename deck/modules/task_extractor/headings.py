"""What a mail or minutes say of themselves: who writes, to whom, and on what day."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from deck.modules.people import People
from deck.modules.task_extractor.due_dates import Calendar, dates_in
from media.text.folding import fold_aligned
from media.text.lines import Line

# These read text in lower case, without accents.
_GREETING = re.compile(
    r"\W*(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|hola|(?:estimad|querid)[oa]s?"
    r"|buen(?:[oa]s)?(?: (?:dias?|tardes|noches))?)\b,? ?(?P<name>[^,:!]*)(?P<rest>.*)"
)
_CLOSING = re.compile(
    r"\W*(?:(?:best|kind|warm|many|all the|un|muchas|mil) )?(?:best|regards|wishes|thanks|thank you"
    r"|cheers|sincerely|yours \w+|saludos?(?: cordial(?:es)?)?|abrazos?|gracias|atentamente|atte"
    r"|cordialmente)(?: again| y (?:un )?saludos?)?(?:[,.!]+ ?(?P<name>.*))?"
)
_QUOTING = re.compile(r".*\b(?:wrote|escribio):|\W*(?:original|forwarded) message\W*")
_ADDRESS = re.compile(r"\s*[<\[(][^<\[(]*@[^>\])]*[>\])]|\"")
_DATED = re.compile(r"\b(?:date|sent|minutes|meeting|notes|fecha|enviado|acta|minuta|reunion)\b")
_AHEAD = re.compile(r"\b(?:next|due|by|before|for|proxima|limite|antes|para|hasta|vence)\b")
_FROM, _TO = ("from", "de"), ("to", "para")
_HEADING_LINES, _LONGEST_LINE = 6, 120


class Parties(NamedTuple):
    writer: str | None = None
    reader: str | None = None


def parties(lines: list[Line], people: People) -> Iterator[Parties]:
    """For each line. Each mail of a thread has its own, and a group is nobody."""
    start, is_signed = 0, False
    said = [f"{line.label}: {line.text}".strip() if line.label else line.text for line in lines]
    for number, text in enumerate(said):
        folded = fold_aligned(text[: 2 * _LONGEST_LINE])
        is_from = fold_aligned(lines[number].label or "") in _FROM
        if is_from or _QUOTING.fullmatch(folded) or (is_signed and _GREETING.match(folded)):
            yield from [_of_mail(said[start:number], people)] * (number - start)
            start, is_signed = number, False
        is_signed = is_signed or bool(_CLOSING.fullmatch(folded))
    yield from [_of_mail(said[start:], people)] * (len(said) - start)


def is_framing(line: Line) -> bool:
    """A mail's greeting, its closing, or a line that says whose it is. None sets a task."""
    text = fold_aligned(line.text[:_LONGEST_LINE] or f"{line.label}:")
    is_short = len(text.split()) <= 6 and text.endswith((",", ":"))
    is_courtesy = is_short and (_GREETING.match(text) or _CLOSING.fullmatch(text))
    return (
        bool(is_courtesy or _QUOTING.fullmatch(text))
        or fold_aligned(line.label or "") in _FROM + _TO
    )


def _of_mail(lines: list[str], people: People) -> Parties:
    def person(text: str) -> str | None:
        name = _ADDRESS.sub("", text).strip(" .,:!-")
        return name if people.is_name(name) else None

    writer = reader = None
    written = [line[:_LONGEST_LINE] for line in lines if line]
    for line in written[:_HEADING_LINES]:
        label, _, value = line.partition(": ")
        if fold_aligned(label) in _FROM:
            writer = person(value)
        elif fold_aligned(label) in _TO:
            reader = person(value)
        elif (greeting := _GREETING.match(fold_aligned(line))) and greeting["name"]:
            is_list = people.is_name(line[greeting.start("rest") :].strip(" ,:!").split(" ")[0])
            reader = None if is_list else person(line[slice(*greeting.span("name"))])
            break
    for line, below in zip(written, [*written[1:], ""], strict=False):
        if closing := _CLOSING.fullmatch(fold_aligned(line)):
            signer = person(line[closing.start("name") :] if closing["name"] else below)
            # "Thanks, Ana" may thank the reader.
            writer = writer or (signer if signer != reader else None)
    return Parties(writer, reader)


def as_of_writing(text: str, when: Calendar) -> Calendar:
    """Counts from the past day, year and all, that the text's title or its "Date:" gives."""
    top = " \n".join(islice(filter(None, text[:2000].split("\n")), _HEADING_LINES))
    # A long title is wrapped.
    for line in re.sub(r"\b(del?|of) \n", r"\1 ", top).split(" \n"):
        for due in dates_in(line[:_LONGEST_LINE], when):
            before, has_year = (
                fold_aligned(line[: due.start]),
                re.search(r"20\d\d", line[due.start : due.end]),
            )
            is_heading = (_DATED.search(before) or not before) and not _AHEAD.search(before)
            if is_heading and has_year and due.day and due.day <= when.today and line[-1] != ".":
                return replace(when, today=due.day)
    return when
