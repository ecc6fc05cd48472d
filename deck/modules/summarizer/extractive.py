"""Summaries without a language model: the sentences that cover most of what a text is about."""

import math
from collections import Counter
from collections.abc import Iterator

from deck.modules.people import People, is_attendance, is_field
from deck.modules.task_extractor.acts import Act, act_odds
from deck.modules.task_extractor.grammar import DATE, features, tokens, without_openers
from media.text.keywords import keywords, languages, stems
from media.text.lines import Line, lines, statements
from media.text.spacing import join_text

_ENDS = tuple(".!?…\u3002\uff01\uff1f")
_LONGEST_HEADING_WORDS = 7


def key_sentences(text: str, most: int = 3) -> list[str]:
    """Up to `most` of the text's own sentences, in its order, each with its speaker if it has one.

    None repeats another. Headings and lists of names count only in a text that has nothing else.
    """
    spoken, written = languages(text), lines(text)
    people = People(written)
    found = _sentences([line for line in written if not _is_heading(line, people)]) or _sentences(
        written
    )
    said = [f"{label}: {sentence}" if label else sentence for label, sentence in found]
    terms = [set().union(*stems(keywords(each, spoken), spoken[:1])) for _, each in found]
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
    return [
        " ".join(
            [
                said[index],
                *(said[at] for at in _corrections(found, index, people) if at not in chosen),
            ]
        )
        for index in sorted(chosen)
    ]


def mail_sentences(body: str, attached: str, most: int) -> list[str]:
    """The sender's own words get half of the room or more. A form's lines get none."""
    own = key_sentences(body, most)
    prose = "\n".join(line for line in attached.split("\n") if _is_prose(line))
    others = key_sentences(prose, max(most // 2, most - len(own)))
    return [*key_sentences(body, most - len(others)), *others]


def _is_prose(line: str) -> bool:
    in_lower_case = sum(word.islower() for word in line.split())
    return line.endswith(_ENDS) and "\t" not in line and 2 * in_lower_case > len(line.split())


def _corrections(found: list[tuple[str | None, str]], index: int, people: People) -> Iterator[int]:
    """The places of the next sentences that move this one's date: "Make that Friday"."""
    if DATE in tokens(found[index][1], people):
        for at, (_, sentence) in enumerate(found[index + 1 : index + 4], index + 1):
            said = tokens(without_openers(sentence), people)
            if DATE in said:
                if act_odds(features(said))[Act.NEW_DATE] < 0.5:
                    return
                yield at


def as_paragraph(sentences: list[str]) -> str:
    """A line that has no full stop keeps its line end, so that it does not run into the next."""
    rows: list[list[str]] = [[]]
    for sentence in sentences:
        rows[-1].append(sentence)
        if not sentence.rstrip("\"'»”)]").endswith(_ENDS):
            rows.append([])
    return "\n".join(join_text(row) for row in rows if row)


def _sentences(written: list[Line]) -> list[tuple[str | None, str]]:
    return [(line.label, each) for line in written for each in statements(line.text)]


def _is_heading(line: Line, people: People) -> bool:
    """A title, a field such as "Date: 4 March", or names, with or without "Present:"."""
    found = [word for word in line.text.split() if len(word) > 3]
    is_short = len(line.text.split()) <= _LONGEST_HEADING_WORDS
    is_open = not line.text.endswith(_ENDS)
    if line.is_title or is_attendance(line.label) or people.is_list(line.text):
        return True
    if line.label:
        return is_field(line.label) and is_short and (is_open or len(found) < 3)
    return is_open and (len(found) < 3 if line.is_item else is_short)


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
