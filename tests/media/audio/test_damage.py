"""Sound that damage has taken is named, and a tag is no damage."""

import io
import random

import pytest

from media.audio.damage import Cause
from media.audio.pieces import survey
from tests.media.audio.test_decoding import remux
from tests.support import audio
from tests.support.deck import speech

# The noise keeps every codec's bit rate even.
SPEECH = audio.speech(24)[0] + audio.faint_noise(24, level=0.05)
CODECS = {"mp3": "libmp3lame", "adts": "aac", "ac3": "ac3", "flac": "flac", "ipod": "aac"}
CODECS |= {"ogg": "libopus", "webm": "libopus"}


def encoded(container, **options):
    return audio.encode(SPEECH, container, CODECS[container], 48000, options=options)


def noise(size):
    return random.Random(1).randbytes(size)


def overwritten(data, junk=noise):
    """An eighth of it, from the middle on: 12 to 15 s."""
    start, size = len(data) // 2, len(data) // 8
    return data[:start] + junk(size) + data[start + size :]


def surveyed(data):
    return survey(io.BytesIO(data), 1000, 180)


def id3(size):
    return b"ID3\3\0\0" + bytes(size >> shift & 127 for shift in (21, 14, 7, 0)) + noise(size)


@pytest.mark.parametrize("container", CODECS)
def test_the_loss_is_placed_and_later_sound_keeps_its_time(container):
    whole = encoded(container)
    assert not surveyed(whole).losses
    for junk in (bytes, noise):
        found = surveyed(overwritten(whole, junk))
        (loss,) = found.losses
        assert found.seconds == pytest.approx(24, abs=0.5)
        assert loss.start_s == pytest.approx(12, abs=1.2)
        # WebM is read again from its next cluster.
        assert 2.5 < loss.seconds < (8.5 if container == "webm" else 4.5)
        assert loss.is_gap


def test_the_intact_ends_of_a_file_are_read_however_much_between_is_damaged():
    whole = encoded("ipod")
    start, size = len(whole) // 4, len(whole) // 2
    found = surveyed(whole[:start] + bytes(size) + whole[start + size :])
    assert [(each.start_s, each.end_s) for each in found.losses] == [pytest.approx((6, 18), abs=1)]


@pytest.mark.parametrize("container", ["ogg", "webm"])
def test_a_recorder_that_paused_is_not_damage(container):
    def resume_later(index, packet):
        if index >= 500:
            packet.pts = packet.dts = packet.pts + int(3 / packet.time_base)

    found = surveyed(remux(encoded(container), container, resume_later))
    assert found.seconds == pytest.approx(27, abs=0.1)
    assert [each.cause for each in found.losses] == [Cause.UNKNOWN]


@pytest.mark.parametrize("container", ["mp3", "adts"])
@pytest.mark.parametrize("size", [200, 150_000])
def test_tags_between_joined_files_are_no_loss(container, size):
    part = id3(size) + encoded(container) + b"TAG" + b" " * 125
    found = surveyed(part * 3)
    assert found.seconds == pytest.approx(72, abs=0.5)
    # FFmpeg's ADTS reader takes a picture for frames, and does drop a few true ones after it.
    allowed_s = 1 if (container, size) == ("adts", 150_000) else 0
    assert sum(each.seconds for each in found.losses) <= allowed_s


def test_an_mp3_whose_end_was_never_written_is_not_taken_for_whole():
    whole = encoded("mp3")
    (loss,) = surveyed(whole[: len(whole) // 2].ljust(len(whole), b"\0")).losses
    assert (loss.start_s, loss.end_s) == pytest.approx((12, 24), abs=0.3)


def test_a_damaged_mp3_gives_a_partial_transcript_that_names_the_gap(deck, user):
    damaged = overwritten(encoded("mp3"))
    reply = user.execute(speech(damaged))
    assert reply["status"]["code"] == "PARTIAL"
    (gap,) = reply["result"]["data"]["gaps"]
    assert (gap["start"], gap["end"]) == pytest.approx((12, 15), abs=0.3)
    assert reply["quality"]["coverage"] == pytest.approx(7 / 8, abs=0.02)
    assert [each["code"] for each in reply["warnings"]] == ["DAMAGED_AUDIO"]

    form = {"files": {"file": ("a.mp3", damaged)}, "data": {"model": "whisper-1"}}
    refused = user.post("/v1/audio/transcriptions", **form)
    assert (refused.status_code, "damaged" in refused.text) == (400, True)


def ape_without_header(size):
    sizes = (2000, size + 32, 1, 0, 0, 0)
    return noise(size) + b"APETAGEX" + b"".join(each.to_bytes(4, "little") for each in sizes)


@pytest.mark.parametrize("xing", ["0", "1"])
@pytest.mark.parametrize("tail", [bytes(32_768), ape_without_header(50_000)], ids=["zeros", "ape"])
@pytest.mark.parametrize("id3v1", [b"", b"TAG" + b" " * 125], ids=["", "id3v1"])
def test_padding_or_a_tag_at_the_end_of_an_mp3_is_no_loss(xing, tail, id3v1):
    assert not surveyed(encoded("mp3", write_xing=xing) + tail + id3v1).losses
