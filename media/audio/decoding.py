"""Decoding a recording in bounded memory, and refusing one that is bad or too long."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard

from contract.errors import BadInput, LimitExceeded
from media.audio.damage import BARE_FORMATS, BareStream, Cause, Loss, Positions, merged
from media.audio.mono import SAMPLE_RATE, Converter, Mixer, Samples
from media.audio.source import Seekable, Source, not_audio, open_container
from media.audio.truncation import PADDING_S, missing_seconds, stated_size

# Other formats' durations may be guesses from the bit rate, placeholders, or span a clock's jump.
_EXACT_DURATION = ("mov", "matroska", "flac", "ogg")
# A hole in the timestamps is kept as silence, so that subtitles stay in step with the picture.
# A smaller one is jitter, and a larger one is a clock that was reset.
_MIN_HOLE_S = 0.5
_MAX_HOLE_S = 600
_MAX_BROADCAST_HOLE_S = 10
# Resampling from an absurd rate would turn a few bytes into gigabytes.
_SAMPLE_RATES = range(2000, 768_001)
_LEAST_INTACT_S = 1
_MAX_READ_ERRORS = 100


def blocks(file: Seekable, max_seconds: float) -> Generator[Samples, None, None]:
    """The main track as 16 kHz mono, a few seconds at a time. It refuses a file that is cut."""
    mixer = Mixer()
    losses: list[Loss] = []
    with closing(track_blocks(file, None, max_seconds, losses)) as decoded:
        yield from map(mixer.mix, decoded)
    if any(each.cause is Cause.CUT for each in losses):
        raise _truncated()


def count_tracks(file: Seekable) -> int:
    with _opened(Source(file)) as container:
        return len(container.streams.audio)


def track_blocks(
    file: Seekable, number: int | None, max_seconds: float, losses: list[Loss]
) -> Generator[Samples, None, None]:
    """An audio track (from 1) at 16 kHz, with a column for each channel. Every call gives the same.

    What cannot be read becomes silence, and is added to `losses`. So is a missing end, which is
    not filled.
    """
    source = Source(file)
    with _opened(source) as container:
        number = number or _main_track(container)
        stream = _only(container, number)
        _refuse_early(file, container, number, max_seconds)
        count = 0
        for block in _decode(source, container, stream, losses):
            count += len(block)
            if count > max_seconds * SAMPLE_RATE:
                raise _too_long(max_seconds)
            yield block
        seconds = count / SAMPLE_RATE
        missing_s = min(missing_seconds(source, container, stream, seconds), max_seconds)
    if not count:
        empty = BadInput("The recording holds no samples", code="EMPTY_INPUT")
        raise _truncated() if missing_s else empty
    lost_s = sum(each.seconds for each in merged(losses) if each.is_gap)
    if lost_s and seconds - lost_s < _LEAST_INTACT_S:
        raise _damaged()
    if missing_s:
        losses.append(Loss(seconds, seconds + missing_s, Cause.CUT))


@contextmanager
def _opened(source: Source) -> Iterator[InputContainer]:
    if not source.size:
        raise BadInput("The file is empty", code="EMPTY_INPUT")
    with ExitStack() as stack:
        try:
            container = stack.enter_context(open_container(source))
            if not container.streams.audio:
                silent = BadInput("The file has no audio track", code="NO_AUDIO_TRACK")
                raise silent if container.streams.video else not_audio()
        except BadInput:
            if stated_size(source) > source.size:
                raise _truncated() from None
            raise
        yield container


def _main_track(container: InputContainer) -> int:
    best, tracks = container.streams.best("audio"), container.streams.audio
    readable = [at for at, each in enumerate(tracks, 1) if each.codec_context is not None]
    return max(readable, key=lambda at: tracks[at - 1] is best, default=1)


def _only(container: InputContainer, number: int) -> AudioStream:
    """That audio track, with the container's other streams switched off."""
    if number > (count := len(container.streams.audio)):
        raise BadInput(
            f"There is no audio track {number}: the file has {count}", code="NO_AUDIO_TRACK"
        )
    chosen = container.streams.audio[number - 1]
    if chosen.codec_context is None:
        raise BadInput("The audio track's codec is not supported", code="INVALID_AUDIO")
    for stream in container.streams:
        if stream is not chosen:
            stream.discard = Discard.all
    return chosen


def _refuse_early(
    file: Seekable, container: InputContainer, number: int, max_seconds: float
) -> None:
    """Spare the decoding of hours of audio that would be refused at the end."""
    stream, limit = container.streams.audio[number - 1], max_seconds + PADDING_S
    seconds = _seconds(stream.duration, stream) or (container.duration or 0) / av.time_base
    # A stream that was joined late counts its duration from when it began.
    late = max(0, _seconds(stream.start_time, stream))
    if (seconds and seconds - late <= limit) or max_seconds == np.inf:
        return
    if seconds and container.format.name.startswith(_EXACT_DURATION):
        raise _too_long(max_seconds)
    source = Source(file)
    with open_container(source) as again:
        track = _only(again, number)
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
    source: Source, container: InputContainer, stream: AudioStream, losses: list[Loss]
) -> Iterator[Samples]:
    converter, name = Converter(), container.format.name
    max_hole = _MAX_BROADCAST_HOLE_S if name.startswith("mpeg") else _MAX_HOLE_S
    bare = BareStream(source) if name in BARE_FORMATS else None
    positions = Positions() if len(container.streams) == 1 and not bare else None
    clock = (container.start_time or 0) / av.time_base
    good = damaged = 0
    given_s, follows_damage = 0.0, False

    def fill(seconds: float, is_damage: bool) -> Iterator[Samples]:
        nonlocal given_s
        if good:
            cause = Cause.DAMAGE if is_damage else Cause.UNKNOWN
            losses.append(Loss(given_s, given_s + seconds, cause))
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
            skipped_s = positions.skipped_seconds(packet.pos, given_s) if positions else 0
            for frame in frames:
                if frame.sample_rate not in _SAMPLE_RATES:
                    raise BadInput("The sample rate is out of range", code="INVALID_AUDIO")
                start = clock if frame.time is None else frame.time
                if _MIN_HOLE_S < start - clock < max_hole:
                    # FLAC numbers its samples, so it has no pauses.
                    is_damage = follows_damage or name == "flac" or skipped_s > (start - clock) / 2
                    yield from fill(start - clock, is_damage)
                good += 1
                follows_damage = False
                clock = start + frame.samples / frame.sample_rate
                given_s += frame.samples / frame.sample_rate
                yield from converter.add(frame)
        yield from converter.flush()
    except av.FFmpegError:  # a rate or layout that cannot be resampled
        raise _damaged() from None
    if bare:
        losses.append(Loss(given_s, given_s + bare.lost_at_end(), Cause.UNKNOWN))
    if damaged and not good:
        raise not_audio()


def _frames(packet: "av.Packet[AudioStream] | None") -> list[av.AudioFrame] | None:
    try:
        return None if packet is None else packet.decode()
    except av.FFmpegError:
        return None


def _silence(converter: Converter, seconds: float) -> Iterator[Samples]:
    yield from converter.flush()
    for left in range(round(seconds * SAMPLE_RATE), 0, -SAMPLE_RATE):
        yield np.zeros((min(left, SAMPLE_RATE), 1), np.float32)


def _seconds(ticks: int | None, stream: AudioStream) -> float:
    return float(ticks * stream.time_base) if ticks and stream.time_base else 0.0


def _truncated() -> BadInput:
    return BadInput(
        "The recording is cut short: the file ends before its own structure says it should. "
        "Copy or export it again",
        code="TRUNCATED_AUDIO",
    )


def _damaged() -> BadInput:
    return BadInput("The recording is too damaged to decode", code="INVALID_AUDIO")


def _too_long(max_seconds: float) -> LimitExceeded:
    hours = max_seconds / 3600
    limit = f"{hours:g} hours" if hours > 1 and hours.is_integer() else f"{max_seconds:g} seconds"
    return LimitExceeded(f"The recording is longer than the limit of {limit}")
