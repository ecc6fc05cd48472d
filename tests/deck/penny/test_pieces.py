"""The parts that need no daemon."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deck.penny.answer import Spoken
from deck.penny.listening import Cue, UtteranceDetector
from media.text.speakable import finished_sentences, first_clause
from tests.deck.penny.support import clip, pcm_of, quiet
from tests.support.audio import SPANISH, samples

TEXT = 'Dr. Ruiz paid 3.50\neuros. ¿Y tú? Call 555. 0100 "now!" The end'


@given(st.integers(1, 20))
def test_sentences_do_not_depend_on_how_the_text_arrives(size):
    found, rest = [], ""
    for start in range(0, len(TEXT), size):
        finished, rest = finished_sentences(rest + TEXT[start : start + size])
        found += finished
    assert found == ["Dr. Ruiz paid 3.50\neuros. ", "¿Y tú? ", 'Call 555. 0100 "now!" ']
    assert rest == "The end"


@pytest.mark.parametrize(
    "begun", ["Yes, of course, it", "The number to call is 612, 345", "It is on the table, "]
)
def test_no_clause_is_cut_short_or_before_a_digit(begun):
    assert not first_clause(begun)


def utterances(pcm, size):
    ear = UtteranceDetector(500, 60)
    cues = [cue for at in range(0, len(pcm), size) for cue in ear.hear(pcm[at : at + size])]
    return [audio for cue, audio in cues if cue is Cue.ENDED]


def test_utterances_are_whole_whatever_the_size_of_the_frames():
    spoken = [clip(), pcm_of(samples(SPANISH[1].path))]
    pcm = b"".join(quiet(1) + each for each in spoken) + quiet(1)
    found = utterances(pcm, 642)
    assert found == utterances(pcm, len(pcm))
    for said, heard in zip(spoken, found, strict=True):
        loud = np.flatnonzero(np.abs(np.frombuffer(said, "<i2")) > 500)
        assert heard.find(said[2 * loud[0] : 2 * loud[-1]]) >= 0


@pytest.mark.parametrize(("moment", "count"), [(5, 0), (10.9, 0), (12.5, 2), (14, 4), (99, 4)])
def test_a_sentence_that_is_cut_short_keeps_the_words_that_were_played(moment, count):
    assert len(Spoken("one two three four", 10, 14).heard_by(moment)) == count
