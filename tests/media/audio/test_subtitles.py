import html
import io
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import av
import pytest

from contract.modules.asr_engine import Gap, Segment, Transcript, Word
from media.audio.subtitles import GAP_TEXT, srt, vtt
from tests.support.audio import SENTENCES

both = pytest.mark.parametrize("write", [srt, vtt])


def transcript(*segments, gaps=()):
    text = " ".join(segment.text for segment in segments)
    return Transcript(text=text, language="en", duration_s=60, segments=segments, gaps=gaps)


def cues(subtitles):
    """(start, end, text), as FFmpeg's parser reads them."""
    with av.open(io.BytesIO(subtitles.encode())) as file:
        return [
            (packet.pts / 1000, (packet.pts + packet.duration) / 1000, bytes(packet).decode())
            for packet in file.demux()
            if packet.size
        ]


def test_the_exact_form():
    spoken = transcript(
        Segment(start=0, end=59.9996, text="Hola."),
        Segment(start=39600.5, end=39602, text="Adiós."),
    )
    assert srt(spoken) == (
        "1\n00:00:00,000 --> 00:01:00,000\nHola.\n\n2\n11:00:00,500 --> 11:00:02,000\nAdiós.\n\n"
    )
    assert vtt(spoken) == (
        "WEBVTT\n\n00:00:00.000 --> 00:01:00.000\nHola.\n\n"
        "11:00:00.500 --> 11:00:02.000\nAdiós.\n\n"
    )


def test_no_speech_gives_no_cues():
    assert (srt(transcript()), vtt(transcript())) == ("", "WEBVTT\n\n")


@both
def test_text_cannot_start_a_cue_or_a_tag(write):
    text = "a\r\n\r\n2\n00:00:05,000 --> 00:00:06,000\n<i>b</i> &amp; 1 < 2"
    written = write(transcript(Segment(start=1, end=2, text=text)))
    ((start, end, shown),) = cues(written)
    assert (start, end) == (1, 2)
    assert written.count("-->") == 1
    assert "<i>" not in written
    shown = html.unescape(shown) if write is vtt else shown.replace("\u2060", "")
    assert shown.split() == text.split()


@both
def test_a_gap_is_a_cue_in_its_place(write):
    segments = Segment(start=0, end=2, text="One."), Segment(start=30, end=32, text="Two.")
    written = write(transcript(*segments, gaps=[Gap(start=10, end=30, reason="TIMEOUT")]))
    assert cues(written) == [(0, 2, "One."), (10, 30, GAP_TEXT), (30, 32, "Two.")]


@both
@pytest.mark.parametrize(
    "text",
    [" ".join(sentence.text for sentence in SENTENCES), "今日は天気がいいですね。" * 20, "x" * 500],
    ids=["english", "japanese", "one word"],
)
def test_a_long_segment_becomes_readable_cues(write, text):
    found = cues(write(transcript(Segment(start=5, end=45, text=text))))
    assert "".join("".join(shown.split()) for *_, shown in found) == "".join(text.split())
    assert (found[0][0], found[-1][1]) == (5, 45)
    assert all(first[1] == second[0] for first, second in pairwise(found))
    for start, end, shown in found:
        assert 0 < end - start < 7.5
        assert len(shown.splitlines()) <= 2
        assert max(map(len, shown.splitlines())) <= 48


def test_word_times_place_the_cues():
    first, second = SENTENCES[0].text, SENTENCES[1].text
    words = [
        Word(word=word, start=offset + index / 4, end=offset + index / 4 + 0.25)
        for offset, text in ((0, first), (8, second))
        for index, word in enumerate(text.split())
    ]
    segment = Segment(start=0, end=11, text=f"{first} {second}", words=words)
    found = cues(srt(transcript(segment)))
    assert [(start, end, " ".join(shown.split())) for start, end, shown in found] == [
        (0, 3, first),
        (8, 11, second),
    ]


def test_importing_it_loads_no_decoder():
    check = (
        "import sys, media.audio.subtitles; sys.exit('av' in sys.modules or 'numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], cwd=Path(__file__).parents[3], check=True)
