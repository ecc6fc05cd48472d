"""Speech with a network that only sleeps as a GPU would: how full its batches are, and the CPU's
share of a clip. It needs no GPU."""

import asyncio
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import psutil
from threadpoolctl import threadpool_limits

from benchmarks.word_errors import read_clips
from contract.modules.asr_engine import AsrOptions
from media.audio.clips import encode_flac
from tests.support.audio import samples
from worker.engines.base import Control
from worker.engines.speech.engine import SpeechEngine
from worker.engines.speech.network import Encoding, Hypothesis
from worker.models.store import converted_model
from worker.settings import available_cores

CLIENTS = 32
# As measured on an H100. The decoder takes four steps a call, and a clip about twenty.
WINDOW_S, STEPS_S, CALLS_A_CLIP = 0.0055, 0.005, 5


class Sleeper:
    mel_bins, multilingual, has_spare_time = 128, False, True
    encoder_batch, decoder_batch = 4, 64

    def __init__(self, vocabulary, slowness: float) -> None:
        self.slowness, self.calls, self.encoded, self.decoded = slowness, Counter(), [], []
        start = vocabulary.token_to_id("<|notimestamps|>") + 1
        words = vocabulary.encode(" One short sentence.", add_special_tokens=False).ids
        self.text = [start, *words, start + 1500]

    def encode(self, windows: list) -> list:
        self.encoded.append(len(windows))
        time.sleep(self.slowness * WINDOW_S * len(windows))
        return [Encoding(None) for _ in windows]

    def generate(self, searches: list) -> list:
        self.decoded.append(len(searches))
        self.calls.update(searches)
        time.sleep(self.slowness * STEPS_S)
        found = Hypothesis(self.text, -1, 0)
        return [found if self.calls[each] == CALLS_A_CLIP else None for each in searches]

    def align(self, texts: list) -> list:
        raise AssertionError("clips this short need no word times")


def cpu_seconds() -> float:
    worker = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in (worker, *worker.children()))


def measure(files: list[bytes], slowness: float) -> dict:
    def load(model, vocabulary, *others):
        networks.append(Sleeper(vocabulary, slowness))
        return networks[0]

    async def send_all(some: list[bytes]) -> None:
        turns = asyncio.Semaphore(CLIENTS)

        async def send(file: bytes) -> None:
            async with turns:
                await engine.transcribe(file, AsrOptions(), Control())

        await asyncio.gather(*map(send, some))

    networks: list[Sleeper] = []
    with patch("worker.engines.speech.engine.load_network", load), asyncio.Runner() as runner:
        engine = SpeechEngine(converted_model("speech", "tiny"), "cpu", available_cores())
        runner.run(send_all(files[:1]))
        began, cpu_s = time.perf_counter(), cpu_seconds()
        runner.run(send_all(files))
        seconds, cpu_s = time.perf_counter() - began, cpu_seconds() - cpu_s
    engine.close()
    return {
        "clips_per_s": round(len(files) / seconds),
        "clips_per_core_s": round(len(files) / cpu_s),
        "mean_encoder_batch_of_4": round(fmean(networks[0].encoded), 1),
        "mean_decoder_batch": round(fmean(networks[0].decoded), 1),
    }


def run(data: Path) -> dict:
    paths = [clip.path for clip in read_clips(data, "speech_en", "speech_es")] * 4
    mp3 = [path.read_bytes() for path in paths]
    flac = [encode_flac(samples(path)) for path in paths]
    threadpool_limits(1, "blas")  # as the worker sets it
    return {
        "MP3": measure(mp3, slowness=1),
        "FLAC": measure(flac, slowness=1),
        "FLAC, a card four times slower": measure(flac, slowness=4),
    }
