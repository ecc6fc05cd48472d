import io
import socket
import struct

import av
import numpy as np
import pytest

from contract.errors import BadInput, LimitExceeded
from media.audio import decoding
from media.audio.clips import SAMPLE_RATE, decode, encode_flac
from media.audio.damage import Cause
from media.audio.pieces import survey
from tests.support import audio

SPEECH, _ = audio.speech(8)


def read(data, max_seconds=100):
    return decode(io.BytesIO(data), max_seconds)


def refusal(data):
    with pytest.raises(BadInput) as caught:
        read(data)
    return caught.value


def seconds(samples):
    return len(samples) / SAMPLE_RATE


def likeness(heard, said=SPEECH):
    """The correlation at the best alignment, since codecs add delay: 1 for the same sound."""
    size = len(heard) + len(said)
    products = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(said, size).conj())
    return np.abs(products).max() / np.linalg.norm(heard) / np.linalg.norm(said)


def encode(container, codec, rate=16000, **settings):
    return audio.encode(SPEECH, container, codec, rate, **settings)


def m4a(movflags):
    return encode("ipod", "aac", options={"movflags": movflags, "frag_duration": "2000000"})


# Their structure shows when they have been cut.
MEASURED = {
    "wav": lambda: audio.wav(SPEECH),
    "wav mu-law": lambda: encode("wav", "pcm_mulaw", 8000),
    "wav 24-bit": lambda: encode("wav", "pcm_s24le", 96000),
    "rf64": lambda: encode("wav", "pcm_s16le", options={"rf64": "always"}),
    "w64": lambda: encode("w64", "pcm_s16le"),
    "aiff": lambda: encode("aiff", "pcm_s16be"),
    "au": lambda: encode("au", "pcm_s16be"),
    "caf": lambda: encode("caf", "pcm_s16le"),
    "flac": lambda: encode("flac", "flac", 44100),
    "wavpack": lambda: encode("wv", "wavpack"),
    "mp3": lambda: encode("mp3", "libmp3lame", 44100),
    "mp3 16 kHz": lambda: encode("mp3", "libmp3lame"),
    "mp3 8 kHz": lambda: encode("mp3", "libmp3lame", 8000),
    "m4a": lambda: audio.m4a_index_last(SPEECH),
    "m4a index first": lambda: index_first(audio.m4a_index_last(SPEECH)),
    "m4a in fragments": lambda: m4a("empty_moov"),
    "mp4 video": lambda: audio.video_with_audio(SPEECH),
    "ogg": lambda: encode("ogg", "libopus"),
    "webm": lambda: encode("webm", "libopus"),
    "webm live": lambda: audio.webm_without_duration(SPEECH),
    "webm from a browser": lambda: unsized_clusters(audio.webm_without_duration(SPEECH)),
    "mkv video": lambda: encode("matroska", "flac", video=True),
    "avi": lambda: encode("avi", "pcm_s16le", video=True),
    "flv": lambda: encode("flv", "libmp3lame", 22050),
    "wma": lambda: encode("asf", "wmav2", bit_rate=48000),
}
# They state no length, or a false one.
UNMEASURED = {
    "adts": lambda: encode("adts", "aac"),
    "mpegts": lambda: encode("mpegts", "mp2", 32000),
    "ac3": lambda: encode("ac3", "ac3", 32000),
    "mp3 without xing": lambda: encode("mp3", "libmp3lame", options={"write_xing": "0"}),
    "piped mp3": lambda: encode("mp3", "libmp3lame", piped=True),
    "piped wav": lambda: encode("wav", "pcm_s16le", piped=True),
    "piped flac": lambda: encode("flac", "flac", piped=True),
    "piped au": lambda: encode("au", "pcm_s16be", piped=True),
    "piped caf": lambda: encode("caf", "pcm_s16le", piped=True),
    "piped wma": lambda: encode("asf", "wmav2", bit_rate=48000, piped=True),
    "wav of size 0": lambda: wav_stating(0),
    "wav from sox": lambda: wav_stating(0x7FFFF000),
    "wav counting its header": lambda: wav_stating(2 * len(SPEECH) + 44),
}


def wav_stating(size):
    head, _, rest = audio.wav(SPEECH).partition(b"data")
    return head + b"data" + struct.pack("<I", size) + rest[4:]


def index_first(data):
    """FFmpeg's own faststart works only on a path."""
    mdat, moov = data.index(b"mdat") - 4, data.rindex(b"moov") - 4
    index = bytearray(data[moov:])
    table = index.index(b"stco") + 8
    for at in range(table + 4, table + 4 + 4 * int.from_bytes(index[table : table + 4]), 4):
        index[at : at + 4] = (int.from_bytes(index[at : at + 4]) + len(index)).to_bytes(4)
    return data[:mdat] + index + data[mdat:moov]


def unsized_clusters(data):
    cluster = b"\x1f\x43\xb6\x75"
    head, *clusters = data.split(cluster)
    unknown = b"\x01" + b"\xff" * 7
    return head + b"".join(
        cluster + unknown + body[9 - body[0].bit_length() :] for body in clusters
    )


@pytest.mark.parametrize("name", MEASURED | UNMEASURED)
def test_each_format_gives_the_same_speech(name):
    heard = read((MEASURED | UNMEASURED)[name]())
    assert heard.dtype == np.float32
    assert seconds(heard) == pytest.approx(8, abs=0.2)
    assert likeness(heard) > 0.85


@pytest.mark.parametrize("name", MEASURED)
def test_a_file_cut_short_is_never_taken_for_whole(name):
    data = MEASURED[name]()
    for share in (0.13, 0.51, 0.77):
        assert refusal(data[: int(len(data) * share)]).code == "TRUNCATED_AUDIO"


@pytest.mark.parametrize("name", [name for name in MEASURED if name not in ("m4a", "mp4 video")])
def test_a_file_cut_short_gives_its_intact_part_and_names_the_rest(name):
    data = MEASURED[name]()
    found = survey(io.BytesIO(data[: int(len(data) * 0.51)]), 100, 180)
    (piece,), (loss,) = found.pieces, found.losses
    assert 2.9 < piece.end_s < 4.7
    assert (loss.cause, loss.end_s) == (Cause.CUT, found.seconds)
    assert loss.start_s == pytest.approx(piece.end_s, abs=0.15)
    if name in ("ogg", "webm live", "webm from a browser", "m4a in fragments"):  # no length stated
        assert piece.end_s < found.seconds < 8.3
    else:
        assert found.seconds == pytest.approx(8, abs=0.3)


def test_an_mp4_cut_between_boxes_is_refused():
    data = audio.m4a_index_last(SPEECH)
    assert refusal(data[: data.rindex(b"moov") - 4]).code == "TRUNCATED_AUDIO"
    data = index_first(data)
    assert refusal(data[: data.index(b"mdat") - 4]).code == "TRUNCATED_AUDIO"


@pytest.mark.parametrize("name", ["wav", "mp3", "flac", "ogg", "m4a", "webm"])
def test_a_tag_after_the_audio_is_harmless(name):
    assert seconds(read(MEASURED[name]() + b"TAG" + b" " * 125)) == pytest.approx(8, abs=0.2)


def test_a_long_m4a_with_its_index_at_the_end():
    data = audio.m4a_index_last(audio.speech(60)[0])
    assert data.rindex(b"moov") > 300_000
    assert seconds(read(data)) == pytest.approx(60, abs=0.1)


def test_a_webm_with_no_duration_is_measured_by_decoding():
    data = audio.webm_without_duration(SPEECH[:48000])
    with av.open(io.BytesIO(data)) as container:
        assert container.duration is None
    assert seconds(read(data)) == pytest.approx(3, abs=0.02)


def test_a_duration_guessed_from_the_bit_rate_is_not_believed():
    samples = np.concatenate([audio.silence(20), SPEECH])
    data = audio.encode(samples, "adts", "aac")
    with av.open(io.BytesIO(data)) as container:
        assert container.duration / av.time_base > 60
    assert seconds(read(data, max_seconds=30)) == pytest.approx(28, abs=0.2)


@pytest.mark.parametrize(
    "gains",
    [(0, 1), (1, 0), (1, 1), (1, -1), *np.eye(6), np.eye(8)[7]],
    ids=lambda gains: " ".join(f"{gain:g}" for gain in gains),
)
def test_speech_on_any_channel_keeps_its_level(gains):
    heard = read(audio.wav(np.outer(gains, SPEECH)))
    assert likeness(heard) > 0.99
    assert heard.std() == pytest.approx(SPEECH.std(), rel=0.05)


def test_two_speakers_on_two_channels_are_both_heard():
    other = np.roll(SPEECH, 50000)[::-1]
    heard = read(audio.wav(np.stack([SPEECH, other])))
    assert min(likeness(heard), likeness(heard, other)) > 0.6


def test_rate_and_layout_may_change_midway():
    stereo = audio.encode(np.stack([SPEECH, SPEECH]), "adts", "aac", 44100)
    heard = read(encode("adts", "aac") + stereo)
    assert seconds(heard) == pytest.approx(16, abs=0.3)
    assert likeness(heard[:130000]) > 0.9
    assert likeness(heard[-130000:]) > 0.9


def test_chained_ogg_streams_are_read_to_the_end():
    data = b"".join(sentence.path.read_bytes() for sentence in audio.SENTENCES[:2])
    expected = sum(seconds(audio.samples(sentence.path)) for sentence in audio.SENTENCES[:2])
    assert seconds(read(data)) == pytest.approx(expected, abs=0.1)


def remux(data, container, change):
    output = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(output, "w", format=container) as file:
        stream = file.add_stream_from_template(source.streams.audio[0])
        for index, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream = stream
            if change(index, packet) is not False:
                file.mux(packet)
    return output.getvalue()


def test_a_hole_in_the_timestamps_stays_as_silence():
    heard = read(remux(MEASURED["webm"](), "webm", lambda index, _: not 100 <= index < 200))
    assert seconds(heard) == pytest.approx(8, abs=0.05)
    assert not heard[34000:62000].any()


@pytest.mark.parametrize("container", ["ogg", "webm"])
def test_a_stream_joined_a_day_late_is_not_a_day_long(container):
    def delay(_, packet):
        packet.pts = packet.dts = packet.pts + int(86400 / packet.time_base)

    assert seconds(read(remux(MEASURED[container](), container, delay))) == pytest.approx(
        8, abs=0.1
    )


@pytest.mark.parametrize("rate", [0, 1, 2 * 10**9])
def test_an_absurd_sample_rate_is_refused(rate):
    data = bytearray(audio.wav(SPEECH[:50]))
    data[24:28] = struct.pack("<I", rate)
    assert refusal(data).code == "INVALID_AUDIO"


def damage(every):
    def change(index, packet):
        if index % every == 40 % every:
            packet.update(b"\x21" * packet.size)

    return remux(MEASURED["m4a"](), "ipod", change)


def test_one_damaged_packet_costs_only_its_own_sound():
    heard = read(damage(every=1000))
    assert len(heard) == len(read(MEASURED["m4a"]()))
    assert 0.9 < likeness(heard) < likeness(read(MEASURED["m4a"]()))


def test_a_file_that_is_mostly_damage_is_refused():
    assert refusal(damage(every=2)).code == "INVALID_AUDIO"


@pytest.mark.parametrize("name", ["mp3", "flac", "ogg", "webm"])
def test_damage_in_the_middle_is_not_taken_for_a_cut(name):
    data = bytearray(MEASURED[name]())
    data[len(data) // 2 : len(data) // 2 + 500] = b"\x55" * 500
    assert seconds(read(data)) > 5


def test_cover_art_and_tags_in_another_encoding():
    picture = av.CodecContext.create("png", "w")
    picture.width, picture.height, picture.pix_fmt = 8, 8, "rgb24"
    png = bytes(picture.encode(av.VideoFrame(8, 8, "rgb24"))[0])
    frames = {b"APIC": b"\0image/png\0\3\0" + png, b"TIT2": b"\3Canci\xf3n \xff\xfe"}
    body = b"".join(name + len(data).to_bytes(4) + b"\0\0" + data for name, data in frames.items())
    tag = b"ID3\3\0\0\0\0" + bytes(divmod(len(body), 128)) + body
    data = tag + encode("mp3", "libmp3lame", options={"id3v2_version": "0"})
    with av.open(io.BytesIO(data), metadata_errors="replace") as container:
        assert container.streams.video
    assert likeness(read(data)) > 0.9
    assert refusal(data[: len(data) // 2]).code == "TRUNCATED_AUDIO"


def test_samples_that_are_not_numbers_become_silence():
    samples = SPEECH.copy()
    samples[100:103] = np.nan, np.inf, 1e30
    assert np.abs(read(audio.encode(samples, "wav", "pcm_f32le"))).max() <= 1


def test_a_video_without_audio():
    assert refusal(audio.video_without_audio()).code == "NO_AUDIO_TRACK"


def test_no_bytes_and_no_samples():
    assert refusal(b"").code == "EMPTY_INPUT"
    assert refusal(audio.wav(audio.silence(0))).code == "EMPTY_INPUT"


@pytest.mark.parametrize(
    "data",
    [b"swordfish " * 500, b"\0", b"%PDF-1.7 swordfish", np.random.default_rng(0).bytes(100_000)],
    ids=["text", "one byte", "pdf", "random"],
)
def test_what_is_not_audio(data):
    error = refusal(data)
    assert error.code == "INVALID_AUDIO"
    assert "swordfish" not in error.message


def test_raw_pcm_is_refused_with_a_hint():
    error = refusal((SPEECH * 32767).astype("<i2").tobytes())
    assert error.code == "INVALID_AUDIO"
    assert "WAV header" in error.message


def test_a_playlist_opens_no_file_or_address(tmp_path, monkeypatch):
    (tmp_path / "private.wav").write_bytes(audio.wav(SPEECH))
    monkeypatch.chdir(tmp_path)
    assert refusal(b"ffconcat version 1.0\nfile private.wav\n").code == "INVALID_AUDIO"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        playlist = io.BytesIO(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n{url}\n#EXT-X-ENDLIST\n".encode()
        )
        playlist.name = "list.m3u8"
        with pytest.raises(BadInput):
            decode(playlist, 100)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("name", ["wav", "mp3", "m4a", "webm live", "flac"])
@pytest.mark.parametrize("failure", [OSError, EOFError, ValueError])
def test_the_readers_own_errors_come_through(name, failure, capfd):
    class Failing(io.BytesIO):
        reads_left = -1

        def read(self, size):
            if not self.reads_left:
                raise failure("unreadable")
            self.reads_left -= 1
            return super().read(size)

    data = MEASURED[name]()
    decode(counter := Failing(data), 100)
    for reads in range(-1 - counter.reads_left):
        file = Failing(data)
        file.reads_left = reads
        with pytest.raises(failure, match="unreadable"):
            decode(file, 100)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["wav", "mp3", "m4a", "ogg", "webm live", "piped flac", "adts"])
def test_a_long_recording_is_refused_without_decoding(name, monkeypatch):
    monkeypatch.setattr(decoding, "_decode", lambda *_: pytest.fail("it was decoded"))
    with pytest.raises(LimitExceeded, match="limit of 5 seconds"):
        read((MEASURED | UNMEASURED)[name](), max_seconds=5)


def test_the_limit_holds_when_the_header_understates():
    data = bytearray(encode("flac", "flac"))
    data[22:26] = (16000).to_bytes(4)
    with pytest.raises(LimitExceeded):
        read(data, max_seconds=5)


def test_a_recording_of_exactly_the_limit_passes():
    assert seconds(read(MEASURED["mp3"](), max_seconds=8)) == 8


def test_flac_keeps_every_sample_and_clips_loud_ones():
    samples = np.concatenate([SPEECH, np.float32([2, -2, 1])])
    assert np.allclose(read(encode_flac(samples)), samples.clip(-1, 1), atol=2**-15)


@pytest.mark.parametrize("name", ["wav", "caf", "flac", "mp3", "m4a", "ogg", "webm live", "wma"])
def test_mangled_files_decode_or_are_bad_input(name):
    random = np.random.default_rng(1)
    whole = np.frombuffer(MEASURED[name](), np.uint8)
    refused = 0
    for _ in range(25):
        data = whole[: random.choice([len(whole), random.integers(1, 400)])].copy()
        data[random.integers(-min(len(data), 600), min(len(data), 100), 4)] = random.integers(256)
        try:
            assert np.abs(read(data.tobytes())).max() <= 1
        except BadInput:
            refused += 1
    assert refused
