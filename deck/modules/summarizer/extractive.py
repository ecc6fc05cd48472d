"""Summaries without a language model: the sentences that cover most of what a text is about."""

import math
from collections import Counter

from media.text.keywords import keywords, languages, stems
from media.text.passages import passages, sentences

_LONGEST_SENTENCE_WORDS = 60


def key_sentences(text: str, most: int = 3) -> list[str]:
    """Up to `most` of the text's own sentences, in its order. None repeats another."""
    spoken = languages(text)
    said = [span.of(text) for span in sentences(text)]
    # Speech may come with no punctuation at all.
    said = [span.of(each) for each in said for span in passages(each, _LONGEST_SENTENCE_WORDS)]
    terms = [set().union(*stems(keywords(each, spoken), spoken[:1])) for each in said]
    mentions = Counter(term for each in terms for term in each)
    worth = {term: 1 + math.log(count) for term, count in mentions.items()}

    def gain(index: int) -> float:
        return math.fsum(worth[term] for term in terms[index]) / math.sqrt(len(terms[index]) + 4)

    chosen: list[int] = []
    while len(chosen) < min(most, len(said)):
        best = max(range(len(said)), key=gain)
        if chosen and not gain(best):
            break
        chosen.append(best)
        worth |= dict.fromkeys(terms[best], 0)
    return [said[index] for index in sorted(chosen)]


def topics(text: str, most: int = 5) -> list[str]:
    """The words that recur most, as first written. Among equals, the longer says more."""
    spoken = languages(text)
    written = [word.strip("\"'.,;:!?¿¡()[]«»“”…-") for word in text.split()]
    mentions: Counter[frozenset[str]] = Counter()
    spelling: dict[frozenset[str], str] = {}
    for word, count in Counter(written).items():
        if 3 < len(word) <= 40 and (found := keywords(word, spoken)) and found[0].isalpha():
            if "'" in word or "\u2019" in word:
                continue
            stem = frozenset().union(*stems(found, spoken[:1]))
            mentions[stem] += count
            spelling.setdefault(stem, word.lower())
    ranked = sorted(mentions, key=lambda stem: (-mentions[stem], -len(spelling[stem])))
    return [spelling[stem] for stem in ranked[:most]]
