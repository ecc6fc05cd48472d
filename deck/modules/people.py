"""Finding people's names in Spanish and English text, by rule."""

import re

from media.text.folding import fold, fold_spanish
from media.text.keywords import STOP_WORDS, words

_WORD = r"[A-ZÀ-ÖØ-Þ][^\W\d_]+(?:['-](?!ll\b)[^\W\d_]+)?"
NAME = rf"(?:(?:Dra?|Sra?|Mrs?|Ms)\.? )?{_WORD}(?: (?:de |del |de la )?{_WORD}){{0,3}}"
"""A loose pattern, for a place where the grammar already calls for a person, as in "ask X to"."""

# Anywhere else the pattern is strict, so that acronyms and hyphenated terms are not taken.
_PLAIN_WORD = r"[A-ZÁÉÍÓÚÑ][a-záéíóúüñ]+"
_PLAIN_NAME = re.compile(rf"(?<![\w-]){_PLAIN_WORD}(?: (?:de |del )?{_PLAIN_WORD}){{0,3}}(?![\w-])")
# What stands before a place or a thing, and not before a person.
_BEFORE_THINGS = frozenset(
    words("in at on the into near en el la los las un una desde hacia al del plan módulo module")
)
_NOT_NAMES = frozenset(
    words(
        """monday tuesday wednesday thursday friday saturday sunday january february march june july
        august september october november december lunes martes miércoles jueves viernes sábado
        domingo today tomorrow yesterday hoy mañana ayer hello hi hey hola thanks gracias sherpa
        english spanish mr mrs ms dr dra sr sra lic ing premium everyone someone nobody nadie"""
    )
).union(*STOP_WORDS.values())
# At the start of a sentence every word has a capital, so there a name needs one of these after it.
_AFTER_PEOPLE = re.compile(
    r":| (?:said|says|told|asked|wants|needs|likes|prefers|lives|works|called|will|and I|dijo|dice"
    r"|pidió|quiere|necesita|prefiere|vive|trabaja|llamó|va a|y yo)\b"
)
_IMPERATIVES = ("call", "email", "ask", "tell", "meet", "met", "remind", "visit", "send")
_SENTENCE_OPENERS = frozenset(
    """please hola hi hello ok okay vale bueno oye luego despues ademas then next finally first nota
    note notes subject asunto importante urgente important urgent reminder recordatorio someone
    everyone alguien ahora now entonces maybe yes quizas acta fecha date re fwd""".split()  # noqa: SIM905
).union(*STOP_WORDS.values())


def people_in(sentence: str) -> list[str]:
    """Every name in a sentence that is likely to be a person's."""
    found = []
    for match in _PLAIN_NAME.finditer(sentence):
        lead = sentence[max(0, match.start() - 30) : match.start()]
        before, parts = words(lead), match[0].split()
        opens = not before or lead.endswith(": ")
        while parts and fold(parts[0]) in _NOT_NAMES:
            before, opens = words(parts.pop(0)), False
        if opens and not _AFTER_PEOPLE.match(sentence, match.end()):
            parts = parts[1:] if len(parts) != 2 or fold(parts[0]) in _IMPERATIVES else parts
        if parts and not _BEFORE_THINGS.intersection(before[-1:]):
            found.append(" ".join(parts))
    return found


def without_openers(name: str) -> str | None:
    """Trim a match of NAME: drop words that have a capital only because they open the sentence.

    "·" is what the task rules put in place of a date.
    """
    parts = name.split()
    while parts and (
        fold_spanish(parts[0]).strip(",·") in {"", *_SENTENCE_OPENERS} or "·" in parts[0]
    ):
        del parts[0]
    return " ".join(parts) or None
