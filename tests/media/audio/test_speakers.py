"""Grouping voiceprints into speakers, and labelling a transcript with them."""

import numpy as np
import pytest

from contract.modules.asr_engine import Gap, Segment, Span, SpeakerTurn, Transcript, Word
from deck.formats import Format, render
from media.audio.clustering import Voiceprints, likeness
from media.audio.labelling import assigned, labelled, lettered


def voiceprints(who, own=0.6, shared=0.1):
    """Two of one person's have the similarity `own`, and two of different people's `shared`."""
    rng = np.random.default_rng(0)
    line, *people = np.linalg.qr(rng.normal(size=(192, max(who) + 2)))[0].T
    noise = rng.normal(size=(len(who), 192)) / np.sqrt(192)
    voices = np.sqrt(shared) * line + np.sqrt(own - shared) * np.array(people)[who]
    vectors = voices + np.sqrt(1 - own) * noise
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    seconds = np.full(len(who), 2, np.float32)
    return Voiceprints(vectors, seconds, seconds, vectors)


def same_grouping(who, table):
    found = table.argmax(axis=1).tolist()
    return len(set(zip(who, found, strict=True))) == len(set(who)) == table.shape[1]


@pytest.mark.parametrize(
    ("own", "shared"), [(0.6, 0.1), (0.75, 0.4), (0.4, 0.1)], ids=["clean", "telephone", "echo"]
)
@pytest.mark.parametrize("people", [1, 2, 5])
def test_each_voice_is_one_speaker(people, own, shared):
    who = [turn % people for turn in range(60)]
    assert same_grouping(who, likeness(voiceprints(who, own, shared)))


def test_someone_who_speaks_at_the_start_and_hours_later_is_one_speaker():
    who = [2] * 5 + [turn // 7 % 2 for turn in range(4000)] + [2] * 5
    assert same_grouping(who, likeness(voiceprints(who)))


def test_a_cough_is_no_speaker_unless_the_count_says_so():
    who = [0, 1] * 50 + [2]
    assert likeness(voiceprints(who)).shape[1] == 2
    assert same_grouping(who, likeness(voiceprints(who), 3))


def test_a_brief_remark_in_a_short_recording_is_a_speaker():
    who = [0] * 14 + [1]
    prints = voiceprints(who)
    prints.seconds[-1] = 1.2
    assert same_grouping(who, likeness(prints))


def test_a_count_parts_similar_voices_and_caps_many():
    who = [0, 1] * 30
    alike = voiceprints(who, 0.75, 0.55)
    assert likeness(alike).shape[1] == 1
    assert same_grouping(who, likeness(alike, 2))
    assert likeness(voiceprints([0, 1, 2, 3] * 10), 2).shape[1] == 2


def test_nobody_talks_over_themselves():
    spans = [Span(start=0, end=3), Span(start=1, end=2), Span(start=3, end=4)]
    turns = assigned(spans, np.array([[0.8, 0.1], [0.5, 0.3], [0.5, 0.3]]))
    assert [(turn.start, turn.speaker) for turn in turns] == [(0, "0"), (1, "1"), (3, "0")]


@pytest.mark.parametrize(
    ("seconds", "most", "speaker"), [(2, None, "1"), (2, 2, "1"), (2, 1, "0"), (0.4, None, "0")]
)
def test_someone_who_only_talks_over_the_others_is_a_speaker(seconds, most, speaker):
    spans = [Span(start=0, end=5), Span(start=1, end=1 + seconds)]
    turns = assigned(spans, np.array([[0.8], [0.5]]), most)
    assert [turn.speaker for turn in turns] == ["0", speaker]


def said(text, words=None):
    """A word every half second."""
    timed = [
        Word(word=word, start=index / 2, end=index / 2 + 0.5)
        for index, word in enumerate(words or text.split())
    ]
    return Segment(start=0, end=timed[-1].end, text=text, words=timed, language="es")


def turns(*each):
    return [SpeakerTurn(speaker=who, start=start, end=end) for who, start, end in each]


def shown(segments):
    return [(each.speaker, each.start, each.end, each.text) for each in segments]


@pytest.mark.parametrize("words", [None, ["Ya", "está", "Seguro", "que", "sí"]])
def test_a_segment_is_split_where_the_speaker_changes(words):
    split = labelled([said("Ya está. ¿Seguro que sí?", words)], turns(("x", 0, 1), ("y", 1, 2.5)))
    assert shown(split) == [("x", 0, 1, "Ya está."), ("y", 1, 2.5, "¿Seguro que sí?")]
    assert [(len(each.words), each.language) for each in split] == [(2, "es"), (3, "es")]


def test_a_change_that_is_timed_a_little_off_falls_between_sentences():
    split = labelled([said("Ya está. Seguro que sí.")], turns(("x", 0, 1.3), ("y", 1.3, 3)))
    assert [each.text for each in split] == ["Ya está.", "Seguro que sí."]


def test_a_murmur_does_not_break_a_sentence():
    heard = turns(("x", 0, 1), ("y", 1, 1.5), ("x", 1.5, 2.5))
    assert shown(labelled([said("a b c d e")], heard)) == [("x", 0, 2.5, "a b c d e")]


def test_a_segment_without_words_or_a_voice_goes_to_the_nearest_speaker():
    segment = Segment(start=5, end=6, text="Sí.")
    assert labelled([segment], turns(("x", 0, 1), ("y", 7, 8)))[0].speaker == "y"


def test_a_segment_widens_a_little_to_its_speakers_turn_but_never_over_another():
    segments = [Segment(start=1, end=2, text="Sí."), Segment(start=2.25, end=3, text="No.")]
    widened = labelled(segments, turns(("x", 0, 2.4), ("y", 2.3, 3.25)))
    assert shown(widened) == [("x", 0.5, 2.25, "Sí."), ("y", 2.25, 3.25, "No.")]


def test_speakers_are_named_as_they_appear():
    segments = [Segment(start=0, end=1, text="-", speaker=str(-n)) for n in (0, *range(28))]
    named, joined = lettered(segments, turns(("-1", 0.5, 2), ("0", 0, 1), ("0", 1.2, 3)))
    assert [named[index].speaker for index in (0, 1, 2, -1)] == ["A", "A", "B", "B1"]
    assert joined == turns(("A", 0, 3), ("B", 0.5, 2))


@pytest.mark.parametrize(
    ("format_", "expected"),
    [
        (Format.TXT, "A: Hola. ¿Qué tal?\nB: Bien.\n[3-9 s not transcribed]\n"),
        (Format.SRT, "00:00:02,000 --> 00:00:03,000\nB: Bien.\n"),
        (Format.VTT, "00:00:02.000 --> 00:00:03.000\n<v B>Bien.\n"),
        (Format.JSON, '"speaker": "B"'),
    ],
)
def test_labels_reach_every_format(format_, expected):
    lines = [("A", "Hola."), ("A", "¿Qué tal?"), ("B", "Bien.")]
    segments = [
        Segment(start=at, end=at + 1, text=text, speaker=who)
        for at, (who, text) in enumerate(lines)
    ]
    gaps = [Gap(start=3, end=9, reason="Lost")]
    transcript = Transcript(text="-", language="es", duration_s=9, segments=segments, gaps=gaps)
    assert expected in render(transcript.model_dump(), format_)
