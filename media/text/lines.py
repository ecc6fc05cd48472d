"""The lines of minutes, notes and transcripts, without their bullets, times and subtitle cues."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

from media.text.passages import passages, sentences

_TIME = r"\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?"
_CUE_TIMES = re.compile(rf"^{_TIME} --> {_TIME}.*\n", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[\w.-]+)? ([^<>]+)>")
_TAG = re.compile(r"</?[\w.:]+>")
_STAMP = re.compile(rf"[\[(][^\[\]()]{{0,14}}?{_TIME}[^\[\]()]{{0,18}}[\])]:? *|{_TIME} (?:- )?")
_BULLET = re.compile(r"(?:[-*+•\u2013]|\d\d?(?:\.\d\d?)*[.)]-?|\d\d?\.\d\d?|[a-z]\))(?:\s+|(?=\[))")
# Struck-out text, and a transcriber's notes such as "[laughs]" or "[Warning: ...]".
_NOT_SAID = re.compile(r"~~[^~]*~~|\[(?:[a-z]{2}|Warning: |This part |\d+-\d+ s )[^\[\]]*\] ?")
_BOX = re.compile(r"(?:\[[ xX]?\]|[☐☑☒✓✔✅])\s*")
_ASIDE = r"(?: ?[(\[][^()\[\]]{1,40}[)\]])?"
_LABEL = re.compile(
    rf"(?P<label>[^\W\d](?:[\w.'/&-]| (?=\w)){{0,40}}?){_ASIDE}(?: {_TIME})?:(?: +|$)"
    r"|\[(?P<boxed>[^\W\d][\w .'-]{1,40})\]:? +"
)
# Meeting programs put the speaker and the time on a line of their own.
_TURN = re.compile(rf"(?P<label>[A-ZÀ-Þ][\w .'-]{{1,40}}?)\s+[(\[]?{_TIME}[)\]]?")
_MOST_LABEL_WORDS = 4
# Speech may come with no punctuation at all.
_LONGEST_SENTENCE_WORDS = 60


@dataclass(frozen=True)
class Line:
    text: str = ""
    label: str | None = None
    """What stands before a colon: a speaker, or the name of a field such as "Present"."""
    is_item: bool = False
    is_title: bool = False
    is_ticked: bool | None = None
    """None without a checkbox."""


def lines(text: str) -> list[Line]:
    """A blank line is kept, as an empty one. Subtitles give one line for each turn."""
    written = _turns_of_cues(text) if _CUE_TIMES.search(text) else _with_speakers(text)
    return [_line(each) for each in written]


def statements(text: str) -> list[str]:
    """The sentences, with a very long one cut."""
    said = (span.of(text) for span in sentences(text))
    return [span.of(each) for each in said for span in passages(each, _LONGEST_SENTENCE_WORDS)]


def _line(written: str) -> Line:
    is_title = written.startswith("#")
    text = _NOT_SAID.sub("", written.lstrip("#> ").replace("**", "")).strip()
    text, is_item = _after(_BULLET, text)
    box = _BOX.match(text)
    text, _ = _after(_STAMP, text[box.end() :] if box else text)
    label, text = _labelled(text)
    is_ticked = bool(box[0].strip("[] ☐")) if box else None
    return Line(text, label, is_item or bool(box), is_title, is_ticked)


def _after(mark: re.Pattern[str], text: str) -> tuple[str, bool]:
    found = mark.match(text)
    return (text[found.end() :], True) if found else (text, False)


def _labelled(text: str) -> tuple[str | None, str]:
    found = _LABEL.match(text)
    label = found and (found["label"] or found["boxed"])
    if found and label and len(label.split()) <= _MOST_LABEL_WORDS:
        return label, text[found.end() :]
    return None, text


def _with_speakers(text: str) -> Iterator[str]:
    written = text.split("\n")
    turns = [_TURN.fullmatch(line.strip()) for line in written]
    # One such line is more likely to be "Start 10:00".
    has_turns, speaker = sum(map(bool, turns)) > 2, None
    for line, turn in zip(written, turns, strict=True):
        if turn and has_turns:
            speaker = turn["label"]
        else:
            yield f"{speaker}: {line}" if speaker and line.strip() else line


def _turns_of_cues(text: str) -> Iterator[str]:
    """A cue with no label goes on with the last speaker, often in mid-sentence."""
    turns: list[tuple[str | None, list[str]]] = [(None, [])]
    before, *cues = _CUE_TIMES.split(text)
    yield from (line for line in before.split("\n") if not line.isdigit() and line != "WEBVTT")
    for cue in cues:
        said = _TAG.sub("", _VOICE.sub(r"\1: ", cue.partition("\n\n")[0]))
        for line in html.unescape(said).split("\n"):
            speaker, words = _labelled(line.strip("- "))
            if speaker and speaker[0].isupper() and speaker != turns[-1][0]:
                turns.append((speaker, []))
            turns[-1][1].append(words if speaker == turns[-1][0] else line)
    for speaker, parts in turns:
        yield f"{speaker}: " * bool(speaker) + " ".join(parts)
