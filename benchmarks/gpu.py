"""The worker on a GPU, over HTTP, against faster-whisper and sentence-transformers.

Each peer runs with several settings, and its fastest counts. The language is always detected.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import aiohttp
import numpy as np
import orjson

from benchmarks.recordings import recording
from benchmarks.sentences import LANGUAGES, cosines, read_pairs
from benchmarks.word_errors import compare, read_clips
from contract.arrays import ASK_FOR_PACKED, is_packed, unpack
from media.audio.clips import encode_flac
from tests.support import audio
from tests.worker.client import Client, speech_job, text_job, worker_client
from worker.settings import available_cores

Side = Callable[..., tuple[float, list]]
"""Gives the seconds taken, and the results."""

ROUNDS = 3
BULK_TEXTS = 8192
TEXTS_PER_CALL = 2048
"""The most that DECK sends in one job."""
# `transcribe()` encodes a clip a second time to detect its language, except with these options.
ENCODING_ONCE = {"language": "en", "multilingual": True}
# Its least work for a clip: no voice detection, no timestamps, and no second try after a loop.
BARE = ENCODING_ONCE | {"batch_size": 1, "vad_filter": False}


@contextmanager
def peer(kind: str, folder: Path, device: str) -> Iterator[Side]:
    command = [sys.executable, "-P", Path(__file__).with_name("gpu_peer.py"), kind, folder, device]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def call(**request: object) -> tuple[float, list]:
            print(json.dumps(request, default=str), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield call


def over_http(worker: Client, jobs: list[dict], clients: int, read: Callable) -> tuple[float, list]:
    """The time includes the client's own: parsing each reply, and `read` of its data."""
    bodies = [orjson.dumps({"input": job}) for job in jobs]

    async def send_all() -> list:
        turns = asyncio.Semaphore(clients)
        async with aiohttp.ClientSession(worker.worker.url, headers=worker.headers) as session:

            async def send(body: bytes) -> object:
                async with turns, session.post("/runsync?wait=300000", data=body) as reply:
                    return read(orjson.loads(await reply.read())["output"]["result"]["data"])

            return await asyncio.gather(*map(send, bodies))

    began = time.perf_counter()
    results = asyncio.run(send_all())
    return time.perf_counter() - began, results


def race(ours: Side, theirs: Side, settings: list[dict], rounds: int) -> tuple[dict, list, list]:
    """Medians of alternating rounds, after one run of each setting has found the peer's best."""
    tried = [theirs(**each)[0] for each in settings]
    best = settings[tried.index(min(tried))]
    runs = [(ours(), theirs(**best)) for _ in range(rounds)]
    deck_s, peer_s = ([round(run[side][0], 3) for run in runs] for side in (0, 1))
    figures = {
        "speedup": round(median(peer_s) / median(deck_s), 2),
        "deck_s": deck_s,
        "peer_s": peer_s,
        "peer_settings": {json.dumps(each): round(s, 3) for each, s in zip(settings, tried)},  # noqa: B905
    }
    return figures, runs[0][0][1], runs[0][1][1]


def speech_rows(data: Path, scratch: Path) -> dict[str, tuple[list[tuple[Path, str]], int, list]]:
    """For each row: its files with their texts, DECK's clients, and the peer's settings."""
    clips = [(clip.path, clip.text) for clip in read_clips(data, "speech_en", "speech_es")]
    long: dict[str, list[tuple[Path, str]]] = {"flac": [], "mp3": []}
    for language in LANGUAGES:
        samples, said = recording(data, language, minutes=10)
        mp3 = audio.encode(samples, "mp3", "libmp3lame", bit_rate=64000)
        for suffix, content in (("flac", encode_flac(samples)), ("mp3", mp3)):
            (path := scratch / f"{language}.{suffix}").write_bytes(content)
            long[suffix].append((path, said))
    many = [{"threads": 8}, *({"threads": count, **BARE} for count in (8, 16))]
    batches = [{"threads": 1, "batch_size": size} for size in (16, 32)]
    return {
        "short clips, 32 clients": (clips * 2, 32, many),
        "one short clip": (
            clips[::2],
            1,
            [{"threads": 1, **each} for each in ({}, ENCODING_ONCE, BARE)],
        ),
        "10 minutes, FLAC": (long["flac"], 1, batches),
        "10 minutes, MP3": (long["mp3"], 1, batches),
        "four at once, FLAC": (long["flac"] * 2, 4, [each | {"threads": 4} for each in batches]),
    }


def speech(worker: Client, data: Path, whisper: Path, device: str, rounds: int) -> Iterator[dict]:
    from ctranslate2.converters import TransformersConverter

    with tempfile.TemporaryDirectory() as scratch:
        converted = Path(scratch, "converted")
        converter = TransformersConverter(
            str(whisper), copy_files=["tokenizer.json", "preprocessor_config.json"]
        )
        converter.convert(str(converted), quantization="float16")
        with peer("speech", converted, device) as by_peer:
            by_peer(files=[audio.SENTENCES[0].path] * 32, threads=16)  # to warm it up
            for name, (files, clients, settings) in speech_rows(data, Path(scratch)).items():
                paths, said = zip(*files, strict=True)
                jobs = [speech_job(path.read_bytes()) for path in paths]
                ours = partial(over_http, worker, jobs, clients, lambda data: data["text"])
                figures, heard, peers = race(ours, partial(by_peer, files=paths), settings, rounds)
                once = {path: texts for path, *texts in zip(paths, said, peers, heard, strict=True)}
                yield {"row": name, "jobs": len(jobs), **figures, **compare(list(once.values()))}


def vectors_of(data: dict) -> np.ndarray:
    found = data["embeddings"]
    return unpack(found) if is_packed(found) else np.array(found, np.float32)


def embeddings(worker: Client, data: Path, model: Path, device: str, rounds: int) -> Iterator[dict]:
    sentences = [text for language in LANGUAGES for text in read_pairs(data, language)[0]]
    texts = list(islice(cycle(sentences), BULK_TEXTS))
    with peer("embeddings", model, device) as by_peer:
        by_peer(texts=texts, batch_size=512)
        for size, packed in ((TEXTS_PER_CALL, True), (BULK_TEXTS, True), (TEXTS_PER_CALL, False)):
            context = {"context": {"ambiente": {ASK_FOR_PACKED: packed}}}
            jobs = [text_job(texts[at : at + size]) | context for at in range(0, len(texts), size)]
            ours = partial(over_http, worker, jobs, len(jobs), vectors_of)
            theirs = partial(by_peer, texts=texts)
            figures, found, expected = race(ours, theirs, [{"batch_size": 512}], 2 * rounds + 1)
            least = cosines(np.concatenate(found)[::16], np.array(expected)).min()
            row = f"{len(texts)} texts in calls of {size}, {'packed' if packed else 'as numbers'}"
            yield {"row": row, **figures, "least_cosine": round(least, 5)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the data folder that docs/performance.md describes")
    add("whisper", type=Path, help="a folder with a Whisper model in transformers' format")
    add("embedder", type=Path, help="a folder with a sentence-transformers model")
    add("--rounds", type=int, default=ROUNDS)
    add("--device", default="cuda", help="cpu tries the benchmark itself")
    given = parser.parse_args()
    models = {"WORKER_ASR_MODEL": given.whisper, "WORKER_EMBEDDING_MODEL": given.embedder}
    with worker_client(WORKER_DEVICE=given.device, **models) as worker:
        print(json.dumps({"cores": available_cores()}))
        for measure, model in ((embeddings, given.embedder), (speech, given.whisper)):
            for row in measure(worker, given.data, model, given.device, given.rounds):
                print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
