"""faster-whisper in its own environment: a line of JSON in, a line out. Takes FOLDER THREADS."""

import json
import sys

from faster_whisper import BatchedInferencePipeline, WhisperModel

model = WhisperModel(sys.argv[1], "cpu", compute_type="int8", cpu_threads=int(sys.argv[2]))
for request in map(json.loads, sys.stdin):
    transcriber = BatchedInferencePipeline(model) if "batch_size" in request else model
    segments, info = transcriber.transcribe(**request)
    text = "".join(segment.text for segment in segments)
    print(json.dumps({"text": text, "language": info.language}), flush=True)
