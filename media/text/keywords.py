"""The words that matter in Spanish and English text: no case, accents, endings or filler."""

import re
from collections.abc import Collection, Iterable
from typing import Literal

from Stemmer import Stemmer

from media.text.folding import fold
from media.text.spacing import UNSPACED

Language = Literal["es", "en"]

_STOP_WORDS: dict[Language, str] = {
    "es": """a al algo algun alguna algunas algunos ante aqui asi aun cada como con contra cual
        cuales cuando cuanta cuantas cuanto cuantos de del desde donde durante e el ella ellas ellos
        en entre era eran eres es esa esas ese eso esos esta estaba estamos estan estar estas este
        esto estos estoy fue fueron ha habia han hasta hay he hemos la las le les lo los mas me mi
        mis mucho muy nada ni no nos nosotros nuestra nuestro o otra otro para pero por porque que
        quien quienes se sea ser si sido sin sobre somos son soy su sus tambien tan te tenemos tengo
        tiene tienen toda todas todo todos tu tus un una unas uno unos usted y ya yo""",
    "en": """a about after all also am an and any are as at be because been before being but by can
        could d did didn do does doesn doing don for from had has have having he her here hers him
        his how i if in into is isn it its just ll m many me more much my no not of on or our out re
        s she should so some such t than that the their them then there these they this those to
        too up us ve very was wasn we were what when where which while who whom whose why will with
        would you your yours""",
}
STOP_WORDS = {language: frozenset(words.split()) for language, words in _STOP_WORDS.items()}

_WORD = re.compile(rf"(?=\w)[{UNSPACED}]|[^\W_{UNSPACED}]{{1,40}}")
_INSIDE_A_WORD = re.compile(rf"(?<=[^\W_{UNSPACED}])(?=[^\W_{UNSPACED}])")


def words(text: str) -> list[str]:
    return written_words(fold(text))


def written_words(text: str) -> list[str]:
    """With their case and accents."""
    return _WORD.findall(text)


def occurrences(wanted: Collection[str], text: str) -> list[re.Match[str]]:
    """Where the text has any of those `written_words`."""
    if not wanted:
        return []
    any_of = re.compile("|".join(sorted(wanted, key=len, reverse=True)))
    return [
        found
        for found in any_of.finditer(text)
        if not (
            _INSIDE_A_WORD.match(text, found.start()) or _INSIDE_A_WORD.match(text, found.end())
        )
    ]


def languages(text: str) -> list[Language]:
    """The language whose filler words the text has most of, or both if that is a tie."""
    found = words(text)
    counts = {name: sum(word in stop for word in found) for name, stop in STOP_WORDS.items()}
    return [name for name, count in counts.items() if count == max(counts.values())]


def keywords(text: str, spoken: list[Language]) -> list[str]:
    """The text's words, less those that are filler whichever of `spoken` it is in."""
    return [word for word in words(text) if not all(word in STOP_WORDS[each] for each in spoken)]


def stems(found: list[str], spoken: Iterable[Language] = STOP_WORDS) -> list[frozenset[str]]:
    """For each word, its stem in each of those languages."""
    # A stemmer may not be shared between threads, and costs little to make.
    stemmed = [Stemmer(language, 0).stemWords(found) for language in spoken]
    return [frozenset(each) for each in zip(*stemmed, strict=True)]
