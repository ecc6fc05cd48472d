"""Decoding a recording in bounded memory, and refusing one that is bad or too long."""

from collections.abc import Generator, Iterator

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard

from contract.errors import BadInput, LimitExceeded
from media.audio.damage import BARE_FORMATS, BareStream, Losses
from media.audio.mono import SAMPLE_RATE, Converter, Samples
from media.audio.source import Seekable, Source, not_audio, open_container
from media.audio.truncation import index_overruns, is_cut_short, promised_seconds, truncated

# Other formats' durations may be guesses from the bit rate, placeholders, or span a clock's jump.
_EXACT_DURATION = ("mov", "matroska", "flac", "ogg")
# Headers count the encoder's padding, which decoding drops.
_PADDING_S = 0.25
# A hole in the timestamps is kept as silence, so that subtitles stay in step with the picture.
# A smaller one is jitter, and a larger one is a clock that was reset.
_MIN_HOLE_S = 0.5
_MAX_HOLE_S = 600
_MAX_BROADCAST_HOLE_S = 10
# Resampling from an absurd rate would turn a few bytes into gigabytes.
_SAMPLE_RATES = range(2000, 768_001)
_MAX_DAMAGED_SHARE = 0.2
_MAX_READ_ERRORS = 100


def blocks(
    file: Seekable, max_seconds: float, losses: Losses | None = None
) -> Generator[Samples, None, None]:
    """The recording as 16 kHz mono, a few seconds at a time, the same on every call.

    What cannot be read becomes silence, and is added to `losses`.
    """
    source = Source(file)
    if not source.size:
        raise BadInput("The file is empty", code="EMPTY_INPUT")
    if is_cut_short(source):
        raise truncated()
    with open_container(source) as container:
        stream = _audio_stream(container)
        if index_overruns(source, stream):
            raise truncated()
        _refuse_early(file, container, stream, max_seconds)
        count = 0
        for block in _decode(source, container, stream, losses or Losses()):
            count += len(block)
            if count > max_seconds * SAMPLE_RATE:
                raise _too_long(max_seconds)
            yield block
    if not count:
        raise BadInput("The recording holds no samples", code="EMPTY_INPUT")


def _audio_stream(container: InputContainer) -> AudioStream:
    if not container.streams.audio:
        if not container.streams.video:
            raise not_audio()
        raise BadInput("The file has no audio track", code="NO_AUDIO_TRACK")
    readable = [stream for stream in container.streams.audio if stream.codec_context is not None]
    if not readable:
        raise BadInput("The audio track's codec is not supported", code="INVALID_AUDIO")
    best = container.streams.best("audio")
    chosen = next((stream for stream in readable if stream is best), readable[0])
    for stream in container.streams:
        if stream is not chosen:
            stream.discard = Discard.all
    return chosen


def _refuse_early(
    file: Seekable, container: InputContainer, stream: AudioStream, max_seconds: float
) -> None:
    """Spare the decoding of hours of audio that would be refused at the end."""
    limit = max_seconds + _PADDING_S
    seconds = _seconds(stream.duration, stream) or (container.duration or 0) / av.time_base
    # A stream that was joined late counts its duration from when it began.
    late = max(0, _seconds(stream.start_time, stream))
    if (seconds and seconds - late <= limit) or max_seconds == np.inf:
        return
    if seconds and container.format.name.startswith(_EXACT_DURATION):
        raise _too_long(max_seconds)
    source = Source(file)
    with open_container(source) as again:
        track = _audio_stream(again)
        ticks, max_ticks = 0, limit / (_seconds(1, track) or 1)
        for packet in _packets(source, again, track):
            ticks += (packet.duration or 0) if packet is not None else 0
            if ticks > max_ticks:
                raise _too_long(max_seconds)


def _packets(
    source: Source, container: InputContainer, stream: AudioStream
) -> Iterator["av.Packet[AudioStream] | None"]:
    """The stream's packets, with None for each place that cannot be read."""
    errors = 0
    while errors < _MAX_READ_ERRORS:
        try:
            for packet in container.demux(stream):
                errors = 0
                yield packet
            break
        except av.FFmpegError:
            errors += 1
        if errors == 1:
            yield None
    source.raise_failure()
    if errors and source.tell() < source.size:
        raise _damaged()


def _decode(
    source: Source, container: InputContainer, stream: AudioStream, losses: Losses
) -> Iterator[Samples]:
    converter, name = Converter(), container.format.name
    max_hole = _MAX_BROADCAST_HOLE_S if name.startswith("mpeg") else _MAX_HOLE_S
    bare = BareStream(source) if name in BARE_FORMATS else None
    clock = (container.start_time or 0) / av.time_base
    good = damaged = 0
    given_s, follows_damage = 0.0, False

    def fill(seconds: float, is_damage: bool) -> Iterator[Samples]:
        nonlocal given_s
        if good:
            losses.add(given_s, seconds, is_damage)
        given_s += seconds
        return _silence(converter, seconds)

    try:
        for packet in _packets(source, container, stream):
            frames = _frames(packet)
            if packet is None or frames is None:
                damaged += 1
                follows_damage = True
                lost = _seconds(packet.duration, stream) if packet is not None else 0
                if good and lost < _MIN_HOLE_S:
                    clock += lost
                    if not bare:
                        yield from fill(lost, is_damage=True)
                continue
            seconds = (
                sum(frame.samples / (frame.sample_rate or 1) for frame in frames) if bare else 0
            )
            if bare and seconds and (lost := bare.lost_before(bytes(packet), seconds)):
                yield from fill(lost, is_damage=True)
            for frame in frames:
                if frame.sample_rate not in _SAMPLE_RATES:
                    raise BadInput("The sample rate is out of range", code="INVALID_AUDIO")
                start = clock if frame.time is None else frame.time
                if _MIN_HOLE_S < start - clock < max_hole:
                    # FLAC numbers its samples, so it has no pauses.
                    yield from fill(start - clock, is_damage=follows_damage or name == "flac")
                good += 1
                follows_damage = False
                clock = start + frame.samples / frame.sample_rate
                given_s += frame.samples / frame.sample_rate
                yield from converter.add(frame)
        yield from converter.flush()
    except av.FFmpegError:  # a rate or layout that cannot be resampled
        raise _damaged() from None
    if clock < (promised_seconds(source, stream) or -np.inf) - _PADDING_S:
        raise truncated()
    if bare:
        losses.add(given_s, bare.lost_at_end(), is_damage=False)
    if damaged and not good:
        raise not_audio()
    if damaged > max(1, (good + damaged) * _MAX_DAMAGED_SHARE):
        raise _damaged()


def _frames(packet: "av.Packet[AudioStream] | None") -> list[av.AudioFrame] | None:
    try:
        return None if packet is None else packet.decode()
    except av.FFmpegError:
        return None


def _silence(converter: Converter, seconds: float) -> Iterator[Samples]:
    yield from converter.flush()
    for left in range(round(seconds * SAMPLE_RATE), 0, -SAMPLE_RATE):
        yield np.zeros(min(left, SAMPLE_RATE), np.float32)


def _seconds(ticks: int | None, stream: AudioStream) -> float:
    return float(ticks * stream.time_base) if ticks and stream.time_base else 0.0


def _damaged() -> BadInput:
    return BadInput("The recording is too damaged to decode", code="INVALID_AUDIO")


def _too_long(max_seconds: float) -> LimitExceeded:
    hours = max_seconds / 3600
    limit = f"{hours:g} hours" if hours > 1 and hours.is_integer() else f"{max_seconds:g} seconds"
    return LimitExceeded(f"The recording is longer than the limit of {limit}")
