"""People's names in Spanish and English text, told apart from companies and other capitals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module

from media.text.folding import fold
from media.text.keywords import STOP_WORDS, words
from media.text.lines import Line
from media.text.passages import Span

TITLES = frozenset(words("sr sra srta doña dña dr dra lic ing mr mrs ms prof"))

_LOCALES = "en en_GB en_IE en_IN en_NG en_NZ es_AR es_CA es_CO es_ES es_MX de_DE fr_FR it_IT pt_BR"
_MORE_NAMES = """anil chema chen chidi concha dmitri fer imran iñaki jin kofi lalo lin ling lupe
    lupita manu mei memo ming montse nacho ngozi olu paco pepe rafa raj sanjay santi
    sofi sunil toño vikram wei xóchitl yuki zainab fede"""
_NOT_NAMES = frozenset(
    words(
        """monday tuesday wednesday thursday friday saturday sunday january february march july
        august september october november december lunes martes miércoles jueves viernes sábado
        today tomorrow yesterday hoy mañana ayer hello hi hey hola thanks gracias please okay ok
        everyone todos"""
    )
).union(*STOP_WORDS.values())
_ALSO_NAMES = frozenset({"will", "may", "don", "august"})
_ATTENDANCE = re.compile(
    r"(?:\w+ |lista de )?(?:present(?:es)?|attend(?:ees|ing|ance)|in attendance|absent"
    r"|participant[es]+|apologies|regrets|guests?|chair|facilitator|minutes(?: by)?|note ?taker"
    r"|asist(?:entes|en|ieron|encia)|ausentes?|excusad[oa]s|invitad[oa]s|preside|convocados)"
)
_FIELDS = frozenset(
    words(
        """date time place location venue subject title topic from to cc re note notes agenda update
        status summary decision decisions action actions task todo owner due deadline reminder
        fecha hora lugar asunto tema de para nota notas resumen estado decisión acuerdo acuerdos
        acción tarea pendiente responsable plazo recordatorio importante important urgent urgente"""
    )
)
_WORD = r"[A-ZÀ-ÖØ-Þ][^\W\d_]*(?:['\u2019-][A-ZÀ-ÖØ-Þ][^\W\d_]+)?"
_TITLE = rf"(?=[A-Z])(?i:{'|'.join(TITLES)}|doña|dña|don)\.? "
_NUMBERED = r"(?i:speaker|hablante|orador|participante?|locutor|interlocutor)[ _]?(?:\d+|[A-Z]\b)"
_CAPITALS = re.compile(
    rf"(?<![\w-])(?:{_NUMBERED}|(?:{_TITLE})?{_WORD}"
    rf"(?: (?!{_TITLE})(?:de |del |de la )?{_WORD}){{0,4}})(?!\w)"
    r"|(?<!\S)@[\w.]*\w"
)
_ASIDE = re.compile(r"\([^()]*\)")
_LEGAL_FORM = re.compile(
    r"(?i:,? (?:inc|ltda?|llc|llp|plc|corp|gmbh|group|bank|& \w+|e hijos)\b)|,? S\.?[AL]\b|,? Co\."
)
# What stands before a place or a thing, and not before a person.
_BEFORE_THINGS = re.compile(r"(?i)\b(?:in|at|the|into|near|en|las|un|una|desde|hacia|plan) \Z")
# "Bill the client" and "Will send it" open with a verb.
_AFTER_VERBS = re.compile(r" (?:the|an|our|your|my|it|them|up|all|this|that)\b")

# Many given names are words too, so without capitals one counts only where a name usually stands.
_BEFORE_NAMES = re.compile(r"(?:^|[^\w\s'] ?|\b(?:and|that|asked|y|que|a) )\Z")


@cache
def _given_names() -> frozenset[str]:
    lists = (import_module(f"faker.providers.person.{each}") for each in _LOCALES.split())
    names = " ".join(name for each in lists for name in each.Provider.first_names)
    return frozenset(fold(f"{names} {_MORE_NAMES}").split()) - _NOT_NAMES


def is_attendance(label: str | None) -> bool:
    return bool(label and _ATTENDANCE.fullmatch(fold(label)))


def is_field(label: str | None) -> bool:
    """Whether a label is that of a heading's field, such as "Date", and so not a speaker's."""
    return bool(label) and (is_attendance(label) or not _FIELDS.isdisjoint(words(label or "")[:1]))


class People:
    """A person is a speaker or an attendee of this text, or has a title or a known given name."""

    def __init__(self, lines: Iterable[Line] = ()) -> None:
        self._known: set[str] = set()
        self._initials: set[str] = set()
        labels: Counter[str] = Counter()
        names: list[str] = []
        is_listing = False
        for line in lines:
            if (
                is_attendance(line.label)
                or (is_listing and line.is_item and len(_ASIDE.sub("", line.text).split()) <= 8)
                or self.is_list(line.text)
            ):
                names += _CAPITALS.findall(_ASIDE.sub("", line.text))
            elif line.label and not line.is_item:
                labels[line.label] += 1
            if not line.is_item and (line.text or line.label):
                is_listing = is_attendance(line.label or line.text) and not (
                    line.label and line.text
                )
        names += [label for label, turns in labels.items() if turns > 1 and self.may_speak(label)]
        parts = [[word for word in words(name) if word not in TITLES] for name in names]
        firsts = {each[0] for each in parts if each and each[0][1:]}
        self._known = firsts - {"speaker", "hablante"} - (_NOT_NAMES - _ALSO_NAMES)
        self._initials = {"".join(word[0] for word in each).upper() for each in parts if each[1:]}

    @staticmethod
    def may_speak(label: str) -> bool:
        """Looser than `is_person`: whoever says "I will" is a person, whatever the name."""
        is_name = _CAPITALS.fullmatch(label) or label.isalpha()
        return bool(is_name) and not is_field(label) and not _LEGAL_FORM.search(label)

    def is_person(self, name: str) -> bool:
        if re.match(rf"{_NUMBERED}|{_TITLE}|@", name) or name in self._initials:
            return True
        first = fold(name).split()[0].partition("-")[0]
        is_acronym = name.isupper() and len(name) <= 3
        is_known = first in self._known or (first in _given_names() and not is_acronym)
        return is_known and not _LEGAL_FORM.search(name)

    def is_name(self, text: str) -> bool:
        """Whether it is one person's name and nothing else."""
        return bool(_CAPITALS.fullmatch(text)) and len(text.split()) <= 4 and self.is_person(text)

    def recased(self, text: str) -> str:
        """Text in capitals, as it would usually be written. Each character keeps its place."""
        if not text.isupper() or len(lower := text.lower()) != len(text):
            return text

        def cased(word: re.Match[str]) -> str:
            name, before = fold(word[0]), lower[max(0, word.start() - 8) : word.start()]
            is_given = name in _given_names() and _BEFORE_NAMES.search(before)
            is_titled = name in TITLES or not TITLES.isdisjoint(words(before)[-1:])
            return word[0].title() if name in self._known or is_given or is_titled else word[0]

        return re.sub(r"[^\W\d_]+", cased, lower)

    def is_list(self, text: str) -> bool:
        """Whether it is little else than names, as a list of attendees is, whatever its label."""
        text = _ASIDE.sub("", text)
        if (
            text.isupper()
            and max(len(part.split()) for part in re.split("[,;]| Y | AND ", text)) > 3
        ):
            return False
        names, rest = _CAPITALS.findall(text), words(_CAPITALS.sub("", text))
        is_bare = len(names) > 2 and len(rest) <= 1
        return is_bare and (self.is_person(names[0]) or is_attendance(names[0]))

    def find(self, sentence: str) -> Iterator[Span]:
        sentence = self.recased(sentence) if " " in sentence else sentence
        for found in _CAPITALS.finditer(sentence):
            start, end = found.span()
            # The first word has a capital whatever it is, as in "Ask Ana".
            if not start and " " in found[0] and not self.is_person(found[0]):
                start = found[0].index(" ") + 1
            name, last = sentence[start:end], sentence[start:end].rpartition(" ")[2]
            if name != last and fold(last) in _NOT_NAMES and not re.fullmatch(_NUMBERED, name):
                end -= len(last) + 1
            is_verb = name == "Will" or (not start and _AFTER_VERBS.match(sentence, end))
            is_thing = _BEFORE_THINGS.search(sentence, max(0, start - 8), start)
            if (is_verb and fold(name) not in self._known) or _LEGAL_FORM.match(sentence, end):
                continue
            if not is_thing and not name[0].islower() and self.is_person(sentence[start:end]):
                yield Span(start, end)
