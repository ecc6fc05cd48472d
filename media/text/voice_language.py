"""Which language to read a text in, when the choice is nearly always Spanish or English."""

import re

from contract.languages import language_code
from media.text import language_id

USUAL = ("en", "es")

# The model sees too little in a word or two, so the commonest short words count as well.
_SHORT_WORDS = {
    "en": "and bye done for hello hey hi i is it my of please sorry thanks the to we yes you",
    "es": "adiós bien claro de el en es gracias hola la listo los por que sí un una vale y ya",
}
# All three are leads in log-likelihood, over the root of the text's length in bytes.
_SHORT_WORD_LEAD = 1.5
_CLEAR_LEAD = 4
_OTHER_LANGUAGE_LEAD = 4


def likeliest(text: str) -> str:
    """Spanish or English, unless it is plainly neither."""
    scores = language_id.scores(text)
    best = max(scores, key=lambda code: scores[code])
    plainly_other = scores[best] - max(scores[code] for code in USUAL) > _OTHER_LANGUAGE_LEAD
    if plainly_other and (other := language_code(best)):
        return other
    return "es" if _spanish_lead(text, scores) > 0 else "en"


def beyond_doubt(sentence: str) -> str | None:
    """Spanish or English, or None if it could be either."""
    lead = _spanish_lead(sentence, language_id.scores(sentence))
    return "es" if lead > _CLEAR_LEAD else "en" if lead < -_CLEAR_LEAD else None


def _spanish_lead(text: str, scores: dict[str, float]) -> float:
    words = set(re.findall(r"\w+", text.lower()))
    spanish, english = (len(words & set(_SHORT_WORDS[code].split())) for code in ("es", "en"))
    return scores["es"] - scores["en"] + _SHORT_WORD_LEAD * (spanish - english)
