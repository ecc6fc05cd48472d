"""Giving a transcript's segments their speakers, and splitting them where the speaker changes."""

import re
import string
from itertools import groupby, zip_longest

import numpy as np
from numpy.typing import NDArray

from contract.modules.asr_engine import Segment, Span, SpeakerTurn, Word

# What a change of speaker must gain, in seconds of speech given to the right person. Word times
# are a little off, so a change inside a phrase needs more evidence than one between two.
_CHANGE_S, _CHANGE_AT_BREAK_S = 0.35, 0.05
_PAUSE_S = 0.3
_PAUSE_IN_TURN_S = 0.5
_MOST_WIDENING_S = 0.5
# An echo or a noise passes for a second voice only briefly.
_LEAST_INTERRUPTION_S = 1
_SHORTEST_WORD_S = 0.08
_SENTENCE_END = re.compile(r"[.?!\u2026\u3002\uff01\uff1f]\W*$")
_OPENING_MARKS = re.compile(r"(?<!\S)[^\w\s]+$")


def assigned(
    spans: list[Span], likeness: NDArray[np.float32], most: int | None = None
) -> list[SpeakerTurn]:
    """Each span goes to the speaker whom it is most like, unless they are already speaking.

    Someone who only ever talks over others has no clear voiceprint, and so no column. If every
    known speaker is speaking, they become one more, as far as `most` allows. Speakers are numbers,
    until `lettered` names them.
    """
    known = likeness.shape[1]
    turns: list[SpeakerTurn] = []
    for row in np.argsort(-likeness.max(axis=1), kind="stable"):
        span = spans[row]
        busy = {
            turn.speaker
            for turn in turns
            if min(turn.end, span.end) - max(turn.start, span.start) > (span.end - span.start) / 2
        }
        ranked = [str(column) for column in np.argsort(-likeness[row])]
        if known != most and span.end - span.start >= _LEAST_INTERRUPTION_S:
            ranked.append(str(known))
        speaker = next((each for each in ranked if each not in busy), ranked[0])
        turns.append(SpeakerTurn(start=span.start, end=span.end, speaker=speaker))
    return turns


def labelled(segments: list[Segment], turns: list[SpeakerTurn]) -> list[Segment]:
    """`turns` must not be empty."""
    speakers, columns = np.unique([turn.speaker for turn in turns], return_inverse=True)
    starts, ends = np.array([(turn.start, turn.end) for turn in turns]).T

    def evidence(span: Span) -> NDArray[np.float64]:
        """For each speaker, the seconds of the span that they speak in."""
        end = max(span.end, span.start + _SHORTEST_WORD_S)
        shared = np.minimum(ends, end) - np.maximum(starts, span.start)
        seconds = np.bincount(columns, shared.clip(0), len(speakers)).astype(float)
        # If nobody does, the nearest turn decides.
        seconds[columns[shared.argmax()]] += 0.001
        return seconds

    split = []
    for segment in segments:
        words = segment.words or []
        offsets = _offsets(segment.text, words)
        spans: list[Span] = [*words] or [segment]
        path = _best_path([evidence(each) for each in spans], _change_costs(segment, offsets))
        split += _split(segment, offsets, [str(speakers[each]) for each in path])
    return _widened(split, turns)


def lettered(
    segments: list[Segment], turns: list[SpeakerTurn]
) -> tuple[list[Segment], list[SpeakerTurn]]:
    """Names speakers A, B and so on as they first appear, and joins turns across short pauses."""
    turns = sorted(turns, key=lambda turn: turn.start)
    numbers = [each.speaker for each in segments] + [each.speaker for each in turns]
    names = {number: _name(i) for i, number in enumerate(dict.fromkeys(filter(None, numbers)))}
    joined: list[SpeakerTurn] = []
    latest: dict[str, SpeakerTurn] = {}
    for turn in turns:
        name, start, end = names[turn.speaker], round(turn.start, 3), round(turn.end, 3)
        if name in latest and start - latest[name].end <= _PAUSE_IN_TURN_S:
            latest[name].end = max(latest[name].end, end)
        else:
            latest[name] = SpeakerTurn(start=start, end=end, speaker=name)
            joined.append(latest[name])
    named = [
        each.model_copy(update={"speaker": names.get(each.speaker or "")}) for each in segments
    ]
    return named, joined


def _name(index: int) -> str:
    laps, letter = divmod(index, len(string.ascii_uppercase))
    return f"{string.ascii_uppercase[letter]}{laps or ''}"


def _offsets(text: str, words: list[Word]) -> list[int | None]:
    """Where each word begins in the text. Some providers leave punctuation out of their words."""
    offsets: list[int | None] = []
    end = 0
    for word in words:
        start = text.find(word.word, end) if word.word else -1
        if start < 0:
            offsets.append(None)
            continue
        opening = _OPENING_MARKS.search(text, end, start)
        offsets.append(opening.start() if opening else start)
        end = start + len(word.word)
    return offsets


def _change_costs(segment: Segment, offsets: list[int | None]) -> list[float]:
    """Of a change of speaker before each word but the first."""
    words, costs = segment.words or [], []
    for before, word, offset in zip(words, words[1:], offsets[1:], strict=False):
        if not offset or not segment.start < word.start < segment.end:
            costs.append(np.inf)
        elif word.start - before.end > _PAUSE_S or _SENTENCE_END.search(segment.text, 0, offset):
            costs.append(_CHANGE_AT_BREAK_S)
        else:
            costs.append(_CHANGE_S)
    return costs


def _best_path(evidence: list[NDArray[np.float64]], change_costs: list[float]) -> list[int]:
    """Viterbi's algorithm."""
    scores, sources = evidence[0], []
    for seconds, cost in zip(evidence[1:], change_costs, strict=True):
        changed = scores.max() - cost
        sources.append(np.where(scores >= changed, np.arange(len(scores)), scores.argmax()))
        scores = np.maximum(scores, changed) + seconds
    path = [int(scores.argmax())]
    for source in reversed(sources):
        path.append(int(source[path[-1]]))
    return path[::-1]


def _split(segment: Segment, offsets: list[int | None], speakers: list[str]) -> list[Segment]:
    if len(set(speakers)) == 1:
        return [segment.model_copy(update={"speaker": speakers[0]})]
    words, parts, first = segment.words or [], [], 0
    for speaker, run in groupby(speakers):
        after = first + len(list(run))
        is_last = after == len(words)
        text = segment.text[offsets[first] if first else 0 : None if is_last else offsets[after]]
        own = {
            "start": words[first].start if first else segment.start,
            "end": segment.end if is_last else words[after - 1].end,
            "text": text.strip(),
            "words": words[first:after],
            "speaker": speaker,
        }
        parts.append(segment.model_copy(update=own))
        first = after
    return parts


def _widened(segments: list[Segment], turns: list[SpeakerTurn]) -> list[Segment]:
    """A voice is heard a little before and after the times of its words."""
    widened: list[Segment] = []
    for segment, following in zip_longest(segments, segments[1:]):
        earliest = max(segment.start - _MOST_WIDENING_S, widened[-1].end if widened else 0)
        latest = min(segment.end + _MOST_WIDENING_S, following.start if following else np.inf)
        own = [
            turn
            for turn in turns
            if turn.speaker == segment.speaker and turn.start < latest and turn.end > earliest
        ]
        start = min([segment.start, *(max(turn.start, earliest) for turn in own)])
        end = max([segment.end, *(min(turn.end, latest) for turn in own)])
        widened.append(segment.model_copy(update={"start": start, "end": end}))
    return widened
