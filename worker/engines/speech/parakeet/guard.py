"""Whether Parakeet's reading of a stretch can stand.

Parakeet fails quietly. In noise, and where the language changes, it skips whole sentences. It takes
no language, so it writes a language that it lacks as one that it has, and slips into English.
"""

import math
import re
from enum import Enum, auto

from contract.loops import has_loop
from worker.engines.speech.draft import Draft
from worker.engines.speech.parakeet.stretches import LANGUAGES, Stretch

# A token's mean probability. What Parakeet hears well, it gives nearly all of its probability.
_UNSURE = math.log(0.8)
_CONFIDENT = math.log(0.9)
# To translate or to respell, it must choose among words, which leaves it less sure than this.
_CERTAIN = math.log(0.96)
_FLAWLESS = math.log(0.995)
# One rare word would make a short remark look unsure, so it is counted with some sure tokens.
_SPARE_TOKENS = 4
# For each second of speech. Ordinary speech has four to nine.
_LEAST_TOKENS_PER_S = 2
# Common in English, and words in none of Parakeet's other languages.
_ENGLISH = re.compile(r"\b(?:the|that|this|with|you|they|what|which|because|would|there|it's)\b")
_SPANISH_STRAYS = re.compile(r"\b(?:and|of|in|is|was|to|for|but|it|we)\b")
_USUAL = ("es", "en")
_LEAST_TELLING_WORDS = 3


class Verdict(Enum):
    KEEP = auto()
    CHECK_LANGUAGE = auto()
    """Keep it if Whisper hears the language that it is written in."""
    REJECT = auto()


def judge(stretch: Stretch, draft: Draft) -> Verdict:
    speech_s = draft.activity.speech_seconds(stretch.span)
    if not stretch.words or len(stretch.logprobs) < _LEAST_TOKENS_PER_S * (speech_s - 1):
        return Verdict.REJECT
    is_unsure = sum(stretch.logprobs) < _UNSURE * (len(stretch.logprobs) + _SPARE_TOKENS)
    if is_unsure or has_loop(stretch.text):
        return Verdict.REJECT
    language = language_of(stretch, draft)
    if language and language != "en" and _has_english(stretch.text, language):
        return Verdict.REJECT
    if given := draft.options.language:
        return Verdict.KEEP if given in stretch.languages else Verdict.REJECT
    if language is None:
        return Verdict.CHECK_LANGUAGE
    others = draft.languages.established - {language}
    is_suspect = bool(others - LANGUAGES or (others and language == "en"))
    is_usual = language in _USUAL and stretch.languages[0] in LANGUAGES
    least = _CONFIDENT if is_usual and not is_suspect else _CERTAIN
    return Verdict.KEEP if stretch.logprob >= least else Verdict.CHECK_LANGUAGE


def language_of(stretch: Stretch, draft: Draft) -> str | None:
    """Of those that the text allows: one already heard, the only one, or Spanish or English."""
    allowed = stretch.languages
    known = [draft.options.language, *draft.languages.ranked()]
    heard = [code for code in allowed if code in known]
    usual = [code for code in allowed if code in _USUAL]
    is_telling = len(stretch.words) >= _LEAST_TELLING_WORDS
    if heard:
        language = draft.options.language or heard[0]
    elif is_telling and len(usual) == 1:
        language = usual[0]
    elif is_telling and len(allowed) == 1:
        language = allowed[0]
    else:
        return None
    return language if language in LANGUAGES else None


def is_flawless(stretch: Stretch) -> bool:
    return bool(stretch.words) and stretch.logprob >= _FLAWLESS


def may_change_language(stretches: list[Stretch], draft: Draft) -> bool:
    """Whether a window shows two languages, or any doubt in a recording that has two.

    Beside another language Parakeet misspells words, and skips or translates brief remarks.
    """
    written = {language_of(each, draft) for each in stretches if each.words} - {None}
    is_in_doubt = any(judge(each, draft) is not Verdict.KEEP for each in stretches)
    return len(written) > 1 or (draft.languages.are_mixed and is_in_doubt)


def suggest_language(stretch: Stretch, draft: Draft) -> None:
    """Before Whisper hears it: Spanish or English, if its spelling allows."""
    if stretch.words and (usual := [code for code in stretch.languages if code in _USUAL]):
        draft.languages.suggest(usual[0], draft.activity.speech_seconds(stretch.span))


def _has_english(text: str, language: str) -> bool:
    """Small English words, in lower case, since a title may well have them."""
    return bool(_ENGLISH.search(text) or (language == "es" and _SPANISH_STRAYS.search(text)))
