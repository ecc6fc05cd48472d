"""Both stock libraries from cold, in their own environment. Takes WHISPER MODEL THREADS CLIP."""

import sys

from faster_whisper import WhisperModel
from sentence_transformers import SentenceTransformer

whisper = WhisperModel(sys.argv[1], "cpu", compute_type="int8", cpu_threads=int(sys.argv[3]))
embedder = SentenceTransformer(sys.argv[2], device="cpu", local_files_only=True)
print("loaded", flush=True)
list(whisper.transcribe(sys.argv[4])[0])
embedder.encode("Hello.")
print("answered", flush=True)
