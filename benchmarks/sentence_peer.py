"""sentence-transformers, run in its own environment. Takes MODEL THREADS, then lists of texts."""

import json
import sys
import time

import torch
from sentence_transformers import SentenceTransformer

torch.set_num_threads(int(sys.argv[2]))
model = SentenceTransformer(sys.argv[1], device="cpu")
for texts in map(json.loads, sys.stdin):
    began = time.perf_counter()
    vectors = model.encode(texts)
    seconds = time.perf_counter() - began
    print(json.dumps([vectors.tolist(), seconds]), flush=True)
