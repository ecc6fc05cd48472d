import pytest

from contract.modules.tts_engine import SAMPLE_RATE, TtsOptions
from media.audio.encoding import speech_of


@pytest.mark.parametrize("speed", [0.25, 1.5, 3.6, 4])
@pytest.mark.parametrize("samples", [24, 2400, 7200])
def test_the_shortest_sound_survives_any_speed(samples, speed):
    speech = speech_of([bytes(2 * samples)], SAMPLE_RATE, TtsOptions(speed=speed, format="pcm"))
    assert 0 < speech.duration_s <= 0.35 / speed
