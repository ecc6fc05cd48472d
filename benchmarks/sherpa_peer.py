"""sherpa-onnx's diarization, in its own environment: `sherpa_peer.py MODELS THRESHOLD FILE.npy...`

It prints each file's turns, and the seconds that they all took, as JSON.
"""

import json
import os
import sys
import time

import numpy as np
import sherpa_onnx as sherpa

models, threshold, *files = sys.argv[1:]
threads = len(os.sched_getaffinity(0))
diarization = sherpa.OfflineSpeakerDiarization(
    sherpa.OfflineSpeakerDiarizationConfig(
        segmentation=sherpa.OfflineSpeakerSegmentationModelConfig(
            sherpa.OfflineSpeakerSegmentationPyannoteModelConfig(f"{models}/segmentation.onnx"),
            num_threads=threads,
        ),
        embedding=sherpa.SpeakerEmbeddingExtractorConfig(f"{models}/embedding.onnx", threads),
        clustering=sherpa.FastClusteringConfig(threshold=float(threshold)),
    )
)
began = time.perf_counter()
turns = [
    [
        {"speaker": str(turn.speaker), "start": turn.start, "end": turn.end}
        for turn in diarization.process(np.load(file)).sort_by_start_time()
    ]
    for file in files
]
print(json.dumps({"turns": turns, "seconds": time.perf_counter() - began}))
