"""The sound card."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from contract.errors import SetupError
from contract.runtime.extras import Extra
from media.audio.mono import SAMPLE_RATE

FRAME_SAMPLES = 512
MICROPHONE_EXTRA = Extra("microphone", ("sounddevice",))


def sound_library(advice: str) -> Any:
    MICROPHONE_EXTRA.require(partial(print, file=sys.stderr))
    try:
        import sounddevice
    except OSError:
        raise SetupError(
            f"The microphone needs PortAudio (on Debian, libportaudio2). {advice}"
        ) from None
    return sounddevice


def record(advice: str) -> Iterator[bytes]:
    """16-bit samples at 16 kHz, for ever. It fails at once if there is no microphone."""
    sounddevice = sound_library(advice)
    try:
        microphone = sounddevice.RawInputStream(SAMPLE_RATE, channels=1, dtype="int16")
    except sounddevice.PortAudioError as error:
        raise SetupError(f"No microphone can be opened ({error}). {advice}") from None

    def heard() -> Iterator[bytes]:
        try:
            microphone.start()
            while True:
                yield bytes(microphone.read(FRAME_SAMPLES)[0])
        except sounddevice.PortAudioError as error:
            raise SetupError(f"The microphone stopped ({error})") from None

    return heard()
