"""A pipe's audio is given as it arrives."""

import io

import numpy as np
import pytest

from contract.errors import BadInput
from media.audio.pipes import pcm_from
from tests.media.audio.test_decoding import SPEECH, encode, likeness
from tests.support import audio

STREAMS = {
    "raw": lambda: (SPEECH * 32767).astype("<i2").tobytes(),
    "wav": lambda: encode("wav", "pcm_s16le", piped=True),
    "wav in stereo": lambda: audio.encode(np.stack([SPEECH] * 2), "wav", "pcm_s16le", 44100),
    "mp3": lambda: encode("mp3", "libmp3lame", piped=True),
    "adts": lambda: encode("adts", "aac"),
    "mpegts": lambda: encode("mpegts", "mp2", 32000),
    "webm": lambda: audio.webm_without_duration(SPEECH),
    "ogg": lambda: encode("ogg", "libopus", options={"page_duration": "100000"}),
}


@pytest.mark.parametrize("name", STREAMS)
def test_each_format_is_decoded_without_reading_far_ahead(name):
    data = STREAMS[name]()
    pipe, pcm, ahead_s = io.BytesIO(data), b"", []
    for part in pcm_from(lambda count: pipe.read(min(count, 333))):
        if len(pcm) > 2 * 32000:  # FFmpeg looks at a WAV's first 64 KB
            ahead_s.append(8 * pipe.tell() / len(data) - len(pcm) / 32000)
        pcm += part
    assert len(pcm) / 32000 == pytest.approx(8, abs=0.2)
    assert likeness(np.frombuffer(pcm, "<i2") / 32768) > 0.85
    assert max(ahead_s) < 0.7


@pytest.mark.parametrize("data", [b"", b"OggS and then no audio"])
def test_a_pipe_with_no_audio_is_refused(data):
    with pytest.raises(BadInput):
        list(pcm_from(io.BytesIO(data).read))


def test_an_m4a_is_told_that_it_cannot_be_piped():
    file = audio.encode(np.tile(SPEECH, 5), "ipod", "aac")
    with pytest.raises(BadInput, match="without --live"):
        list(pcm_from(io.BytesIO(file).read))
