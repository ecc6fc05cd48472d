"""The peers of the GPU benchmark: a line of JSON in, a line out. Takes KIND FOLDER DEVICE.

Each is timed inside its own process, with its input in memory, so that it pays for no transfer.
"""

import io
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MOST_THREADS = 16
kind, folder, device = sys.argv[1:]


def faster_whisper():
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(folder, device, num_workers=MOST_THREADS if device == "cuda" else 1)

    def prepare(files, threads, **options):
        def transcribe(content):
            side = BatchedInferencePipeline(model) if "batch_size" in options else model
            return "".join(each.text for each in side.transcribe(io.BytesIO(content), **options)[0])

        contents = [Path(file).read_bytes() for file in files]
        return lambda: list(ThreadPoolExecutor(threads).map(transcribe, contents))

    return prepare


def sentence_transformers():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder, device=device).half()
    return lambda texts, **options: lambda: model.encode(texts, **options)


prepare = {"speech": faster_whisper, "embeddings": sentence_transformers}[kind]()
for request in map(json.loads, sys.stdin):
    work = prepare(**request)
    began = time.perf_counter()
    found = work()
    seconds = time.perf_counter() - began
    print(json.dumps([seconds, found if kind == "speech" else found[::16].tolist()]), flush=True)
