"""A clause's grammar as features: its small words, its endings, and where its names and dates are.

Both languages mark tense, mood and person in those, whatever the clause is about.
"""

import re
from collections.abc import Iterator

from deck.modules.people import People
from deck.modules.task_extractor.due_dates import without_dates
from media.text.folding import fold
from media.text.keywords import STOP_WORDS

DATE, NAME = "DATE", "NAME"
DATE_MARK, _NAME_MARK = "\ue000", "\ue001"

_AUXILIARIES = """must shall may might need needs going gonna got let please won ought still never
    already maybe probably someone somebody everyone nobody agreed asked said sure voy vas va vamos
    van iba debo debe deben debemos debera deberia deberiamos puedo puede puedes pueden podemos
    podrias podriamos tienes tenia habra habria sera estara estare necesito necesitamos falta toca
    queda favor os antes ayer siempre nunca alguien nadie quizas"""
_SMALL_WORDS = frozenset(_AUXILIARIES.split()).union(*STOP_WORDS.values())
_PRONOUNS = "(?:me|te|se|nos)?(?:l[aeo]s?)?"
_ENDINGS = {
    "future I": "[aeid]ré",
    "future": "[aeid]rán?|[aeid]rás",
    "future we": "[aid]remos",
    "conditional": "[aeid]r[ií]a(?:n|s|mos)?",
    "past I": "[éí]",
    "past": "ó|[ae]ron|[ai]ste",
    "imperfect": "aba(?:n|s)?|ía(?:n|s)?",
    "participle": "[ai]d[oa]s?",
    "gerund": f"[aeáé]ndo{_PRONOUNS}",
    "noun": "[cst]i[oó]n(?:e?s)?|ment(?:os?|s)?|dad|ity",
    "infinitive": f"[aeiáéí]r{_PRONOUNS}",
    "order with pronoun": "[ae]n?(?:me|nos|l[aeo]s?|(?:me|se|te)l[ao]s?)",
    "we": "[aei]mos",
    **{f"-{ending}": ending for ending in "ed ing ly as es an en s o a e".split()},  # noqa: SIM905
}
_CLASS_NAMES = [f"<{name}>" for name in _ENDINGS]
_CLASS = re.compile("|".join(rf"(.*\w(?:{each}))" for each in _ENDINGS.values()))
_TOKEN = re.compile(rf"{DATE_MARK}+|{_NAME_MARK}+|[^\W_]+|[?,]")
_OPENERS = re.compile(
    r"""(?:(?:
        (?:ok(?:ay)?|so|u[hm]+|e[hm]+|erm|ah|oh|hm+|and|but|also|then|yeah|anyway|alright|actually
            |y|pero|bueno|pues|entonces|adem[aá]s|tambi[eé]n|o\ sea|as[ií]\ que)[,.…]*\ (?=\S)
        |(?:well|right|all\ right|good|great|perfect|cool|fine|sure|yes|yep|now|thanks|hey|hi|look
            |listen|like|i\ mean|you\ know|by\ the\ way|finally|first|second|no\ problem|of\ course
            |s[ií]|vale|dale|claro|listo|bien|perfecto|genial|gracias|oye|oiga|che|mir[aá]|este|va
            |[oó]rale|sale|uy|ay|a\ ver|venga|hola|de\ acuerdo|por\ cierto|por\ [uú]ltimo
            |finalmente|una\ cosa),\ (?=\S)
    ))*""",
    re.IGNORECASE | re.VERBOSE,
)


def without_openers(clause: str) -> str:
    """Speech opens a clause with words that say nothing of it, as in "Okay, so, um, I'll call"."""
    return _OPENERS.sub("", clause, count=1) or clause


def tokens(clause: str, people: People) -> list[str]:
    text = without_dates(clause, DATE_MARK)
    for start, end in list(people.find(text)):
        text = text[:start] + _NAME_MARK * (end - start) + text[end:]
    marks = {DATE_MARK: DATE, _NAME_MARK: NAME}
    said = (marks.get(each[0], each.lower()) for each in _TOKEN.findall(text))
    return ["will" if each == "ll" else each for each in said]


def word_class(token: str) -> str:
    """A small word is a class of its own. Any other goes by its ending."""
    if token in (DATE, NAME, "?", ","):
        return token
    if token.isdigit():
        return "NUMBER"
    if (folded := fold(token)) in _SMALL_WORDS:
        return folded
    found = _CLASS.fullmatch(token)
    return _CLASS_NAMES[found.lastindex - 1] if found and found.lastindex else "<word>"


def features(said: list[str]) -> set[str]:
    written = [token if token in (DATE, NAME) else fold(token) for token in said]
    classes = [word_class(token) for token in said]
    return {
        *_runs("words", written, 2),
        *_runs("classes", classes, 3),
        *(f"root {word[:5]}" for word in written),
        *(f"opening {word}" for word in [*written[:3], *classes[:3]]),
        f"length {len(said).bit_length()}",
    }


def _runs(kind: str, items: list[str], longest: int) -> Iterator[str]:
    padded = ["^", *items, "$"]
    for size in range(1, longest + 1):
        for start in range(len(padded) - size + 1):
            yield " ".join([kind, *padded[start : start + size]])
