import random
from itertools import pairwise

import pytest

from contract.modules.asr_engine import Gap, Segment, Transcript, Word
from media.audio.pieces import Piece
from media.audio.transcripts import join


def piece(index, silent=False):
    return Piece(index, index * 10.0, index * 10.0 + 10, silent)


def said(text, start=1.0, end=2.0, language="en", **fields):
    segments = [Segment(start=start, end=end, text=text, **fields)] if text else []
    return Transcript(text=text, language=language, duration_s=10, segments=segments)


def test_times_move_to_the_recordings_clock():
    words = [Word(word="Two.", start=1.23456, end=2, probability=0.5)]
    parts = [(piece(1), said("Two.", words=words, avg_logprob=-0.2)), (piece(0), said("One."))]
    joined = join(parts, 20.00004, [])
    assert (joined.text, joined.duration_s, joined.no_speech) == ("One. Two.", 20, False)
    assert joined.segments == [
        Segment(start=1, end=2, text="One.", language="en"),
        Segment(
            start=11,
            end=12,
            text="Two.",
            avg_logprob=-0.2,
            language="en",
            words=[Word(word="Two.", start=11.235, end=12, probability=0.5)],
        ),
    ]


@pytest.mark.parametrize("seed", range(30))
def test_wild_times_end_up_ordered_and_inside_their_piece(seed):
    rng = random.Random(seed)

    def span():
        return dict(zip(("start", "end"), sorted(rng.uniform(0, 14) for _ in "se"), strict=True))

    def part(index):
        segments = [
            Segment(text=str(index), words=[Word(word="w", **span()) for _ in range(3)], **span())
            for _ in range(3)
        ]
        return piece(index), Transcript(text="w", language="en", duration_s=10, segments=segments)

    joined = join([part(index) for index in rng.sample(range(6), 4)], 60, [])
    times = []
    for segment in joined.segments:
        home = piece(int(segment.text))
        assert home.start_s <= segment.start < segment.end <= home.end_s
        inner = [time for word in segment.words for time in (word.start, word.end)]
        times += [segment.start, *inner, segment.end]
    assert len(times) == 4 * 3 * 8
    assert all(first <= second for first, second in pairwise(times))
    assert all(time == round(time, 3) for time in times)


def test_the_language_is_the_one_spoken_longest():
    parts = [
        (piece(0), said("Hi.")),
        (piece(1), said("Yes.")),
        (piece(2), said("Muy bien.", 0, 9, "es")),
        (piece(3), said("Unknown.", 0, 10, None)),
    ]
    assert join(parts, 40, []).language == "es"


def test_words_invented_for_silence_are_dropped():
    joined = join([(piece(0, True), said("Thanks for watching!")), (piece(1), said(""))], 20, [])
    assert (joined.text, joined.segments, joined.language) == ("", [], None)
    assert joined.no_speech


def test_a_gap_may_hide_speech():
    gaps = [Gap(start=10, end=20, reason="TIMEOUT"), Gap(start=0, end=10, reason="ERROR")]
    joined = join([], 20, gaps)
    assert not joined.no_speech
    assert joined.gaps == gaps[::-1]


def test_text_without_times_spans_its_piece():
    untimed = Transcript(text="Hello.", language=None, duration_s=10, segments=[])
    assert join([(piece(1), untimed)], 20, []).segments == [
        Segment(start=10, end=20, text="Hello.")
    ]


def test_scripts_without_spaces_get_none():
    assert join([(piece(0), said("你好。")), (piece(1), said("再见"))], 20, []).text == "你好。再见"


def test_a_segment_that_was_timed_at_an_instant_gets_a_length():
    segments = [Segment(start=at, end=at, text="Now.") for at in (3, 10, 10)]
    part = Transcript(text="Now. Now. Now.", language="en", duration_s=10, segments=segments)
    times = [(each.start, each.end) for each in join([(piece(1), part)], 20, []).segments]
    assert times == [(13, 13.2), (19.6, 19.8), (19.8, 20)]


def test_tracks_take_turns():
    first = said("Hello.", 1, 2)
    first.segments.append(Segment(start=6, end=7, text="Fine."))
    other = Piece(1, 0, 10, False, track=1), said("How are you?", 1.5, 5)
    assert join([other, (piece(0), first)], 10, []).text == "Hello. How are you? Fine."


def test_the_pieces_own_gaps_and_models_are_kept():
    unheard = said("").model_copy(update={"gaps": [Gap(start=2, end=5, reason="No model")]})
    heard = said("Hi.")
    heard.models, unheard.models = ["fast"], ["fast", "sure"]
    joined = join([(piece(1), unheard), (piece(0), heard)], 20, [])
    assert joined.gaps == [Gap(start=12, end=15, reason="No model")]
    assert joined.models == ["fast", "sure"]
