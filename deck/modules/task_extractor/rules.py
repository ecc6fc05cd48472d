"""The tasks in Spanish and English text, with who is to do each and by when, by rule."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from contract.modules.task_extractor import Task
from deck.modules.people import NAME, without_openers
from deck.modules.task_extractor.due_dates import Calendar, dates_in, due_in
from media.text.folding import fold_spanish
from media.text.keywords import STOP_WORDS
from media.text.passages import passages, sentences

_LONGEST_SENTENCE_WORDS = 80
_MOST_JOINTS = 12

_ENGLISH_VERBS = """add approve arrange ask book bring buy call cancel check clean collect
    complete confirm contact create deliver deploy draft email file fill find finish fix follow
    forward get give handle hire invite make meet notify order organi[sz]e pay phone pick plan
    post prepare print publish read remind renew reply request return review ring run schedule
    send set share ship sign submit take talk tell test text update upload verify visit write"""
_SPANISH_STEMS = """actualiz agend apunt avis busc cancel compr confirm contact contrat entreg
    envi escrib firm imprim llam llev mand organiz pag pid prepar present recog redact renuev
    reserv revis solicit sub termin tra"""
_PRONOUN_END = "(?:me|te|se|nos)?(?:l[aeo]s?)?"
_INFINITIVE = (
    rf"(?!(?:ayer|primer|tercer|cualquier|lugar|mujer|alquiler|taller|hogar|celular|ser|estar|haber"
    rf"|par|mar|bar|poder|javier|oscar|pilar|cesar)\b)\w*[aei]r{_PRONOUN_END}\b"
)
_VERB_EN = f"(?:{'|'.join(_ENGLISH_VERBS.split())})"
_VERB_ES = f"(?:{'|'.join(_SPANISH_STEMS.split())})"

# These patterns read text in lower case, without accents.
_DUTY = re.compile(
    rf"\b(?:(?:(?:ten|tien)\w+|hay|habra|habria) que |(?:deb[eo]\w*|necesit\w+|falta|(?:me |te |le "
    rf"|nos )?toca|(?:me|te|se|nos) (?:comprometo|compromet\w+) a|qued\w+ en|acord(?:o|amos|aron)"
    rf"|acuerdate de|recuerda|recordar|no (?:te )?olvid\w+(?: de)?) (?={_INFINITIVE})"
    r"|(?:me|se|nos) (?:encarg|ocup)(?:o|a|an|amos|ara|aran|are) (?:de |(?=del ))|necesito que "
    r"|(?:queda )?pendiente:? |recuerdame (?:que )?|(?:ha(?:ve|s)(?: got)?|needs?|remember|agreed"
    r"|promised|(?:don't|do not) forget|remind (?:me|us)) to |must |should |make sure (?:to )?"
    r"|(?:is|are) (?:responsible for|in charge of) |let's |(?:is|are) due )"
)
# What is to come is a task only if a person is to do it.
_INTENT = re.compile(
    rf"\b(?:(?:voy|vas|va|vamos|van) a (?={_INFINITIVE})|(?<=\w')ll |will "
    rf"|(?:is |are |am )?going to |plans? to |to (?={_VERB_EN}\b))"
)
_FUTURE = re.compile(r"\b(?!(?:ser|estar|habr|podr)[áé])\w+r(?:á[ns]?|é|emos)\b(?<!queremos)", re.I)
_ORDER = re.compile(
    rf"\b(?!take care\W*$|talk soon)(?:{_VERB_EN}\b|{_VERB_ES}[ae](?:n|d)?{_PRONOUN_END}\b|haz\b)"
)
_PRESENT = re.compile(rf"\b(?:{_VERB_EN}s|{_VERB_ES}(?:o|[ae]n?|[aei]mos))\b")
_REQUEST = re.compile(
    rf"\b(?:(?:can|could|would|will) you |p(?:uede|odria)[sn]? (?={_INFINITIVE}))"
)
_FIRST_PERSON = re.compile(r"\b(?:i|yo|me (?:encargo|ocupo|toca|comprometo)|tengo|debo|voy)\b")
_NOT_TO_DO = re.compile(
    r"(?:not|never|no longer|probably not|have (?:been|\w+ed|sent)|to\b"
    r"|be(?! \w+(?:ed|nt|ne|id|dy)\b)|ser|estar|haber|llover|rain|rise|fall|grow|remain|cost"
    r"|happen|take place)\b"
)
_DECLINED = re.compile(r"(?:\b(?:no|not|never|nunca|nadie|nobody|tampoco)|n't) (?:\w\w )?$")
_FILLER = re.compile(
    r"\b(?:please|por favor|also|then|and|so|ok|okay|hi|hola|y|pero|but|ademas|tambien|luego"
    r"|despues|bueno|vale|oye|by|on|before|para|antes del?|el|(?:por|de) la (?:manana|tarde|noche)"
    r"|morning|afternoon|que|that|te|les?|l[oa]s?|se|me|nos)\b|[\W\d]"
)
_PRONOUN = re.compile(r"\b(?:i(?:'m)?|we(?:'re)?|you|he|she|they|yo|tu|ella|nosotros|usted)\W*$")

_TEAM = r"(?i:(?:el equipo|el departamento) de \w+|the \w+ team)"
_PEOPLE = rf"@[\w.]*\w|{_TEAM}|{NAME}(?:(?:, | y | e | and | & ){NAME}){{0,3}}"
_SUBJECT = re.compile(
    rf"(?<![\w@])({_PEOPLE})(?:,|'| (?:also|también|te|me|nos|les?|l[oa]s?))?\W*$"
)
_SPEAKER = re.compile(rf"({_PEOPLE}|TODO|To[ -]?do|Action items?)(?::| [-\u2013—]) ")
_ASSIGNEE = re.compile(
    rf"(?i:responsable:?|owner:|assigned to|asignad[oa] a) ({_PEOPLE})|\(({NAME})\)"
)
_ASKED = re.compile(rf"\b(?:asked|told|need|ped[ií]\w*|pidió|dije) (?:a )?({NAME}) (?:to|que) ")
_NEEDED = re.compile(rf"\b[Nn]ecesit\w+ que ({NAME}) ")
_BULLET = re.compile(
    r"(?:[-*•\u2013]|\d\d?[.)])\s*(?:\[(?P<box>[ xX])\]\s*)?|\[(?P<bare>[ xX])\]\s*"
)
_HEADING = re.compile(
    r"\W*(?:tareas?(?: pendientes)?|pendientes?|acciones|proximos pasos|por hacer|to[ -]?dos?"
    r"|tasks?|action(?: items?|s)?|next steps)\W*"
)
_JOINT = re.compile(r"[,;] (?:(?:y|and|pero|but) )?| (?:y|and|pero|but) ")


@dataclass(frozen=True)
class _Reading:
    """A clause that sets a task."""

    kind: Literal["statement", "order"]
    owner: str | None
    action: int
    """Where the words of the task start."""
    opens: bool
    """Nothing but its owner and date come before that."""


def statements(text: str) -> list[str]:
    """The sentences. Speech may come with no punctuation at all, so a long one is cut."""
    said = (span.of(text) for span in sentences(text))
    return [span.of(each) for each in said for span in passages(each, _LONGEST_SENTENCE_WORDS)]


def find_tasks(text: str, when: Calendar) -> list[Task]:
    tasks: list[Task] = []
    under_heading = False
    for line in filter(None, map(str.strip, text.splitlines())):
        if _HEADING.fullmatch(fold_spanish(line[:100])):
            under_heading = True
            continue
        bullet = _BULLET.match(line)
        box = bullet and (bullet["box"] or bullet["bare"])
        under_heading = under_heading and bool(bullet)
        line = line[bullet.end() :] if bullet else line
        is_listed, speaker = under_heading or box == " ", None
        if label := _SPEAKER.match(line[:100]):
            is_heading = bool(_HEADING.fullmatch(fold_spanish(label[1])))
            speaker = None if is_heading else _owner(_without_dates(label[1], when))
            if is_heading or speaker:
                line, is_listed = line[label.end() :], is_listed or is_heading
        for index, sentence in enumerate([] if box in ("x", "X") else statements(line)):
            tasks += _in_sentence(sentence, speaker, is_listed and index == 0, when)
    return distinct(tasks)


def distinct(tasks: list[Task]) -> list[Task]:
    return list(
        {(fold_spanish(each.task), each.owner, each.due_date): each for each in tasks}.values()
    )


def task_of(action: str, owner: str | None, dated: str, source: str, when: Calendar) -> Task:
    """`dated` is the text in which to look for its date."""
    due = due_in(dated, when)
    return Task(
        task=action.strip(" .,;!?¿¡"),
        owner=owner,
        due_date=due.day if due else None,
        due_text=dated[due.start : due.end] if due else None,
        source=source,
    )


def _in_sentence(
    sentence: str, speaker: str | None, is_listed: bool, when: Calendar
) -> Iterator[Task]:
    owner = None
    for clause in _clauses(sentence, when):
        listed = _Reading("order", None, 0, opens=True) if is_listed else None
        if not (reading := _read(clause, when) or listed):
            continue
        is_own = _FIRST_PERSON.search(fold_spanish(clause)[: reading.action or 20]) or re.search(
            r"\wré\b", clause
        )
        implied = speaker if is_own else (owner or speaker) if reading.kind == "order" else None
        assigned = _ASSIGNEE.search(clause) if is_listed or ":" in clause else None
        owner = reading.owner or (assigned and _owner(assigned[1] or assigned[2])) or implied
        yield task_of(
            clause[reading.action if reading.opens else 0 :], owner, clause, sentence, when
        )


def _clauses(sentence: str, when: Calendar) -> Iterator[str]:
    """A further task starts where it has an owner, a verb of duty or a date of its own."""
    start = 0
    for joint in islice(_JOINT.finditer(sentence), _MOST_JOINTS):
        before, after = sentence[start : joint.start()], sentence[joint.end() :]
        if not ((first := _read(before, when)) or joint[0] == "; "):
            continue
        if (second := _read(after, when)) and second.opens:
            both_dated = first and due_in(before, when) and due_in(after, when)
            if second.kind == "statement" or second.owner or both_dated or joint[0] == "; ":
                yield before
                start = joint.end()
    yield sentence[start:]


def _without_dates(text: str, when: Calendar) -> str:
    for due in dates_in(text, when):
        text = text[: due.start] + "·" * (due.end - due.start) + text[due.end :]
    return text


def _read(clause: str, when: Calendar) -> _Reading | None:
    text = _without_dates(clause, when)
    folded = fold_spanish(text)
    if request := _REQUEST.search(folded):
        reading = _after(text, request.start(), request.end())
        return replace(reading, kind="order") if reading.opens else None
    if clause.endswith("?"):
        return None
    if asked := _ASKED.search(text) or _NEEDED.search(text):
        return _Reading("statement", _owner(asked[1]), asked.end(), opens=True)
    cues = [_DUTY.search(folded), _INTENT.search(folded), _FUTURE.search(text)]
    present = _PRESENT.search(folded) if "·" in text else None
    if order := _order(text, folded, min((cue.start() for cue in cues if cue), default=len(text))):
        return order
    for cue in sorted(filter(None, [*cues, present]), key=lambda cue: cue.start()):
        if _DECLINED.search(folded[: cue.start()]) or _NOT_TO_DO.match(folded, cue.end()):
            return None
        is_verb = cue.re in (_FUTURE, _PRESENT)
        reading = _after(text, cue.start(), cue.start() if is_verb else cue.end())
        speaks = re.fullmatch(r"voy a |\w+(?:re|mos|o)(?: a )?", fold_spanish(cue[0]))
        by_person = reading.owner or _PRONOUN.search(folded[: cue.start()])
        if cue.re is _DUTY or by_person or (speaks and reading.opens):
            return reading
    return None


def _order(text: str, folded: str, before: int) -> _Reading | None:
    """An imperative or an infinitive that opens the clause, perhaps after "Ana,"."""
    english = any(word in STOP_WORDS["en"] - STOP_WORDS["es"] for word in folded.split())
    infinitive = None if english else re.search(rf"\b{_INFINITIVE}", folded)
    for verb in filter(None, [_ORDER.search(folded), infinitive]):
        reading = _after(text, verb.start(), verb.start())
        lead, rest = text[: verb.start()], folded[verb.end() :]
        is_noun = re.match(r":|\W*$| (?:de|del|is|was|of|has|es|fue) ", rest) and "·" not in rest
        is_subject = before <= verb.end() + 1 or _PRESENT.match(rest, 1)
        is_addressed = (
            "," in lead or "@" in lead or not (reading.owner or _PRONOUN.search(fold_spanish(lead)))
        )
        if reading.opens and is_addressed and not (is_noun or is_subject):
            return replace(reading, kind="order")
    return None


def _after(text: str, cue: int, action: int) -> _Reading:
    lead = re.sub(r"(?i)\b(?:please|por favor)\b", "", text[:cue])
    subject = _SUBJECT.search(lead)
    owner = _owner(subject[1]) if subject else None
    # After a preposition or an article, a name is no subject: "el informe de Ana debe salir hoy".
    rest = fold_spanish(lead[: lead.rfind(owner)] if owner else lead)
    if owner and re.search(r"\b(?:de|del|a|con|en|para|of|to|for|with|in|from|at|the) $", rest):
        owner, rest = None, fold_spanish(lead)
    opens = not _FILLER.sub("", _PRONOUN.sub("", rest))
    return _Reading("statement", owner, action, opens)


def _owner(written: str) -> str | None:
    if re.fullmatch(_TEAM, written):
        return written
    return without_openers(written.removeprefix("@"))
