"""Every audio track is heard, and so is each side of a call."""

import io

import av
import numpy as np
import pytest

from contract.errors import BadInput
from contract.modules.asr_engine import Segment
from media.audio.clips import decode
from media.audio.interleaving import interleave
from media.audio.pieces import read_pieces, survey
from media.audio.tracks import Track
from tests.media.audio.test_decoding import likeness
from tests.support import audio

SECONDS = 9


def said(number, at_s=0.0):
    """One sentence, in a recording that is otherwise silent."""
    samples = np.concatenate([audio.silence(at_s), audio.samples(audio.SENTENCES[number].path)])
    return np.pad(samples, (0, SECONDS * audio.RATE - len(samples)))


ANA, BEN, BEN_AT_ONCE = said(0), said(1, 4.5), said(1, 0.5)
HISS = audio.faint_noise(SECONDS)


def with_tracks(*tracks, container="matroska", codec="flac"):
    output = io.BytesIO()
    sources = [av.open(io.BytesIO(audio.encode(each, container, codec))) for each in tracks]
    with av.open(output, "w", format=container) as file:
        streams = [file.add_stream_from_template(each.streams.audio[0]) for each in sources]
        for source, stream in zip(sources, streams, strict=True):
            with source:
                for packet in source.demux():
                    if packet.size:
                        packet.stream = stream
                        file.mux(packet)
    return output.getvalue()


def stereo(left, right):
    return audio.encode(np.stack([left, right]), "mp3", "libmp3lame")


def heard(data, piece_seconds=180, track=None):
    file = io.BytesIO(data)
    found = survey(file, 100, piece_seconds, track)
    pieces = read_pieces(file, found.tracks, found.pieces)
    return found, [decode(io.BytesIO(flac), 100) for _, flac in pieces]


def test_two_people_at_once_on_two_tracks_are_heard_apart():
    found, (first, second) = heard(with_tracks(ANA, BEN_AT_ONCE[:80_000]))
    assert (found.tracks, found.seconds) == ([Track(1), Track(2)], SECONDS)
    assert min(likeness(first, ANA), likeness(second, BEN_AT_ONCE)) > 0.99


def test_one_track_can_be_picked():
    data = with_tracks(ANA, BEN)
    found, (only,) = heard(data, track=2)
    assert found.tracks == [Track(2)]
    assert likeness(only, BEN) > 0.99
    with pytest.raises(BadInput, match="no audio track 3: the file has 2"):
        heard(data, track=3)


@pytest.mark.parametrize(
    ("tracks", "kept"),
    [
        ([np.stack([0 * ANA, 0 * ANA]), BEN], [2]),
        ([ANA, HISS], [1]),
        ([HISS, 0 * HISS], [1]),
        ([ANA, np.stack([ANA, ANA]) / 4], [1]),
        ([ANA + BEN / 2, ANA, BEN], [2, 3]),
        ([ANA, ANA + BEN / 10], [1, 2]),
    ],
    ids=["first silent", "hiss", "all silent", "a copy", "a mix and its parts", "a quiet voice"],
)
def test_a_track_that_adds_nothing_is_left_out(tracks, kept):
    found, _ = heard(with_tracks(*tracks, container="mp4", codec="aac"))
    assert [each.number for each in found.tracks] == kept


def test_a_track_that_cannot_be_decoded_is_named_and_the_rest_is_heard():
    head, _, tail = with_tracks(ANA, BEN).rpartition(b"A_FLAC")
    found, _ = heard(head + b"A_NONE" + tail)
    assert found.tracks == [Track(1)]
    assert found.unread == {2: "The audio track's codec is not supported"}


def test_tracks_are_cut_together_and_a_silent_stretch_of_one_is_not_sent():
    found, _ = heard(with_tracks(ANA, BEN), piece_seconds=6)
    first, second = found.pieces
    assert (first.track, second.track, first.end_s) == (0, 1, second.start_s)


def later(samples, seconds):
    return np.roll(samples, round(seconds * audio.RATE))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (ANA, BEN),
        (ANA + HISS, BEN / 3 + HISS[::-1] / 3),
        (ANA + later(BEN, 0.1) / 50, BEN + later(ANA, 0.1) / 50),
        (ANA + said(2, 4.5), BEN_AT_ONCE),
    ],
    ids=["clean", "hiss", "echo", "interrupted"],
)
def test_each_side_of_a_call_is_heard_apart(left, right):
    found, (first, second) = heard(stereo(left, right))
    assert found.tracks == [Track(1, 0), Track(1, 1)]
    assert min(likeness(first, left), likeness(second, right)) > 0.9


def test_the_echo_of_the_other_side_is_muted():
    _, (_, second) = heard(stereo(ANA, BEN + later(ANA, 0.1) / 50))
    assert second[: 4 * audio.RATE].std() < ANA.std() / 500


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (ANA + BEN, ANA + BEN),
        (ANA + BEN, -ANA - BEN),
        (ANA + BEN / 4, ANA / 4 + BEN),
        (ANA + BEN, later(ANA + BEN, 0.2)),
        (ANA + BEN, HISS),
        (ANA + BEN, BEN),
    ],
    ids=["the same", "inverted", "one room", "delayed", "one dead", "one in the middle"],
)
def test_other_stereo_is_one_track(left, right):
    assert heard(stereo(left, right))[0].tracks == [Track(1)]


def test_segments_are_interleaved_and_what_two_microphones_heard_is_kept_once():
    def segment(start, text, avg_logprob=-0.1):
        return Segment(start=start, end=start + 2, text=text, avg_logprob=avg_logprob)

    ana = [segment(0, "Shall we start now?"), segment(3, "the rent is due on friday", -0.6)]
    ana += [segment(6, "Yes, of course."), segment(9, "The rent is due on Friday.")]
    ben = [segment(3.1, "The rent is due on Friday."), segment(6.5, "Yes, of course.")]
    assert interleave([ana, ben]) == [ana[0], ben[0], ana[2], ben[1], ana[3]]


@pytest.mark.parametrize(
    "said",
    [
        [(0, 4, "We can ship it on Friday"), (3.8, 6, "We can not ship it on Friday")],
        [(0, 13, "Hola. Sí, son cuatro mil quinientos euros."), (3, 6, "¿Son cuatro mil euros?")],
    ],
    ids=["a denial", "a question before its answer"],
)
def test_words_that_someone_repeats_are_kept(said):
    segments = [Segment(start=start, end=end, text=text) for start, end, text in said]
    assert interleave([[each] for each in segments]) == segments
